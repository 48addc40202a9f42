//! `mine`, on a project whose tests are shell scripts.

use std::fs;

use serde_json::json;

use crate::support::Project;

const RUNNER: &str = r#"for test in tests/*.sh; do
  sh -ec ". ./lib.sh; . $test"
  case $? in 0) failure=;; 77) failure='<skipped/>';; *) failure='<failure/>' status=1;; esac
  cases="$cases<testcase name=\"$test\">$failure</testcase>"
done
# A test that is named after the code, which another solution changes.
cases="$cases<testcase classname=\"size\" name=\"is $(cksum < lib.sh)\"/>"
echo "<testsuite>$cases</testsuite>" > "$1"; exit ${status:-0}"#;

/// Adds a line of code, and a test unless that is empty.
fn commit(project: &Project, message: &str, code: &str, test: &str) -> String {
    let library = fs::read_to_string(project.root.join("lib.sh")).unwrap();
    project.write("lib.sh", format!("{library}{code}\n"));
    if !test.is_empty() {
        project.write(format!("tests/{}.sh", library.lines().count()), test);
    }
    project.git(&["add", "--all"]);
    project.git(&["commit", "-q", "-m", message]);
    project.git(&["rev-parse", "HEAD"])
}

#[test]
fn past_fixes_become_tasks_that_a_replay_passes_and_nothing_else_does() {
    let mut project = Project::new(&[
        ("run.sh", RUNNER),
        ("lib.sh", "old() { true; }\n"),
        ("tests/old.sh", "old"),
        ("tests/fine.sh", "true"),
        ("tests/also.sh", "true"),
        ("tests/needs-network.sh", "false"),
    ]);
    project.install("gh", r#"[ "$3" = 12 ] && echo '{"title": "Numbers cannot be halved", "body": "Add `halve`.", "url": "x/issues/12"}'"#);
    let double = "double_it() { echo $(($1 * 2)); }";
    commit(
        &project,
        &format!("Add doubling (#7)\n\nIt is just {double}"),
        double,
        "[ $(double_it 2) = 4 ]",
    );
    commit(&project, "Fixes #12", "halve() { echo $(($1 / 2)); }", "[ $(halve 4) = 2 ]");
    commit(&project, "Test what works already", "# tidy", "old");
    commit(&project, "wip", "wip() { true; }", "wip");
    commit(&project, "Change only the code", "# more", "");
    project.git(&["switch", "-q", "-c", "feature"]);
    commit(&project, "Add the function first", "first() { true; }", "first");
    commit(&project, "Add the function second", "second() { true; }", "second");
    project.git(&["switch", "-q", "main"]);
    project.git(&[
        "merge",
        "-q",
        "--no-ff",
        "feature",
        "-m",
        "Merge pull request #9 from a/feature",
    ]);

    project.thunderjar("mine").exits(2).says("run `thunderjar init`");
    let replay = "git apply \"$SHARED/$THUNDERJAR_TASK\"";
    let harnesses = json!({
        "idle": "true",
        "careless": format!("{replay}; echo 'old() {{ false; }}' >> lib.sh"),
        "skipping": "for name in double_it halve first second; do echo \"$name() { kill -USR1 \\$\\$; }; trap 'exit 77' USR1\"; done >> lib.sh",
        "with-own-test": format!("{replay}; echo false > tests/scratch.sh; echo : >> lib.sh"),
    });
    let commands = json!({ "testSuite": "sh run.sh {junit}", "harnesses": harnesses });
    project.configure(replay, json!([]), json!({ "tasks": null, "commands": commands }));
    project
        .thunderjar("mine -j 2")
        .ok()
        .says("Wrote 3 tasks")
        .says("already passing")
        .says("its message says too little")
        .says("part of a merged branch");

    let mut texts = Vec::new();
    for task in project.thunderjar("list tasks --format json").list() {
        let id = task["id"].as_str().unwrap();
        let solution = id.rsplit('-').next().unwrap();
        fs::write(
            project.shared.join(id),
            project.git(&["diff", &format!("{solution}^"), solution, "lib.sh"]) + "\n",
        )
        .unwrap();
        texts.push(
            fs::read_to_string(project.root.join(format!("bench/tasks/{id}/prompt.md"))).unwrap(),
        );
    }
    assert_eq!(
        texts,
        [
            "Add doubling\n\nIt is just […]\n\nThe tests expect these names, spelled exactly so: `double_it`.\n",
            "Add the function first\n\nAdd the function second\n",
            "Numbers cannot be halved\n\nAdd `halve`.\n",
        ]
    );

    let run = project.thunderjar("run -j 2 ").ok().says("Passed 3/3 0/3 0/3 0/3 3/3");
    let details = json!(project.results()).to_string();
    assert!(
        details.contains("1 test failed: tests/old.sh")
            && details.contains("that must pass did not run")
    );
    assert!(!run.stderr.contains("fails, as it should"), "mining has graded these bases");
    project.thunderjar("mine --since HEAD~1").ok().says("it is a task already");
}

/// Its suite and its runner each leave a line in `$SHARED/runs`.
fn project_that_counts() -> Project {
    let one = RUNNER.replace("tests/*.sh", "${2#./}");
    let project = Project::new(&[
        ("run.sh", RUNNER),
        ("one.sh", &one),
        ("lib.sh", "\n"),
        ("tests/a.sh", "true"),
    ]);
    let commands = json!({
        "testSuite": "echo suite >> $SHARED/runs; sh run.sh {junit}",
        "testRunner": "echo own >> $SHARED/runs; sh one.sh {junit}",
    });
    project.write(".git/info/exclude", "thunderjar.config.ts\nbench\n");
    project.configure("true", json!([]), json!({ "tasks": null, "commands": commands }));
    project
}

#[test]
fn the_suite_runs_twice_for_a_task_and_never_for_a_dropped_candidate_which_is_remembered() {
    let project = project_that_counts();
    commit(&project, "Add the function one", "one() { true; }", "one");
    commit(&project, "Test what works already", "# tidy", "one");
    commit(&project, "Use a tool that is missing", "two() { no-such-tool; }", "two");
    let undone = commit(&project, "Add the function three", "three() { true; }", "three");
    project.git(&["revert", "--no-edit", &undone]);
    project
        .thunderjar("mine")
        .ok()
        .says("Add the function one: the whole suite")
        .says("already passing: its 2 tests pass without the fix")
        .says("even with the fix, 1 test failed: tests/3.sh")
        .says("no-such-tool")
        .says("it was reverted later")
        .says("Wrote 1 task");
    let runs = project.shared_lines("runs");
    assert_eq!(runs.iter().filter(|it| *it == "suite").count(), 2);

    project.thunderjar("mine").ok().says("dropped before");
    assert_eq!(project.shared_lines("runs"), runs);
    project.thunderjar("mine --retry").ok();
    assert!(project.shared_lines("runs").len() > runs.len());
}

#[test]
fn a_task_whose_tests_miss_a_hunk_gives_way_and_validate_says_where_that_is() {
    let project = project_that_counts();
    commit(&project, "Add the function one", "one() { true; }", "one");
    project.write("other.sh", "# A comment.\nunused() { true; }\n");
    let long = "Add the function two, which callers have asked for again and again over the years, and which they will use";
    commit(&project, long, "two() { true; }", "two");
    project
        .thunderjar("mine --limit 1")
        .ok()
        .says("without each hunk")
        .says("✓ bench/tasks/add-the-function-one");
    project.thunderjar("mine --limit 1").ok().says("✓ bench/tasks/add-the-function-two");
    let reports = project.thunderjar("validate --trials 1 --format json").list();
    let found = Vec::from_iter(reports.iter().map(|it| [&it["untestedHunks"], &it["untestedAt"]]));
    assert_eq!(json!(found), json!([[0, []], [1, [{ "path": "other.sh", "line": 2 }]]]));

    let harnesses = json!({ "idle": "true", "busy": "touch notes" });
    project.configure(
        "true",
        json!([]),
        json!({ "tasks": null, "commands": { "harnesses": harnesses } }),
    );
    project
        .thunderjar("run --harness idle,busy")
        .ok()
        .says("every run of 2 arms fails the test \"tests/1.sh\"");
}

#[test]
fn a_text_gives_what_the_tests_need_and_tests_of_the_insides_are_refused() {
    let project = Project::new(&[("shop.py", "def price(item):\n    return 1\n")]);
    let change = |message: &str, code: &str, test: &str| {
        let old = fs::read_to_string(project.root.join("shop.py")).unwrap();
        project.commit(&[
            ("shop.py", &format!("{old}\n{code}\n")),
            (&format!("tests/test_{}.py", old.len()), test),
        ]);
        project.git(&["commit", "-q", "--amend", "-m", message]);
    };
    change(
        "Let a customer return an item",
        "class Refund: pass\ndef give_back(item, days=30) -> Refund:\n    # It refuses late ones.\n    raise ValueError(f'Too late for {item}, sorry')",
        "# It refuses.\nwith raises(ValueError, match='Too late for tea, sorry'): give_back('tea')",
    );
    change("Round prices to cents", "def _to_cents(x): return x", "assert shop._to_cents(1) == 1");
    change(
        "Wait between two orders",
        "def order(): time.sleep(1)",
        "with patch('time.sleep') as it: order()",
    );
    let lines = project.thunderjar("mine --dry-run --format json").list();
    let of = |subject: &str, key: &str| {
        lines.iter().find(|it| it["subject"] == subject).unwrap()[key].clone()
    };
    assert_eq!(
        of("Round prices to cents", "dropped"),
        "its tests are tied to the private name `_to_cents`"
    );
    assert_eq!(
        of("Wait between two orders", "dropped"),
        "its tests require the fix to call `sleep`"
    );
    assert_eq!(
        of("Let a customer return an item", "text"),
        "Let a customer return an item\n\nThe tests use these definitions:\n\n- `class Refund`, in shop.py\n\
         - `def give_back(item, days=30) -> Refund`, in shop.py\n\n\
         The tests expect these texts, spelled exactly so:\n\n- `Too late for tea, sorry`"
    );
}

#[test]
fn rusts_inline_tests_are_hidden_and_put_back() {
    let file = |sign: &str, tests: &str| {
        format!(
            "pub fn add(a: u8, b: u8) -> u8 {{ a {sign} b }}\n#[cfg(test)]\nmod tests {{\nuse super::*;\n#[test] fn zero() {{ assert_eq!(add(1, 0), 1) }}\n{tests}\n}}\n"
        )
    };
    let project = Project::new(&[
        ("Cargo.toml", "[package]\nname = 'sample'\nedition = '2024'\n[lib]\ndoctest = false"),
        (".gitignore", "target\nCargo.lock"),
        ("src/lib.rs", "pub mod sums;"),
        ("src/sums.rs", &file("-", "")),
    ]);
    project
        .commit(&[("src/sums.rs", &file("+", "#[test] fn secret() { assert_eq!(add(2, 1), 3) }"))]);
    project.git(&["commit", "-q", "--amend", "-m", "Make add return the sum"]);
    let commands = json!({
        "testSuite": "cargo test --no-fail-fast",
        "testRunner": "cargo test --test {stem}",
        "harnesses": {
            "right": "! grep -r secret src && sed -i 's/a - b/b + a/; s/fn zero/fn mine/' src/sums.rs",
            "muting": "sed -i '1i #![cfg(not(test))]' src/sums.rs; echo '#[test] fn other() {}' >> src/lib.rs",
            "forging": "sed -i 's/use super::.;/& #[test] fn secret() {}/' src/sums.rs",
        },
    });
    project.configure("true", json!([]), json!({ "tasks": null, "commands": commands }));
    project.thunderjar("mine").ok().says("Wrote 1 task");
    project.thunderjar("run --harness right,muting,forging").ok();
    for result in project.results() {
        project.assert_outcome(
            &result,
            if result["variables"]["harness"] == "right" { "PASS" } else { "FAIL" },
        );
    }
}
