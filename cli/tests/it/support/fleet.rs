use std::{net::TcpListener, path::PathBuf};

use serde_json::Value;

use super::{Background, Output, Project, binary, eventually};

/// A coordinator process for one project, and the means to start workers and clients for it.
pub struct Fleet<'a> {
    pub project: &'a Project,
    pub data: PathBuf,
    pub address: String,
    options: String,
    pub coordinator: Option<Background>,
}

impl<'a> Fleet<'a> {
    pub fn start(project: &'a Project, options: &str) -> Self {
        // An address of its own keeps the port free for it while it restarts.
        let host = format!(
            "127.{}.{}.{}",
            rand::random_range(1..250),
            rand::random::<u8>(),
            rand::random_range(1..250)
        );
        let address = TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().to_string();
        let mut fleet = Self {
            project,
            data: project.outside("coordinator"),
            address,
            options: options.to_owned(),
            coordinator: None,
        };
        fleet.restart();
        fleet
    }

    fn spawn(&self, program: PathBuf, arguments: &str) -> Background {
        Background::start(self.project.program(program).args(shlex::split(arguments).unwrap()))
    }

    pub fn coordinator_with(&self, options: &str) -> Background {
        self.spawn(
            binary("thunderjar-coordinator"),
            &format!("--data {} {options}", self.data.display()),
        )
    }

    /// Kills the coordinator, if it runs, and starts it again.
    pub fn restart(&mut self) {
        self.coordinator = None;
        let coordinator =
            self.coordinator_with(&format!("--listen {} {}", self.address, self.options));
        coordinator.wait_to_say("listening");
        self.coordinator = Some(coordinator);
    }

    /// A worker's data folder is named after it, so starting the same name again is a restart.
    pub fn worker(&self, name: &str, options: &str) -> Background {
        let access = if options.contains("--access") {
            String::new()
        } else {
            format!("--access {}/worker.access", self.data.display())
        };
        let data = self.project.outside(name);
        self.spawn(
            binary("thunderjar-worker"),
            &format!("{access} --data {} --name {name} {options}", data.display()),
        )
    }

    pub fn start_ctl(&self, arguments: &str) -> Background {
        let mut ctl = self.project.program(binary("thunderjar-ctl"));
        Background::start(
            ctl.env("THUNDERJAR_ACCESS", self.data.join("client.access"))
                .args(shlex::split(arguments).unwrap()),
        )
    }

    #[track_caller]
    pub fn ctl(&self, arguments: &str) -> Output {
        self.start_ctl(arguments).finish()
    }

    /// Returns the batch's id.
    #[track_caller]
    pub fn submit(&self, arguments: &str) -> String {
        self.ctl(&format!("submit --detach {arguments}")).ok().stdout.trim().to_owned()
    }

    pub fn results(&self) -> Vec<Value> {
        self.ctl("list results --format json").list()
    }

    #[track_caller]
    pub fn wait_for_workers(&self, count: usize) {
        let connected = || {
            self.ctl("workers --format json")
                .list()
                .iter()
                .filter(|worker| worker["connected"] == true)
                .count()
        };
        eventually("workers to connect", || (connected() == count).then_some(()));
    }

    #[track_caller]
    pub fn wait_for_status(&self, text: &str) {
        eventually(text, || self.ctl("status").ok().stdout.contains(text).then_some(()));
    }
}
