//! Values that parse but cannot be meant are refused, with their place and the next step.

use serde_json::json;

use crate::{
    samples::{import, result},
    support::{Background, Project, binary, command},
};

#[test]
fn a_config_has_only_finite_numbers_and_sensible_deadlines() {
    let project = Project::new(&[]);
    let task = "prompt = 'Do it.'\nmeasurements = [{ type = 'command', run = 'true'";
    for (config, message) in [
        ("experiments.e.budgetUsd = nan", "experiments.e.budgetUsd: nan is not a finite number"),
        ("commands.harnesses.h.assumedCostUsd = -inf", "assumedCostUsd: -inf is not a finite"),
        ("experiments.e.trials = inf", "trials: inf is not a finite number"),
        ("prices.m = { input = 1e300, output = 1 }", "prices.m: give an amount of dollars"),
        ("timeouts.setup = '30M'", "timeouts.setup: 2years 6months"),
        ("timeouts.hook = '0s'", "timeouts.hook: nothing finishes in 0s"),
        (&format!("[tasks.t]\n{task} }}]\ntimeout = '30M'"), "\"M\" is months"),
        (&format!("[tasks.t]\n{task}, timeout = '1y' }}]"), "measurements[0].timeout: 1year is"),
    ] {
        project.write("thunderjar.toml", config);
        project.thunderjar("list tasks").exits(2).says(message);
    }
}

#[test]
fn options_are_held_to_the_same() {
    let project = Project::new(&[]);
    for option in ["--budget nan", "--budget 1e300", "--margin nan", "--fail-under inf"] {
        project.thunderjar(&format!("run {option}")).exits(2).says("invalid value");
    }
    let mut coordinator = project.program(binary("thunderjar-coordinator"));
    coordinator.args(["--data", "data", "--listen", "127.0.0.1:0", "--lost-after", "2M"]);
    Background::start(&mut coordinator).finish().exits(2).says("--lost-after: 2months is longer");
}

#[test]
fn an_imported_outcome_must_agree_with_the_rest_of_its_result() {
    let project = Project::new(&[]);
    let marked = |marks: &[&str]| {
        let measured = |mark| json!({ "measurement": command("true"), "result": mark });
        json!({ "measurements": Vec::from_iter(marks.iter().map(measured)) })
    };
    for (outcome, more, message) in [
        ("PASS", marked(&["PASS", "FAIL"]), "its outcome is PASS, but a measurement failed"),
        ("PASS", marked(&["SKIPPED"]), "but a measurement was skipped"),
        ("FAIL", json!({ "error": { "kind": "setup", "message": "" } }), "it has an `error`"),
        ("PASS", json!({ "timings": { "agentSeconds": -1 } }), "negative or absurd"),
    ] {
        let arguments = import(&project, &[result("a", "t", "m", outcome, more)]);
        project.thunderjar(&arguments).exits(2).says("results.json, result 1").says(message);
    }
    assert!(project.results().is_empty());
}
