//! One sandbox, in which commands run one after another beside any services.

use std::{io, net::TcpListener, os::unix::process::CommandExt, process::Command, sync::Arc};

use anyhow::{Context, Result};

use super::{
    Control, Job, RunLimits,
    backends::{Confinement, Seal},
    messages::Request,
    supervisor::SUPERVISOR_ARGUMENT,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The machine's network.
    Open,
    /// As little as the sandbox can leave it.
    Sealed,
}

/// The ports that the worker serves in each session that has a network of its own.
#[derive(Clone)]
pub struct Listeners {
    pub ports: Vec<u16>,
    pub serve: Arc<dyn Fn(TcpListener) -> io::Result<()> + Send + Sync>,
}

/// Dropping it ends all that runs in it. Its services must be dropped first.
pub struct SandboxSession {
    confinement: Confinement,
    reach: Reach,
    pub listeners: Option<Listeners>,
    pub limits: Option<RunLimits>,
    supervisor: Option<Control>,
    /// They outlive the services below them, so they are not waited for until the end.
    broken: Vec<Control>,
}

impl SandboxSession {
    pub(super) fn new(confinement: Confinement, reach: Reach) -> Self {
        Self {
            confinement,
            reach,
            listeners: None,
            limits: None,
            supervisor: None,
            broken: Vec::new(),
        }
    }

    /// Another sandbox with the same grants, which shares only their files with this one.
    pub fn separate(&self, reach: Reach) -> Self {
        Self {
            listeners: self.listeners.clone(),
            limits: self.limits,
            ..Self::new(self.confinement.clone(), reach)
        }
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    pub fn has_own_network(&self) -> bool {
        matches!(self.seal(), Seal::Namespace(_))
    }

    fn seal(&self) -> &Seal {
        if self.reach == Reach::Sealed { &self.confinement.seal } else { &Seal::None }
    }

    /// Whether a restore of the slot would leave it as good as a new one.
    pub fn outlasts_a_restore(&self) -> bool {
        let Confinement { wrapper, has_mounts_in_temp, .. } = &self.confinement;
        let left_files = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.left_files);
        wrapper.is_empty() || !(*has_mounts_in_temp || left_files)
    }

    /// Starts a command, which must be waited for before the next. What it leaves running is killed.
    pub fn start(&mut self, job: Job) -> Result<&mut Control> {
        let (restriction, limits) = (self.confinement.restriction.clone(), self.limits);
        let supervisor = self.supervisor()?;
        supervisor.start(&Request::Run { job, restriction, limits, keeps_services: false });
        Ok(supervisor)
    }

    /// Starts a command whose processes live on until the returned value is dropped. They have a
    /// supervisor of their own, so that the end of a later command does not end them.
    pub fn start_services(&mut self, job: Job) -> Result<Control> {
        let mut services = if self.confinement.wrapper.is_empty() {
            self.launch()?
        } else {
            self.confinement.restriction = self.confinement.separation.clone();
            self.supervisor()?.nest().context("cannot start the sandbox")?
        };
        let restriction = self.confinement.restriction.clone();
        services.start(&Request::Run {
            job,
            restriction,
            limits: self.limits,
            keeps_services: true,
        });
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
        let sealing = if let Seal::Namespace(words) = self.seal() { *words } else { &[] };
        if !wrapper.is_empty() {
            launcher.args(sealing).args(&wrapper[1..]).arg(supervisor);
        }
        launcher.arg(SUPERVISOR_ARGUMENT);
        launcher.env_clear().current_dir("/");
        if !wrapper.is_empty() {
            // Ctrl-C must reach the worker alone. A supervisor leaves the terminal by itself.
            launcher.process_group(0);
        }
        let mut control = Control::launch(launcher, |it| self.seal().spawn(it))
            .context("cannot start the sandbox")?;
        for Listeners { ports, serve } in self.listeners.iter().filter(|_| self.has_own_network()) {
            for &port in ports {
                serve(control.listen(port).context("cannot start the sandbox")?)?;
            }
        }
        Ok(control)
    }
}
