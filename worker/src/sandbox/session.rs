//! One sandbox, in which commands run one after another beside any services.

use std::{os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result};

use super::{
    Control, Job, backends::Confinement, messages::Request, supervisor::SUPERVISOR_ARGUMENT,
};

/// Dropping it ends all that runs in it. Its services must be dropped first.
pub struct SandboxSession {
    confinement: Confinement,
    supervisor: Option<Control>,
    /// They outlive the services below them, so they are not waited for until the end.
    broken: Vec<Control>,
}

impl SandboxSession {
    pub(super) fn new(confinement: Confinement) -> Self {
        Self { confinement, supervisor: None, broken: Vec::new() }
    }

    /// Another sandbox with the same grants, which shares only their files with this one.
    pub fn separate(&self) -> Self {
        Self::new(self.confinement.clone())
    }

    /// Whether a restore of the slot would leave it as good as a new one.
    pub fn outlasts_a_restore(&self) -> bool {
        let Confinement { wrapper, has_mounts_in_temp, .. } = &self.confinement;
        let left_files = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.left_files);
        wrapper.is_empty() || !(*has_mounts_in_temp || left_files)
    }

    /// Starts a command, which must be waited for before the next. What it leaves running is killed.
    pub fn start(&mut self, job: Job) -> Result<&mut Control> {
        let restriction = self.confinement.restriction.clone();
        let supervisor = self.supervisor()?;
        supervisor.start(&Request::Run { job, restriction, keeps_services: false });
        Ok(supervisor)
    }

    /// Starts a command whose processes live on until the returned value is dropped. They have a
    /// supervisor of their own, so that the end of a later command does not end them.
    pub fn start_services(&mut self, job: Job) -> Result<Control> {
        let mut services = match self.confinement.separation.clone() {
            Some(separation) => {
                self.confinement.restriction = Some(separation);
                self.supervisor()?.nest().context("cannot start the sandbox")?
            }
            None => self.launch()?,
        };
        let restriction = self.confinement.restriction.clone();
        services.start(&Request::Run { job, restriction, keeps_services: true });
        Ok(services)
    }

    /// One that broke down is replaced, so that `afterRun` can still clean up.
    fn supervisor(&mut self) -> Result<&mut Control> {
        if let Some(mut broken) = self.supervisor.take_if(|supervisor| supervisor.is_broken) {
            broken.cut_off();
            self.broken.push(broken);
        }
        let supervisor = self.supervisor.take().map_or_else(|| self.launch(), Ok)?;
        Ok(self.supervisor.insert(supervisor))
    }

    fn launch(&self) -> Result<Control> {
        let Confinement { wrapper, supervisor, .. } = &self.confinement;
        let mut launcher = Command::new(wrapper.first().unwrap_or(supervisor));
        launcher.args(wrapper.iter().chain([supervisor]).skip(1)).arg(SUPERVISOR_ARGUMENT);
        launcher.env_clear().current_dir("/");
        if !wrapper.is_empty() {
            // Ctrl-C must reach the worker alone. A supervisor leaves the terminal by itself.
            launcher.process_group(0);
        }
        Control::launch(launcher).context("cannot start the sandbox")
    }
}
