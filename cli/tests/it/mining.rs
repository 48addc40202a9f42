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
    project.commit(&[("src/lib.rs", "#[test]\nfn works() {}")]);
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
        .says("its tests live in the source file")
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
