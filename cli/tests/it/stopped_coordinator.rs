//! A command does not wait in silence for a local coordinator that is stopped.

use std::os::unix::net::UnixStream;

use rustix::{
    net::sockopt::socket_peercred,
    process::{Pid, Signal, kill_process},
};
use thunderjar_common::connect::Access;

use crate::support::{Dashboard, Project};

/// Goes on when this is dropped, so that a failed test leaves no process behind.
struct Stopped(Pid);

impl Drop for Stopped {
    fn drop(&mut self) {
        kill_process(self.0, Signal::CONT).ok();
    }
}

#[test]
fn a_command_names_the_stopped_process_and_goes_on_when_it_does() {
    let project = Project::new(&[]);
    let _keeps_it_running = Dashboard::start(&project);
    let access = Access::read(&project.root.join(".git/thunderjar/client.access")).unwrap();
    let socket = UnixStream::connect(access.address.trim_start_matches("unix://")).unwrap();
    let coordinator = Stopped(socket_peercred(socket).unwrap().pid);
    kill_process(coordinator.0, Signal::STOP).unwrap();

    let list = project.start("list batches");
    list.wait_to_say(&format!("`kill -CONT {}` lets it go on", coordinator.0.as_raw_nonzero()));
    drop(coordinator);
    list.finish().ok().says("BATCH");
}
