//! Deleting a worker's folder costs the attempt under way, and nothing else.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Fleet, Project, command, done};

/// Only the first to get here waits, and it never ends by itself.
const WAIT: &str = "[ -e \"$SHARED/waits\" ] || { echo x > \"$SHARED/waits\"; sleep 600; }";

fn delete_during_the_wait(project: &Project, folder: &Path) {
    project.wait_for_lines("waits", 1);
    fs::remove_dir_all(folder).unwrap();
}

fn attempts(results: &[Value]) -> u64 {
    results.iter().map(|result| result["attempts"].as_u64().unwrap()).sum()
}

#[test]
fn a_local_run_is_tried_again_whichever_phase_lost_its_files() {
    for (agent, check) in [
        (format!("touch done; {WAIT}"), "test -e done".to_owned()),
        ("touch done".to_owned(), format!("{WAIT}; test -e done")),
    ] {
        let project = Project::new(&[]).without_base_check();
        project.configure(&agent, [command(&check)], json!({}));
        let run = project.start("run --trials 3");
        project.wait_for_lines("waits", 1);
        delete_during_the_wait(&project, &project.cache());
        run.finish().ok().says("Passed 3/3");
        assert_eq!(attempts(&project.results()), 4);
    }
}

#[test]
fn a_fleets_worker_makes_its_folder_again() {
    let project = Project::new(&[]).without_base_check();
    project.configure(&format!("touch done; {WAIT}"), [done()], json!({}));
    let fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "");
    let submit = fleet.start_ctl("submit --trials 2");
    delete_during_the_wait(&project, &project.outside("w"));
    submit.finish().ok().says("Passed 2/2");
    assert_eq!(attempts(&fleet.results()), 3);
}
