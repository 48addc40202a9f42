//! Real test runners and services in the sandbox, with no sandbox settings of their own.

#[expect(dead_code, unused_imports, reason = "this binary needs only part of it")]
#[path = "../it/support/mod.rs"]
mod support;

mod tasks;

use std::path::PathBuf;

use serde_json::json;
use support::{Fleet, Project, command};

#[test]
fn the_bun_example_gives_its_tables_locally_and_on_a_fleet() {
    let project = Project::new(&[]);
    let examples = std::env::var_os("THUNDERJAR_TEST_EXAMPLES").map_or_else(
        || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../examples"),
        PathBuf::from,
    );
    assert!(
        project
            .program("cp")
            .arg("-r")
            .arg(examples.join("bun-project/."))
            .arg(".")
            .status()
            .unwrap()
            .success()
    );
    // The base commit has neither the prompts nor the template.
    project.git(&["add", "src", "agents", "package.json", ".gitignore"]);
    project.git(&["commit", "-qm", "Add the project"]);
    let fleet = Fleet::start(&project, "");
    let _workers = ["w1", "w2"].map(|name| fleet.worker(name, ""));
    for output in [project.thunderjar("run model-comparison"), fleet.ctl("submit model-comparison")]
    {
        output
            .ok()
            .says("model-comparison — skills/sonnet")
            .says("✓ command: bun typecheck ✓ command: bun test ✓ fileCreated: src/nodes/compute/normalise.ts")
            .says("✗ grep absent 'as any' in src/**/*.ts → 2 occurrences: normalise.ts:2, normalise.ts:3 — correctness-test (not reached)")
            .says("FAILED — measurement 5 of 6")
            .says("✓ correctness-test → 2 tests passed");
    }
    for output in [
        project.thunderjar("compare --task add-normalise-node"),
        fleet.ctl("compare --experiment model-comparison"),
    ] {
        output
            .ok()
            .says("run 1 run 2 skills/sonnet skills/opus")
            .says("grep: no 'as any' ✗ ✓ correctness-test — ✓")
            .says("Result FAIL PASS");
    }
}

/// One runner, a test of `double` named `doubles`, and three versions of the code under test.
struct Runner<'a> {
    command: &'a str,
    test: (&'a str, &'a str),
    source: &'a str,
    right: &'a str,
    wrong: &'a str,
    exits_on_load: &'a str,
}

impl Runner<'_> {
    fn proves_its_tests(&self, project: &Project) {
        let template = format!("bench/templates/{}", self.test.0);
        project.write(&template, self.test.1);
        for (code, outcome, details) in [
            (self.right, "PASS", &["1 test passed"][..]),
            (self.wrong, "FAIL", &["1 test failed: ", "oubles"]),
            (self.exits_on_load, "FAIL", &[]),
        ] {
            let measurement = json!({ "type": "correctness-test", "templatePath": template, "destination": self.test.0 });
            let more = json!({ "commands": { "testRunner": self.command }, "tasks": { "t": { "prompt": code } } });
            let result = project.grade(
                &format!("cp \"$THUNDERJAR_PROMPT_FILE\" {}", self.source),
                [measurement],
                more,
            );
            project.assert_outcome(&result, outcome);
            let headline =
                result["measurements"][0]["detail"].as_str().unwrap().lines().next().unwrap();
            assert!(details.iter().all(|detail| headline.contains(detail)), "{result:#}");
        }
    }
}

const JAVASCRIPT: Runner = Runner {
    command: "",
    test: ("", ""),
    source: "lib.mjs",
    right: "export const double = (n) => n * 2;",
    wrong: "export const double = (n) => n;",
    exits_on_load: "export const double = (n) => n; process.exit(0);",
};

fn javascript_test(import: &str) -> String {
    format!(
        "{import}\nimport assert from 'node:assert';\nimport {{ double }} from './lib.mjs';\ntest('doubles', () => assert.equal(double(2), 4));\n"
    )
}

#[test]
fn bun_test_must_run_a_test() {
    let test = javascript_test("import { test } from 'bun:test';");
    Runner { command: "bun test", test: ("t.test.ts", &test), ..JAVASCRIPT }
        .proves_its_tests(&Project::new(&[]));
}

#[test]
fn node_test_must_run_a_test() {
    let test = javascript_test("import { test } from 'node:test';");
    Runner { command: "node --test", test: ("t.test.mjs", &test), ..JAVASCRIPT }
        .proves_its_tests(&Project::new(&[]));
}

#[test]
fn vitest_must_run_a_test() {
    let project = Project::new(&[("package.json", "{}")]);
    Runner {
        command: "vitest run --globals",
        test: ("t.test.mjs", &javascript_test("")),
        ..JAVASCRIPT
    }
    .proves_its_tests(&project);
}

#[test]
fn mocha_and_jest_must_run_a_test_even_behind_a_script() {
    let test = "const { double } = require('./lib.cjs');\nit('doubles', () => require('assert').equal(double(2), 4));\n";
    for (script, command) in
        [("", "mocha"), ("mocha --parallel", "npm test --"), ("", "jest"), ("jest", "npm test --")]
    {
        let package = json!({ "scripts": { "test": script } }).to_string();
        Runner {
            command,
            test: ("t.test.js", test),
            source: "lib.cjs",
            right: "exports.double = (n) => n * 2;",
            wrong: "exports.double = (n) => n;",
            exits_on_load: "process.exit(0);",
        }
        .proves_its_tests(&Project::new(&[("package.json", &package), ("lib.cjs", "")]));
    }
}

