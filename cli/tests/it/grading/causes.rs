//! A FAIL needs the patch as its cause.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{RUNNER, check, grade_of};
use crate::support::{Project, command, done};

/// True only the first time that a run with `done` gets here.
const ONCE: &str = "test -e done && mkdir \"$SHARED/once\"";

/// A task with an old test, whose solution adds `done` and a test of it.
fn with_tests(old: &str, new: &str) -> (Project, Value, Value) {
    let project =
        Project::new(&[("run.sh", RUNNER), ("tests/old.sh", &format!("# 'still works'\n{old}"))]);
    let base = project.commit(&[]);
    let solution =
        project.commit(&[("done", ""), ("tests/new.sh", &format!("# 'is done'\n{new}"))]);
    let mut measurement = check(&project, "sh run.sh");
    measurement["report"] = json!("junit");
    (
        project,
        measurement,
        json!({ "tasks": { "t": { "commitHash": base, "solution": solution } } }),
    )
}

#[test]
fn a_flaky_old_test_gets_another_try_and_a_new_one_does_not() {
    let flakes = "if test -e mine && mkdir \"$SHARED/once\"; then false; fi";
    let (project, hidden, task) = with_tests(flakes, "test -e done");
    assert_eq!(grade_of(&project.grade("touch done mine", [hidden], task)), "PASS graded-again");
    let (project, hidden, task) = with_tests("true", &format!("test -e done; {flakes}"));
    assert_eq!(grade_of(&project.grade("touch done mine", [hidden], task)), "FAIL");
}

#[test]
fn a_failure_that_the_solution_shares_is_an_error_that_a_regrade_settles() {
    let (project, hidden, task) = with_tests("test ! -e \"$SHARED/down\"", "test -e done");
    let agent = "echo >> \"$SHARED/launches\"; touch \"$SHARED/down\" mine; test $THUNDERJAR_TRIAL = 2 || touch done";
    project.configure(agent, [hidden], task);
    project
        .thunderjar("run --trials 2")
        .exits(3)
        .says("the task's solution fails here in the same way");
    let grades = || Vec::from_iter(project.results().iter().map(grade_of));
    assert_eq!(grades(), ["not-graded", "FAIL"]);

    project.thunderjar("run").exits(1).says("not even the solution passes t");
    std::fs::remove_file(project.shared.join("down")).unwrap();
    project.thunderjar("regrade").ok().says("ERROR → PASS");
    assert_eq!(grades(), ["PASS", "FAIL"]);
    assert_eq!(project.shared_lines("launches").len(), 2);
    let batch = project.results()[0]["batchId"].clone();
    project.thunderjar(&format!("resume {batch}")).ok().says("1 passed, 1 failed");
}

#[test]
fn a_test_that_the_patch_gets_skipped_has_not_passed() {
    let (project, hidden, task) = with_tests("test ! -e dodge || exit 77", "test -e done");
    let result = project.grade("touch done dodge", [hidden], task);
    assert_eq!(
        result["measurements"][0]["detail"],
        "1 test skipped or excused by the patch: tests/old.sh still works"
    );
    let (project, hidden, task) = with_tests("exit 77", "test -e done");
    assert_eq!(grade_of(&project.grade("touch done mine", [hidden], task)), "PASS");
}

#[test]
fn a_measurement_that_something_else_kills_or_stops_is_taken_again() {
    for upset in
        ["kill -9 $$", "kill -TERM $$", "kill -STOP $$", "echo No space left on device; exit 1"]
    {
        let project = Project::new(&[]);
        let script = format!("mkdir litter && if {ONCE}; then {upset}; fi && test -e done");
        let mut measurement = command(&script);
        measurement["timeout"] = json!("2s");
        let result = project.grade("touch done", [measurement], json!({}));
        assert_eq!(
            (grade_of(&result), &result["attempts"]),
            ("PASS graded-again".into(), &json!(1)),
            "{upset}"
        );
    }
}

#[test]
fn an_agent_that_was_killed_runs_again_and_stays_in_doubt() {
    let project = Project::new(&[]);
    let result =
        project.grade(&format!("touch done; if {ONCE}; then kill -9 $$; fi"), [done()], json!({}));
    assert_eq!(
        json!([result["outcome"], result["attempts"], result["rerolls"]]),
        json!(["PASS", 2, 1])
    );
    let result = project.grade("touch done; timeout -s KILL 0.1 sleep 60", [done()], json!({}));
    assert_eq!(json!([result["outcome"], result["attempts"]]), json!(["PASS", 1]));
}

#[test]
fn a_measurement_that_was_cut_off_does_not_meet_its_own_leftovers() {
    let project = Project::new(&[]);
    let script = format!(
        "mkdir fixtures && if {ONCE}; then echo >> \"$SHARED/grading\"; sleep 600; fi && test -e done"
    );
    project.configure("touch done", [command(&script)], json!({}));
    let run = project.start("run");
    project.wait_for_lines("grading", 1);
    run.signal(Signal::KILL);
    run.finish();
    let batches = project.thunderjar("list batches --format json").list();
    let batch = batches.iter().find(|batch| batch["experiment"] == "e").unwrap();
    project.thunderjar(&format!("resume {}", batch["id"])).ok();
    assert_eq!(grade_of(&project.results()[0]), "PASS graded-after-restart");
}

#[test]
fn a_test_that_the_patch_keeps_from_running_has_not_passed() {
    let (project, hidden, task) = with_tests("true", "test -e done");
    let narrow = "sed -i 's/\\*.sh/old.sh/' run.sh";
    let result = project.grade(narrow, [hidden], task);
    assert_eq!(
        result["measurements"][0]["detail"],
        "1 test did not run with the patch: tests/new.sh is done"
    );
}
