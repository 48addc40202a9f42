//! The agent's step: a harness, nothing, or a given patch.

use std::{fs, path::Path, time::Instant};

use anyhow::Result;
use thunderjar_common::{
    ids::BlobId,
    plan::{AgentStep, Harness},
    result::{ErrorKind, RunError, Usage},
    shell::quote,
};

use super::{
    Ran, Step,
    environment::{TEXT_FILE, USAGE_FILE},
    life::{Attempt, Finished, seconds_since},
    shell::Stopped,
};
use crate::{files::Beneath, sandbox::Ending, workspace::Area};

const USAGE_FILE_BYTES: u64 = 64 * 1024;
const COMMAND_NOT_FOUND: u8 = 127;

/// How a harness ended.
pub struct HarnessEnd {
    ran: Ran,
    model_answered: bool,
}

impl HarnessEnd {
    pub fn timed_out(&self) -> bool {
        self.ran.ending == Ending::TimedOut
    }

    /// Fails if the agent had no fair chance. Otherwise it is graded, whatever its exit code.
    pub fn check_fair(&self, changed_files: bool) -> Result<()> {
        let ran = &self.ran;
        match ran.ending {
            Ending::Stopped => return Err(Stopped.into()),
            Ending::Exited(0) | Ending::Dismissed => return Ok(()),
            _ => ran.unless_suspended()?,
        }
        if self.timed_out() || changed_files || self.model_answered {
            return Ok(());
        }
        let (kind, next_step) = match ran.ending {
            Ending::Exited(COMMAND_NOT_FOUND) => (
                ErrorKind::HarnessMissing,
                "put its program on PATH, or list its folder under `sandbox.read`",
            ),
            _ => (
                ErrorKind::HarnessFailed,
                "check its command, and that `passEnv` names its credentials",
            ),
        };
        Err(RunError::new(
            kind,
            ran.explain(format_args!("the harness {ran} and changed nothing; {next_step}")),
        )
        .into())
    }
}

impl Attempt<'_> {
    pub(super) fn run_agent(&mut self, finished: &mut Finished) -> Result<Option<HarnessEnd>> {
        match &self.spec.arm.agent {
            AgentStep::Harness(harness) => self.run_harness(harness, finished).map(Some),
            AgentStep::Nothing => Ok(None),
            AgentStep::Patch(patch) => self.apply_patch(patch).map(|()| None),
        }
    }

    fn run_harness(&mut self, harness: &Harness, finished: &mut Finished) -> Result<HarnessEnd> {
        let exchange = self.slot.area(Area::Exchange);
        Beneath::open(&exchange)?.write(
            Path::new(TEXT_FILE),
            self.spec.task.text.as_bytes(),
            0o644,
        )?;
        let step = Step {
            name: "harness",
            command: &harness.command,
            environment: &self.environments.harness,
            timeout: self.spec.task.timeout,
        };
        let started = Instant::now();
        let ran = self.shell.run_agent(
            &step,
            harness.text_on_stdin.then(|| exchange.join(TEXT_FILE)).as_deref(),
            None,
        )?;
        let execution = &mut finished.execution;
        execution.timings.agent_seconds = Some(seconds_since(started));
        if let Ending::Exited(code) = ran.ending {
            execution.exit_code = Some(code.into());
        }
        if let Some(usage) = self.reported_usage()? {
            execution.usage = usage;
        }
        let usage = execution.usage;
        let model_answered =
            usage.output_tokens > Some(0) || usage.turns > Some(0) || usage.cost_usd > Some(0.0);
        Ok(HarnessEnd { ran, model_answered })
    }

    /// What a custom harness wrote to `$THUNDERJAR_USAGE_FILE`.
    fn reported_usage(&self) -> Result<Option<Usage>> {
        let Some(json) = Beneath::open(&self.slot.area(Area::Exchange))?
            .read(Path::new(USAGE_FILE), USAGE_FILE_BYTES)?
        else {
            return Ok(None);
        };
        let problem = match serde_json::from_slice::<Usage>(&json) {
            Ok(usage) if usage.cost_usd.is_none_or(|cost| (0.0..1e9).contains(&cost)) => {
                return Ok(Some(usage));
            }
            Ok(_) => "its costUsd is out of range".to_owned(),
            Err(error) => error.to_string(),
        };
        let mut note = format!("the usage file is ignored: {problem}");
        self.shell.secrets.mask_text(&mut note);
        self.shell.log.note(&note);
        Ok(None)
    }

    fn apply_patch(&self, patch: &BlobId) -> Result<()> {
        let path = self.slot.area(Area::Exchange).join("given.patch");
        fs::copy(self.host.assets.path(patch), &path)?;
        let command = format!(
            "git apply --allow-empty --whitespace=nowarn {}",
            quote(&path.to_string_lossy())
        );
        let step = Step {
            name: "patch",
            command: &command,
            environment: &self.environments.run,
            timeout: self.spec.workspace.timeouts.hook,
        };
        self.shell.require(&step, ErrorKind::Apply)
    }
}
