//! The hooks around a run. `beforeRun` and `afterRun` come in pairs, once for each state of the files.

use anyhow::Result;
use thunderjar_common::{
    process::Ending,
    result::{Execution, FlagKind},
};

use super::lifecycle::Attempt;
use crate::{files::Writers, steps::Step};

impl Attempt<'_> {
    fn hook<'a>(&'a self, name: &'a str, command: &'a str) -> Step<'a> {
        let timeout = self.spec.environment.timeouts.hook;
        Step { name, command, variables: &self.variables.run, timeout }
    }

    pub(super) fn start_services(&mut self) -> Result<()> {
        let Some(command) = &self.spec.environment.before_run else { return Ok(()) };
        self.slot.writers = Writers::Services;
        self.services = Some(self.shell.start_services(&self.hook("beforeRun", command))?);
        Ok(())
    }

    /// Returns whether any were running.
    pub(super) fn stop_services(&mut self, execution: &mut Execution) -> bool {
        if self.services.is_some() {
            self.after_run(execution);
        }
        self.services.take().is_some()
    }

    pub(super) fn after_run(&mut self, execution: &mut Execution) {
        let Some(command) = &self.spec.environment.after_run else { return };
        // It cleans up outside the slot, so it runs for a stopped attempt too.
        let stop = std::mem::take(&mut self.shell.stop);
        let problem = match self.shell.run(&self.hook("afterRun", command), None) {
            Ok(ran) if ran.ending == Ending::Exited(0) => None,
            Ok(ran) => Some(ran.explain(format_args!("afterRun {ran}"))),
            Err(error) => Some(format!("{error:#}")),
        };
        problem.into_iter().for_each(|problem| execution.flag(FlagKind::AfterRunFailed, problem));
        self.shell.stop = stop;
    }
}
