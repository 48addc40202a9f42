//! Verdicts, early stopping, budgets and gates.

use serde_json::{Value, json};

use crate::{
    samples::{import, result},
    support::{Project, command, done},
};

/// Model `good` always passes and `bad` never does.
fn contest(models: &[&str], more: Value) -> Project {
    let project = Project::new(&[]);
    let agent = r#"case {model} in good*) touch done;; esac; echo '{"costUsd":0.5}' > "$THUNDERJAR_USAGE_FILE""#;
    let task =
        json!({ "prompt": "Do it.", "measurements": [{ "type": "fileExists", "path": "done" }] });
    let mut config = json!({ "tasks": { "t": task, "u": task }, "experiments": { "e": { "variables": { "models": models } } } });
    config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    project.configure(agent, [command("true")], config);
    project
}

#[test]
fn one_whole_batch_gets_a_fixed_test_and_pooled_ones_an_anytime_rule() {
    let project = contest(&["good", "bad"], json!({}));
    let summary = project.thunderjar("run --trials 5 -j 2 --format json").ok().json();
    let (arm, contrast) = (&summary["arms"][0], &summary["comparisons"][0]);
    assert_eq!(
        (&arm["passAtK"]["5"], &arm["passAtK"]["10"], &arm["costUsd"], &arm["costPerPassUsd"]),
        (&json!(1.0), &Value::Null, &json!(5.0), &json!(0.5))
    );
    assert_eq!(
        [&contrast["rule"], &contrast["verdict"], &contrast["generalVerdict"]],
        ["fixed-sample", "worse", "inconclusive"]
    );
    assert_eq!(contrast["difference"], -1.0);

    project.thunderjar("run --trials 5 -j 2").ok();
    project
        .thunderjar("compare --experiment e --baseline bad")
        .ok()
        .says("good is better than bad on these 2 tasks, by 100 points")
        .says("anytime-valid");
    project.thunderjar("run --dry-run --trials 3").ok().says("about $6.00");
}

#[test]
fn gates_exit_with_one() {
    let project = contest(&["good", "bad"], json!({}));
    project
        .thunderjar("run --trials 5 -j 2 --fail-on-regression")
        .exits(1)
        .says("bad is worse than good")
        .says("could have shown a drop of");
    project.thunderjar("compare --experiment e --fail-on-regression --baseline bad").ok();
    project
        .thunderjar("compare --experiment e --fail-under 50%")
        .exits(1)
        .says("bad passes 0.0%, under 50%");
    project.thunderjar("compare --experiment e --fail-under 0").ok();
    project
        .thunderjar("run --baseline nobody")
        .exits(2)
        .says("must name exactly one of these arms: good, bad");
}

#[test]
fn until_settled_drops_a_beaten_arm_and_stops_early() {
    let project = contest(&["good", "bad", "good-too"], json!({}));
    let summary = project
        .thunderjar("run --until-settled --trials 200 --margin 30 -j 2 --format json")
        .ok()
        .json();
    assert_eq!(summary["batch"]["state"], "settled");
    assert_eq!(
        [&summary["comparisons"][0]["verdict"], &summary["comparisons"][1]["verdict"]],
        ["worse", "equivalent"]
    );
    let graded = |arm: usize| summary["arms"][arm]["graded"].as_u64().unwrap();
    assert!(graded(1) < graded(2) && graded(2) < 100, "{summary:#}");
}

#[test]
fn a_budget_stops_between_pairs_and_can_be_raised() {
    let project = contest(&["good", "bad"], json!({}));
    let summary = project
        .thunderjar("run --trials 10 -j 3 --budget 3.7 --format json")
        .exits(3)
        .says("The budget is used up")
        .json();
    assert_eq!(
        (
            &summary["batch"]["spentUsd"],
            &summary["arms"][0]["graded"],
            &summary["arms"][1]["graded"]
        ),
        (&json!(3.0), &json!(3), &json!(3))
    );
    project
        .thunderjar(&format!("resume {} --budget 5", summary["batch"]["id"]))
        .exits(3)
        .says("$5.00 spent");
}

#[test]
fn a_budget_asks_for_a_cost_that_it_cannot_know() {
    let project = Project::new(&[]);
    project.configure("touch done", [done()], json!({}));
    project.thunderjar("run --budget 5").exits(2).says("assumedCostUsd");
    project.configure("touch done", [done()], json!({ "commands": { "harnesses": { "agent": { "command": "touch done", "assumedCostUsd": 2 } } } }));
    project.thunderjar("run --budget 5 --trials 9 -j 4").exits(3).says("2 of 9 runs finished");
}

#[test]
fn errors_that_could_overturn_a_verdict_are_named() {
    let project = Project::new(&[]);
    let agent = "[ {model} = a ] && touch done && exit; [ $THUNDERJAR_TRIAL -le 10 ]";
    project.configure(
        agent,
        [json!({ "type": "fileExists", "path": "done" })],
        json!({ "experiments": { "e": { "variables": { "models": ["a", "b"] } } } }),
    );
    project
        .thunderjar("run --trials 30 -j 2 --fail-on-regression")
        .exits(3)
        .says("b is worse")
        .says("ERROR could change the verdict");
}

#[test]
fn a_gate_that_errors_could_overturn_does_not_pass() {
    let project = Project::new(&[]);
    let results =
        [result("a", "t", "m", "PASS", json!({})), result("b", "t", "m", "ERROR", json!({}))];
    project.thunderjar(&import(&project, &results)).ok();
    project.thunderjar("compare --experiment e --fail-under 50%").ok();
    project.thunderjar("compare --experiment e --fail-under 90%").exits(3).says("Gate undecided");
}
