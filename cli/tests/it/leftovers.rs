//! What an agent leaves in its slot does not keep a worker from working.

use serde_json::json;

use crate::support::{Fleet, Project, done};

#[test]
fn a_worker_that_is_low_on_disk_empties_its_idle_slot_and_goes_on() {
    let project = Project::new(&[]).without_base_check();
    let disk = rustix::fs::statvfs(&project.root).unwrap();
    let free_mib = (disk.f_bavail * disk.f_frsize) >> 20;
    // Wide enough for what other tests write and remove meanwhile.
    let margin_mib = (free_mib / 4).min(1024);
    let agent = format!(
        "[ $THUNDERJAR_TRIAL != 1 ] || fallocate -l {}M \"$TMPDIR/debug.log\" && touch done",
        2 * margin_mib
    );
    project.configure(&agent, [done()], json!({}));
    let fleet = Fleet::start(&project, "");
    let worker = fleet.worker("w", &format!("--min-free-mib {}", free_mib - margin_mib));
    fleet.ctl("submit --trials 2").ok().says("Passed 2/2");
    worker.wait_to_say("idle slots were emptied");
}
