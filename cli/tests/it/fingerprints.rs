//! What decides whether stored results still count.

use serde_json::json;

use crate::support::Project;

/// As Thunderjar 0.1.0 gives them, but for the graders with a hidden check, whose old grades need a
/// regrade, and the arms `none` and `file`, which are given other files now. If one differs, users'
/// stored results stop counting when they upgrade: add a version of the fingerprint in place of
/// changing this one.
const VERSION_1: &str = "\
every-kind aider file 32ae5b8a5c64333e 1bcdae6c0497d88d 1b48d104e75db027
every-kind aider none 32ae5b8a5c64333e 75126c3ee59d69a1 1b48d104e75db027
every-kind own applied 32ae5b8a5c64333e 1f6b18daab98268f 1b48d104e75db027
every-kind own file 32ae5b8a5c64333e d8eb01fa1663e486 1b48d104e75db027
folder aider file 8a3460d0c8fd2ec9 1bcdae6c0497d88d 00ae6a2f3d268225
folder aider none 8a3460d0c8fd2ec9 75126c3ee59d69a1 00ae6a2f3d268225
folder own applied 8a3460d0c8fd2ec9 1f6b18daab98268f 00ae6a2f3d268225
folder own file 8a3460d0c8fd2ec9 d8eb01fa1663e486 00ae6a2f3d268225
";

#[test]
fn version_1_gives_what_it_always_has() {
    let mut project = Project::new(&[]);
    for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        project.set_env(name, "2026-01-01T00:00:00Z");
    }
    project.git(&["checkout", "-q", "--orphan", "fixed"]);
    let base = project.commit(&[("tests/old.sh", "true\n"), ("CLAUDE.md", "Old rules.\n")]);
    project.git(&["rm", "-q", "tests/old.sh"]);
    let solution = project.commit(&[("tests/new.sh", "#!/bin/sh\n"), ("done", "")]);
    project.install("own-agent", "touch done");
    project.install("aider", "true");
    project.write("bench/templates/a.test.sh", "false\n");
    project.write("prompts/rules.md", "Règles.\n");
    project.write("bench/tasks/folder/prompt.md", "Do it.\n");
    project.write("bench/tasks/folder/check.sh", "false\n");
    project.write("bench/tasks/folder/must-pass.txt", "TestA\n");
    let settings = format!(
        "commitHash = '{base}'\nsolution = '{solution}'\n[check]\nreport = 'go'\nknownFailures = ['TestB']\n"
    );
    project.write("bench/tasks/folder/task.toml", settings);
    let config = json!({
        "commands": {
            "setup": "true", "beforeRun": ": before", "testRunner": "sh",
            "harnesses": { "own": { "command": "timeout 60 own-agent {model}", "env": { "B": "2" } } },
        },
        "env": { "A": "1" },
        "tasks": { "every-kind": {
            "prompt": "Say \"é\".", "commitHash": base, "timeout": "90s 5ms", "protect": ["*.lock"],
            "measurements": [
                { "type": "command", "run": "exit 1", "expectExitCode": 2, "timeout": "1m" },
                { "type": "fileCreated", "path": "done" },
                { "type": "fileExists", "glob": "**/done" },
                { "type": "grep", "glob": "*", "pattern": "a.b", "expect": "absent" },
                { "type": "grep", "glob": "*", "pattern": "c", "expect": "present", "scope": "worktree" },
                { "type": "grep", "glob": "*", "pattern": "d", "expect": "absent", "scope": "changed-files" },
                { "type": "correctness-test", "templatePath": "bench/templates/a.test.sh" },
            ],
        } },
        "prompts": {
            "file": { "instructions": "prompts/rules.md" },
            "applied": { "apply": "cp prompts/rules.md CLAUDE.md" },
        },
        "experiments": { "e": { "arms": [
            { "harness": "own", "model": "m", "prompt": "file" },
            { "harness": "own", "model": "m", "prompt": "applied" },
            { "harness": "aider", "model": "openai/m", "prompt": "none" },
            { "harness": "aider", "model": "openai/m", "prompt": "file" },
        ] } },
    });
    project.write("thunderjar.config.ts", format!("export default {config};"));
    project.thunderjar("run -j 2 --no-base-check");

    let line = |result: &serde_json::Value| {
        let (arm, print) = (&result["variables"], &result["fingerprint"]);
        let parts = [
            &result["taskId"],
            &arm["harness"],
            &arm["prompt"],
            &print["task"],
            &print["arm"],
            &print["grader"],
        ];
        parts.map(|part| part.as_str().unwrap()).join(" ") + "\n"
    };
    let mut lines: Vec<_> = project.results().iter().map(line).collect();
    lines.sort();
    assert_eq!(lines.concat(), VERSION_1);
}
