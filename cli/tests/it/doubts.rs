//! No run leaves a comparison because of how it ended.

use serde_json::{Value, json};

use crate::support::{Project, command, done};

fn two_arms(a: &str, b: &str) -> Value {
    json!({ "commands": { "harnesses": { "a": a, "b": b } }, "experiments": { "e": { "variables": { "harnesses": ["a", "b"] } } } })
}

const EVEN: &str = "test $((THUNDERJAR_TRIAL % 2)) = 0 && touch done";

#[test]
fn failures_that_resume_rolled_again_still_count() {
    let project = Project::new(&[]);
    let gives_up = format!("{EVEN} || {{ test -e \"$SHARED/lucky\" && touch done; }}");
    project.configure("", [done()], two_arms(&format!("{EVEN}; exit 0"), &gives_up));
    project.thunderjar("run --trials 24").exits(3).says("12 in ERROR");
    project.signal("lucky");
    let batch = project.results()[0]["batchId"].clone();
    project
        .thunderjar(&format!("resume {batch}"))
        .ok()
        .says("24/24")
        .says("It would be better, but")
        .says("12 run again after an ERROR");
    let contrast = project.thunderjar("compare --format json").json()["comparisons"][0].take();
    assert_eq!([&contrast["verdict"], &contrast["withheldVerdict"]], ["inconclusive", "better"]);
}

#[test]
fn the_regression_gate_is_undecided_on_a_candidate_that_crashes() {
    let project = Project::new(&[]);
    let crashes = "test $THUNDERJAR_TRIAL -le 7 && touch done";
    project.configure("", [done()], two_arms("touch done", crashes));
    project.thunderjar("run --trials 14").exits(3);
    project.thunderjar("compare --fail-on-regression").exits(3).says("b may be worse than a");
}

#[test]
fn hiding_a_file_or_granting_a_path_or_no_sandbox_ends_the_pooling() {
    let project = Project::new(&[("answer", "")]);
    let agent = "cp answer done; exit 0";
    project.grade(agent, [done()], json!({}));
    project.configure(agent, [done()], json!({ "hide": ["answer"] }));
    project
        .thunderjar("run --missing")
        .ok()
        .says("Result FAIL")
        .says("paths, variables, hosts or limits");
    let grant = json!({ "hide": ["answer"], "sandbox": { "read": ["/no/such"] } });
    project.configure(agent, [done()], grant);
    project.thunderjar("run --missing").ok().says("Left out 2 older results");
    for _ in 0..2 {
        project.thunderjar("run --missing --sandbox none").ok();
    }
    project.thunderjar("compare").ok().says("Result FAIL").says("use of a sandbox");
    assert_eq!(project.results().len(), 4);
}

#[test]
fn a_regrade_keeps_the_prompt_that_the_run_had_and_moves_its_batchs_tally() {
    let project = Project::new(&[]);
    let with_prompt = |name: &str| json!({ "prompts": { name: { "apply": "touch rules" } }, "experiments": { "e": { "variables": { "prompts": [name] } } } });
    project.grade("touch done", [done()], with_prompt("old"));
    project.configure("touch done", [done(), command("test -e rules")], with_prompt("new"));
    project.thunderjar("regrade").ok().says("Regraded 1 result; 0 changed");
    project.configure("touch done", [command("false")], with_prompt("new"));
    project.thunderjar("regrade").ok().says("PASS → FAIL");
    let batches = project.thunderjar("list batches --format json").list();
    let batch = batches.iter().find(|batch| batch["experiment"] == "e").unwrap();
    assert_eq!([&batch["counts"]["passed"], &batch["counts"]["failed"]], [0, 1]);
}

#[test]
fn a_partial_regrade_stays_in_view_after_more_runs() {
    let mut project = Project::new(&[]);
    project.set_env("PASSWORD", "swordfish");
    let mut more =
        two_arms(&format!("{EVEN}; exit 0"), &format!("{EVEN} || echo swordfish > wrong"));
    more["passEnv"] = json!(["PASSWORD"]);
    project.configure("", [done()], more.clone());
    project.thunderjar("run --trials 4").ok();
    project.configure("", [command("test -f done")], more);
    project.thunderjar("regrade").ok();
    project.thunderjar("run").ok();
    project.thunderjar("compare").ok().says("2 not regraded");
}

#[test]
fn a_config_that_is_changed_back_gets_its_own_grades_again() {
    let project = Project::new(&[]);
    let configure = |mode: &str| {
        let check = command("test -e done && test $MODE = good");
        project.configure("touch done", [check], json!({ "env": { "MODE": mode } }));
    };
    configure("good");
    project.thunderjar("run --trials 3").ok();
    configure("bad");
    project.thunderjar("regrade").ok().says("PASS → FAIL");
    configure("good");
    project.thunderjar("regrade").ok().says("FAIL → PASS");
    configure("bad");
    project.thunderjar("run --trials 3").ok();
    configure("good");
    project.thunderjar("run --trials 3 --missing").ok().says("Passed 4/4");
}

#[test]
fn missing_counts_no_run_with_other_passed_variables_or_another_version_of_the_cli() {
    let mut project = Project::new(&[]);
    let runs_after = |project: &Project, passed: &[&str]| {
        let harness = json!({ "preset": "aider", "passEnv": passed });
        project.configure(
            "",
            [done()],
            json!({ "commands": { "harnesses": { "agent": harness } } }),
        );
        project.thunderjar("run --missing").ok();
        project.results().len()
    };
    project.install("aider", "echo aider 1.0; touch done");
    assert_eq!([runs_after(&project, &[]), runs_after(&project, &[])], [1, 1]);
    assert_eq!(runs_after(&project, &["ANSWER"]), 2);
    project.install("aider", "echo aider 1.1; touch done");
    assert_eq!([runs_after(&project, &["ANSWER"]), runs_after(&project, &["ANSWER"])], [3, 3]);
}
