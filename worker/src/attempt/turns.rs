//! Where runs share the machine's network, one that meets a fixed port goes on alone.

use anyhow::Result;
use thunderjar_common::result::Execution;

use super::lifecycle::Attempt;
use crate::{network::SharedPorts, workspace::Snapshot};

impl<'a> Attempt<'a> {
    /// Comes before the first command that may listen.
    pub(super) fn join_others(&mut self) -> Result<()> {
        if self.host.slots > 1 && !self.shell.session.borrow().has_own_network() {
            self.turn = Some(self.host.ports.join(&self.spec.project, self.shell.stop.clone())?);
        }
        Ok(())
    }

    /// What to watch, if another run could use the same port just now.
    pub(super) fn shared_ports(&self) -> Option<&'a SharedPorts> {
        self.turn.as_ref().filter(|turn| !turn.is_alone()).map(|_| &self.host.ports)
    }

    /// Whether it had better be alone from the start.
    pub(super) fn expects_fixed_port(&self) -> bool {
        let is_known = self.turn.as_ref().is_some_and(|turn| turn.is_known_to_listen());
        self.shared_ports().is_some_and(|ports| is_known || ports.has_new_listener())
    }

    pub(super) fn go_alone(&mut self) -> Result<()> {
        self.shell.log.note(
            "runs share this machine's ports, and one is in use, so this run waits to be alone",
        );
        Ok(self.turn.as_mut().map_or(Ok(()), |turn| turn.go_alone())?)
    }

    /// Starts the agent's services. Those that have a fixed port keep the run alone to its end.
    pub(super) fn start_first_services(
        &mut self,
        baseline: &Snapshot,
        execution: &mut Execution,
    ) -> Result<()> {
        let has_services = self.spec.environment.before_run.is_some();
        if has_services && self.expects_fixed_port() {
            self.go_alone()?;
        }
        let Some(ports) = self.shared_ports().filter(|_| has_services) else {
            return self.start_services();
        };
        let (started, met_port) = ports.watch(|| self.start_services());
        if !met_port {
            return started;
        }
        self.stop_services(execution);
        self.shell.session.replace_with(|session| session.separate(session.reach()));
        self.go_alone()?;
        self.slot.restore(&baseline.root, &self.cache.repo)?;
        self.start_services()
    }
}
