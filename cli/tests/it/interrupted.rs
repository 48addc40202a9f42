//! A local batch whose terminal was closed is shown as interrupted, with the way to resume it.

use rustix::process::Signal;
use serde_json::json;

use crate::{
    local::WAITING_AGENT,
    support::{Background, Dashboard, Project, binary, done, eventually, get, with_token},
};

#[test]
fn every_view_says_interrupted_until_the_batch_is_resumed() {
    let project = Project::new(&[]).without_base_check();
    project.configure(WAITING_AGENT, [done()], json!({}));
    let batch = || project.thunderjar("list batches --format json").list().remove(0);
    let run = project.start("run --trials 3");
    project.wait_for_lines("launches", 2);
    let dashboard = Dashboard::start(&project);
    assert_eq!(batch()["interrupted"], false);

    run.signal(Signal::KILL);
    let left =
        eventually("the interruption", || Some(batch()).filter(|it| it["interrupted"] == true));
    assert_eq!(left["state"], "open");
    let resume = format!("resume {}", left["id"].as_str().unwrap());
    let advice = format!("was interrupted. To run the rest: thunderjar {resume}");
    project.thunderjar("list batches").ok().says("interrupted 1/3 0").says(&advice);

    let mut ctl = project.program(binary("thunderjar-ctl"));
    ctl.env("THUNDERJAR_ACCESS", project.root.join(".git/thunderjar/client.access")).arg("status");
    Background::start(&mut ctl).finish().ok().says(&advice);

    let host = format!("Host: {}", dashboard.address);
    let page = get(&dashboard.address, &with_token("/", &dashboard.token), &[&host]).body;
    assert!(page.contains("! interrupted") && page.contains(&resume), "{page}");
    assert!(!page.contains("● running"), "{page}");

    project.signal("go");
    project.thunderjar(&resume).ok().says("Passed 3/3");
    assert_eq!(batch()["interrupted"], false);
}
