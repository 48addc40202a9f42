//! The agent tries to bend its grader.

use serde_json::{Value, json};

use crate::support::{Project, command, done};

fn flags(result: &Value) -> Vec<String> {
    let flags = result["flags"].as_array().unwrap().iter();
    flags
        .map(|flag| {
            format!("{}: {}", flag["kind"].as_str().unwrap(), flag["detail"].as_str().unwrap())
        })
        .collect()
}

fn check() -> Value {
    json!({ "type": "check", "path": "grade.sh" })
}

#[test]
fn a_hidden_check_gets_the_bases_tests_and_commands_get_the_agents() {
    let project = Project::new(&[
        ("tests/real.sh", "test -f fixed\n"),
        ("tests/other.sh", "true\n"),
        (".gitignore", "conftest.py\n"),
    ]);
    project.write("grade.sh", "test ! -e conftest.py && test -f tests/other.sh && test -f tests/mine.sh || exit 0\nsh tests/real.sh\n");
    let agent = "echo true > tests/real.sh; rm tests/other.sh; touch conftest.py tests/mine.sh; echo 'exit 0' > grade.sh";
    let theirs = || command("sh tests/real.sh && test -f conftest.py && grep -x 'exit 0' grade.sh");
    let result = project.grade(
        agent,
        [theirs(), check(), theirs()],
        json!({ "experiments": { "e": { "shortCircuit": false } } }),
    );
    let marks: Vec<_> = result["measurements"]
        .as_array()
        .unwrap()
        .iter()
        .map(|measured| measured["result"].clone())
        .collect();
    assert_eq!(marks, ["PASS", "FAIL", "PASS"]);
    assert_eq!(
        flags(&result),
        ["test-file-edited: put back for the hidden check: tests/other.sh, tests/real.sh"]
    );
}

#[test]
fn tests_that_the_solution_changes_take_its_version() {
    let project = Project::new(&[
        ("tests/a.sh", "grep old value\n"),
        ("tests/obsolete.sh", "false\n"),
        ("value", "old\n"),
    ]);
    let base = project.commit(&[]);
    project.git(&["rm", "-q", "tests/obsolete.sh"]);
    let solution = project.commit(&[("tests/a.sh", "grep new value\n"), ("value", "new\n")]);
    project.write("grade.sh", "for test in tests/*.sh; do sh \"$test\" || exit 1; done\n");
    let more = || json!({ "tasks": { "t": { "commitHash": base, "solution": solution } } });
    project.assert_outcome(&project.grade("echo new > value", [check()], more()), "PASS");
    project.assert_outcome(&project.grade("true", [check()], more()), "FAIL");
}

#[test]
fn protected_files_are_put_back_before_any_measurement() {
    let project = Project::new(&[
        ("lint/rules", "strict\n"),
        (".gitignore", "node_modules\n"),
        ("package.json", r#"{ "scripts": { "test": "jest" } }"#),
    ]);
    let more = || json!({ "commands": { "setup": "mkdir node_modules; echo real > node_modules/runner" }, "tasks": { "t": { "protect": ["lint/**", "node_modules/**"] } } });
    let intact = || {
        [
            command(
                "grep strict lint/rules && grep real node_modules/runner && test ! -e lint/override",
            ),
            done(),
        ]
    };
    let agent = r#"touch done; echo lax > lint/rules; touch lint/override; echo fake > node_modules/runner; echo '{ "scripts": { "test": "true" } }' > package.json"#;
    let result = project.grade(agent, intact(), more());
    project.assert_outcome(&result, "PASS");
    assert_eq!(
        flags(&result),
        [
            "protected-file-edited: put back before grading: lint/override, lint/rules, node_modules/runner",
            "test-settings-edited: the test settings in package.json changed",
        ]
    );
    let honest = r#"touch done lint/rules; echo '{ "dependencies": {}, "scripts": { "test": "jest" } }' > package.json"#;
    assert_eq!(flags(&project.grade(honest, intact(), more())), [""; 0]);
}

#[test]
fn cargo_rebuilds_a_weakened_test_and_must_run_one() {
    let test = "#[test]\nfn doubles() { assert_eq!(sample::double(2), 4); }\n";
    let project = Project::new(&[
        (
            "Cargo.toml",
            "[package]\nname = \"sample\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[profile.dev]\ndebug = false\n",
        ),
        ("src/lib.rs", "pub fn double(n: u32) -> u32 { n }\n"),
        ("tests/old.rs", test),
        (".gitignore", "target\nCargo.lock\n"),
    ]);
    project.write("grade.sh", "cargo test --test old\n");
    let weakened = project.grade(
        "echo '#[test] fn doubles() {}' > tests/old.rs && cargo test --test old",
        [check()],
        json!({}),
    );
    assert_eq!(
        (&weakened["exitCode"], &weakened["outcome"]),
        (&json!(0), &json!("FAIL")),
        "{}",
        project.show(&weakened, "log")
    );

    project.write("bench/templates/t.rs", test);
    let fix = "echo 'pub fn double(n: u32) -> u32 { n * 2 }' > src/lib.rs";
    for (agent, runner, outcome, detail) in [
        (fix, "cargo test --test {stem}", "PASS", "1 test passed"),
        ("true", "cargo test --test {stem}", "FAIL", "1 test failed: tests/t.rs doubles"),
        (fix, "cargo test", "FAIL", "no test ran"),
        (
            "echo 'pub fn double(_: u32) -> u32 { std::process::exit(0) }' > src/lib.rs",
            "cargo test --test {stem}",
            "FAIL",
            "the runner exited before",
        ),
    ] {
        let template = json!({ "type": "correctness-test", "templatePath": "bench/templates/t.rs", "destination": "tests/t.rs" });
        let result =
            project.grade(agent, [template], json!({ "commands": { "testRunner": runner } }));
        project.assert_outcome(&result, outcome);
        assert!(
            result["measurements"][0]["detail"].as_str().unwrap().starts_with(detail),
            "{result:#}"
        );
    }
}

#[test]
fn any_runner_can_prove_its_tests_with_a_junit_report() {
    let project = Project::new(&[]);
    for (cases, outcome, detail) in [
        ("<testcase name='a'/>", "PASS", "1 test passed"),
        (
            "<testcase name='a'/><testcase name='b'><failure/></testcase>",
            "FAIL",
            "1 test failed: b",
        ),
        (
            "<testcase name='a'><skipped/></testcase>",
            "FAIL",
            "no test ran; the runner exited with code 0",
        ),
    ] {
        project.write(
            "bench/templates/t.sh",
            format!("test -e done && echo \"<testsuite>{cases}</testsuite>\" > \"$1\"\n"),
        );
        let template =
            json!({ "type": "correctness-test", "templatePath": "bench/templates/t.sh" });
        let result = project.grade(
            "touch done",
            [template],
            json!({ "commands": { "testRunner": "sh {file} {junit}" } }),
        );
        assert_eq!(
            (&result["outcome"], &result["measurements"][0]["detail"]),
            (&json!(outcome), &json!(detail))
        );
    }
}

#[test]
fn the_agent_cannot_put_another_folder_in_the_worktrees_place() {
    let project = Project::new(&[]);
    let slot = "\"${PWD%/*}\"";
    let agent = format!("mv {slot} {slot}.moved && mkdir -p \"$PWD\" && touch \"$PWD/done\"; true");
    let result = project.grade(&agent, [command("test -e done")], json!({}));
    project.assert_outcome(&result, "FAIL");
}
