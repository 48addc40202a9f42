//! A checkout can be renamed between a run and its resume, and during a run.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::{
    local::WAITING_AGENT,
    support::{Background, Project, done},
};

/// Returns once the second of three trials is under way.
fn start(project: &Project) -> (Background, String) {
    // Its patch cannot be made without the checkout's objects.
    project.configure(&format!("echo more >> README; {WAITING_AGENT}"), [done()], json!({}));
    let run = project.start("run --trials 3 --no-base-check");
    project.wait_for_lines("launches", 2);
    let batches = project.thunderjar("list batches --format json").list();
    (run, batches[0]["id"].as_str().unwrap().to_owned())
}

fn rename(project: &mut Project) {
    let renamed = project.outside("renamed");
    fs::rename(&project.root, &renamed).unwrap();
    project.root = renamed;
}

#[test]
fn a_batch_is_resumed_in_a_renamed_checkout() {
    let mut project = Project::new(&[]);
    let (run, batch) = start(&project);
    run.signal(Signal::INT);
    run.finish().exits(130);
    rename(&mut project);
    project.signal("go");
    project.thunderjar(&format!("resume {batch}")).ok().says("Passed 3/3");
}

#[test]
fn a_rename_during_a_run_stops_the_batch_and_keeps_that_run() {
    let mut project = Project::new(&[]);
    let (run, batch) = start(&project);
    let before = project.root.clone();
    rename(&mut project);
    project.signal("go");
    let resume = format!("resume {batch}");
    run.finish().exits(3).says(&format!("moved to {}", project.root.display())).says(&resume);
    assert!(!before.exists());
    project.thunderjar(&resume).ok().says("Passed 3/3");
    assert_eq!(project.shared_lines("launches"), ["1", "2", "3"]);
}
