//! Workers that start from copies of one data folder, as from a disk image.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Fleet, Project, done};

const AGENT: &str =
    "touch done; echo x >> \"$SHARED/launches\"; until [ -e \"$SHARED/go\" ]; do sleep 0.02; done";

fn id_of(project: &Project, worker: &str) -> String {
    fs::read_to_string(project.outside(worker).join("id")).unwrap()
}

#[test]
fn a_copy_takes_a_new_id_and_disturbs_no_run() {
    let project = Project::new(&[]).without_base_check();
    project.configure(AGENT, [done()], json!({}));
    let fleet = Fleet::start(&project, "");
    let _first = fleet.worker("first", "");
    let batch = fleet.submit("--trials 2");
    project.wait_for_lines("launches", 1);

    project.write(project.outside("copy").join("id"), id_of(&project, "first"));
    let copy = fleet.worker("copy", "");
    copy.wait_to_say("takes a new id");
    project.wait_for_lines("launches", 2);
    project.signal("go");
    fleet.ctl(&format!("watch {batch}")).ok().says("Passed 2/2");
    assert!(fleet.results().iter().all(|result| result["attempts"] == 1));
    assert_ne!(id_of(&project, "copy"), id_of(&project, "first"));
}

#[test]
fn a_worker_keeps_its_id_if_only_its_dead_stream_has_it() {
    let project = Project::new(&[]);
    let fleet = Fleet::start(&project, "");
    let before = fleet.worker("before", "");
    fleet.wait_for_workers(1);
    // Its stream stays open and silent, as after a power cut.
    before.signal(Signal::STOP);
    project.write(project.outside("after").join("id"), id_of(&project, "before"));
    let _after = fleet.worker("after", "");
    fleet.wait_for_status("after");
    assert_eq!(id_of(&project, "after"), id_of(&project, "before"));
}