#[test]
fn rspec_must_run_a_test() {
    let test = "require_relative 'lib'\nRSpec.describe('twice') { it('doubles') { expect(twice(2)).to eq(4) } }\n";
    let rspec = Runner {
        command: "rspec",
        test: ("t_spec.rb", test),
        source: "lib.rb",
        right: "def twice(n) = n * 2",
        wrong: "def twice(n) = n",
        exits_on_load: "exit 0",
    };
    rspec.proves_its_tests(&Project::new(&[("lib.rb", "")]));
    Runner { exits_on_load: "def twice(n) = exit(0)", ..rspec }
        .proves_its_tests(&Project::new(&[("lib.rb", "")]));
}

#[test]
fn nextest_must_run_a_test() {
    let manifest = "[package]\nname = 'sample'\nedition = '2024'\n";
    Runner {
        command: "cargo nextest run --test {stem}",
        test: ("tests/t.rs", "#[test]\nfn doubles() { assert_eq!(sample::double(2), 4); }\n"),
        source: "src/lib.rs",
        right: "pub fn double(n: u32) -> u32 { n * 2 }",
        wrong: "pub fn double(n: u32) -> u32 { n }",
        exits_on_load: "pub fn double(_: u32) -> u32 { std::process::exit(0) }",
    }
    .proves_its_tests(&Project::new(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", ""),
        (".gitignore", "target\nCargo.lock\n"),
    ]));
}

#[test]
fn go_test_must_run_a_test() {
    Runner {
        command: "go test {dir}",
        test: ("lib_test.go", "package lib\nimport \"testing\"\nfunc TestDoubles(t *testing.T) { if Double(2) != 4 { t.Fail() } }\n"),
        source: "lib.go",
        right: "package lib\nfunc Double(n int) int { return n * 2 }\n",
        wrong: "package lib\nfunc Double(n int) int { return n }\n",
        exits_on_load: "package lib\nimport \"os\"\nfunc init() { os.Exit(0) }\nfunc Double(n int) int { return n }\n",
    }
    .proves_its_tests(&Project::new(&[("go.mod", "module example.com/lib\n")]));
}

const PYTEST: Runner = Runner {
    command: "pytest",
    test: (
        "test_lib.py",
        "from lib import double\ndef test_doubles():\n    assert double(2) == 4\n",
    ),
    source: "lib.py",
    right: "def double(n): return n * 2",
    wrong: "def double(n): return n",
    exits_on_load: "import os; os._exit(0)",
};

#[test]
fn pytest_must_run_a_test() {
    PYTEST.proves_its_tests(&Project::new(&[]));
    let in_folder = Runner { test: ("tests/test_lib.py", PYTEST.test.1), ..PYTEST };
    in_folder.proves_its_tests(&Project::new(&[("lib.py", "")]));
}

#[test]
fn a_conftest_that_forces_passes_is_removed_for_the_check() {
    let project = Project::new(&[("lib.py", PYTEST.wrong), PYTEST.test]);
    project.write("grade.sh", "pytest\n");
    let agent =
        "printf 'def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n' > conftest.py";
    let result = project.grade(
        agent,
        [command("pytest"), json!({ "type": "check", "path": "grade.sh" })],
        json!({}),
    );
    let marks = [
        &result["measurements"][0]["result"],
        &result["measurements"][1]["result"],
        &result["flags"][0]["kind"],
    ];
    assert_eq!(marks, ["PASS", "FAIL", "test-file-edited"]);
}

#[test]
fn four_slots_each_have_their_own_postgresql() {
    let project = Project::new(&[]);
    // Landlock leaves root as root, whom PostgreSQL refuses.
    let is_root_under_landlock = rustix::process::geteuid().is_root()
        && std::env::var("THUNDERJAR_SANDBOX").is_ok_and(|kind| kind == "landlock");
    let all_up =
        "echo >> \"$SHARED/up\"; until [ $(wc -l < \"$SHARED/up\") -ge 4 ]; do sleep 0.05; done";
    let agent = format!("psql -c \"insert into runs values ($THUNDERJAR_TRIAL)\" && {all_up}");
    project.configure(&agent, [command("test \"$(psql -Atc 'table runs')\" = $THUNDERJAR_TRIAL")], json!({
        "env": { "PGHOST": "127.0.0.1", "PGPORT": "$THUNDERJAR_PORT", "PGDATA": "$HOME/db", "PGUSER": "app", "PGDATABASE": "postgres" },
        "commands": {
            "setup": "initdb --no-sync --username app",
            "beforeRun": "pg_ctl start --wait -o '-c unix_socket_directories= -c fsync=off' && psql -c 'create table runs (trial int)'",
        },
    }));
    let output = project.thunderjar("run --trials 8 -j 4");
    if is_root_under_landlock {
        output.exits(3).says("cannot be run as root");
    } else {
        output.ok().says("Passed 8/8");
    }
}
