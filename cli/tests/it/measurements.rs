//! The five measurement types, and the reports on them.

use serde_json::{Value, json};

use crate::support::{Project, command, done, grep};

/// Each measurement's result and detail, without short-circuit.
fn findings(project: &Project, agent: &str, measurements: impl Into<Value>) -> Vec<String> {
    let result = project.grade(
        agent,
        measurements,
        json!({ "experiments": { "e": { "shortCircuit": false } } }),
    );
    let line = |measured: &Value| {
        format!(
            "{} {}",
            measured["result"].as_str().unwrap(),
            measured["detail"].as_str().unwrap_or_default()
        )
    };
    result["measurements"]
        .as_array()
        .unwrap()
        .iter()
        .map(|measured| line(measured).trim().to_owned())
        .collect()
}

fn scoped(pattern: &str, scope: &str) -> Value {
    json!({ "type": "grep", "glob": "src/**/*.ts", "pattern": pattern, "expect": "absent", "scope": scope })
}

#[test]
fn grep_sees_added_lines_changed_files_or_the_worktree() {
    let project = Project::new(&[
        ("src/old.ts", "as any\n"),
        ("src/a/edited.ts", "x as any\n"),
        (".gitignore", "dist\n"),
    ]);
    let agent = "printf 'ok\\ny as any\\r\\n' >> src/a/edited.ts; mkdir src/dist; echo 'as any' > src/dist/built.ts";
    let literal = json!({ "type": "grep", "glob": "**", "pattern": "y as an.", "literal": true, "expect": "present" });
    let measurements = [
        grep("src/**/*.ts", "as any$", "absent"),
        scoped("as any", "changed-files"),
        scoped("as any", "worktree"),
        grep("src/*.ts", "as any", "absent"),
        literal,
    ];
    assert_eq!(
        findings(&project, agent, measurements),
        [
            "FAIL 1 occurrence: edited.ts:3",
            "FAIL 2 occurrences: edited.ts:1, edited.ts:3",
            "FAIL 3 occurrences: edited.ts:1, edited.ts:3, old.ts:1",
            "PASS 0 files searched",
            "FAIL 1 file searched",
        ]
    );
}

#[test]
fn a_moved_file_is_created_but_adds_no_lines() {
    let project = Project::new(&[("src/old.ts", "one\ntwo as any\nthree\n")]);
    let measurements = [
        json!({ "type": "fileCreated", "path": "src/new.ts" }),
        grep("src/*.ts", "as any", "absent"),
    ];
    assert_eq!(findings(&project, "git mv src/old.ts src/new.ts", measurements), ["PASS", "PASS"]);
}

#[test]
fn created_and_existing_files_by_path_and_glob() {
    let project = Project::new(&[(".gitignore", "dist\n")]);
    let file = |kind: &str, key: &str, value: &str| json!({ "type": kind, key: value });
    let measurements = [
        file("fileCreated", "glob", "src/**/*.test.ts"),
        file("fileCreated", "glob", "*.ts"),
        file("fileCreated", "path", "README"),
        file("fileCreated", "path", "dist/out.js"),
        file("fileCreated", "path", "outside"),
        file("fileExists", "path", "dist/out.js"),
        file("fileExists", "glob", "dist/*.js"),
        file("fileExists", "path", "outside"),
    ];
    let agent = "mkdir src dist; touch src/a.test.ts dist/out.js; echo more >> README; ln -s /etc/passwd outside";
    let found = findings(&project, agent, measurements);
    let marks: Vec<_> = found.iter().map(|finding| &finding[..4]).collect();
    assert_eq!(
        marks,
        ["PASS", "FAIL", "FAIL", "FAIL", "FAIL", "PASS", "PASS", "FAIL"],
        "{found:#?}"
    );
    assert_eq!(found[2], "FAIL it was already in the baseline");
}

#[test]
fn a_command_that_rewrites_files_does_not_affect_later_file_measurements() {
    let project = Project::new(&[]);
    let formatter = command("echo 'as any' > a.ts; touch coverage.json; rm kept");
    let measurements = [
        formatter,
        grep("*.ts", "as any", "absent"),
        json!({ "type": "fileCreated", "glob": "*.json" }),
        json!({ "type": "fileExists", "path": "kept" }),
    ];
    assert_eq!(
        findings(&project, "echo fine > a.ts; touch kept", measurements),
        ["PASS", "PASS", "FAIL no created file matches", "PASS"]
    );
    assert!(!project.show(&project.results()[0], "patch").contains("coverage"));
}

#[test]
fn a_command_passes_only_by_its_exit_code() {
    let project = Project::new(&[]);
    let measurements = [
        json!({ "type": "command", "run": "exit 3", "expectExitCode": 3 }),
        command("seq 100; echo broken >&2; exit 1"),
        json!({ "type": "command", "run": "kill -KILL $$", "expectExitCode": 9 }),
        json!({ "type": "command", "run": "trap 'exit 0' TERM; sleep 600", "timeout": "100ms" }),
        command("./the-agent-never-wrote-this"),
    ];
    let found = findings(&project, "true", measurements);
    assert_eq!(found[0], "PASS");
    assert!(
        found[1].starts_with("FAIL exited with code 1\n87\n") && found[1].ends_with("100\nbroken"),
        "{}",
        found[1]
    );
    assert_eq!(found[2], "FAIL was killed by signal 9, not with code 9");
    assert_eq!(found[3], "FAIL timed out after 100ms");
    assert!(found[4].starts_with("FAIL exited with code 127"), "{}", found[4]);
}

#[test]
fn a_missing_tool_is_an_error_unless_the_agent_removed_it() {
    let project = Project::new(&[("tools/linter", "#!/bin/sh\n")]);
    let more = || json!({ "env": { "PATH": "$PWD/tools:$PATH" } });
    project.configure("true", [command("absent-runner --all")], more());
    // The base check would find the tool missing before any run did.
    let result = project.result_of("run --no-base-check");
    assert_eq!(result["error"]["kind"], "runner-missing");
    for (agent, outcome) in [("touch done", "PASS"), ("touch done; rm tools/linter", "FAIL")] {
        project.assert_outcome(&project.grade(agent, [command("linter"), done()], more()), outcome);
    }
}

#[test]
fn reports_show_what_failed_and_what_was_not_reached() {
    let project = Project::new(&[]);
    project.write("bench/templates/works.sh", "test -f src/new.ts\n");
    let agent = "mkdir src; case {model} in *sonnet*) printf 'a as any\\n\\nb as any\\n';; esac > src/new.ts";
    let measurements = [
        command("true"),
        grep("src/**/*.ts", "as any", "absent"),
        json!({ "type": "correctness-test", "templatePath": "bench/templates/works.sh" }),
    ];
    project.configure(agent, measurements, json!({
        "commands": { "testRunner": "sh" },
        "experiments": { "e": { "variables": { "models": ["claude-sonnet-4-6", "claude-opus-4-8"], "prompts": ["none"] } } },
    }));
    let output = project.thunderjar("run").ok();
    assert!(!output.stdout.contains('\x1b') && !output.stderr.contains('\x1b'));
    output
        .says("e — none/sonnet")
        .says("✓ command: true ✗ grep absent 'as any' in src/**/*.ts → 2 occurrences: new.ts:1, new.ts:3 — correctness-test (not reached)")
        .says("FAILED — measurement 2 of 3");
    project
        .thunderjar("compare --experiment e")
        .ok()
        .says("run 1 run 2 none/sonnet none/opus")
        .says("true ✓ ✓ grep: no 'as any' ✗ ✓ correctness-test — ✓")
        .says("Result FAIL PASS");
}
