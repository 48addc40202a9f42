//! Decides from how a harness ended whether the agent had a fair chance.

use crate::steps::Disturbance;
use anyhow::Result;
use thunderjar_agents::{Credentials, OutputSummary, Preset, ProviderError};
use thunderjar_common::{
    process::Ending,
    result::{ErrorKind, Outcome, RunError, Usage},
    shell::Failures,
};

use crate::{
    steps::{StepOutput, Stopped},
    workspace::Patch,
};

const NOT_EXECUTABLE: u8 = 126;
const COMMAND_NOT_FOUND: u8 = 127;

/// How the harness's command ran.
pub struct HarnessRun {
    pub output: StepOutput,
    pub failures: Failures,
    /// Whether its command has a `timeout`, which may be what killed it.
    pub has_own_deadline: bool,
}

pub struct HarnessEnd {
    ran: StepOutput,
    failures: Failures,
    has_own_deadline: bool,
    model_answered: bool,
    /// Whether it had printed its final result, and had only failed to exit.
    is_complete: bool,
    /// Stands whatever the agent had done by then.
    interruption: Option<RunError>,
    /// Stands only if nothing changed.
    obstacle: Option<RunError>,
}

impl HarnessEnd {
    pub fn of_custom(
        HarnessRun { output: ran, failures, has_own_deadline }: HarnessRun,
        usage: &Usage,
    ) -> Self {
        let model_answered =
            usage.output_tokens > Some(0) || usage.turns > Some(0) || usage.cost_usd > Some(0.0);
        Self {
            ran,
            failures,
            has_own_deadline,
            model_answered,
            is_complete: false,
            interruption: None,
            obstacle: None,
        }
    }

    pub fn of_preset(
        HarnessRun { output: ran, failures, has_own_deadline }: HarnessRun,
        summary: OutputSummary,
        preset: &Preset,
        credentials: &Credentials,
    ) -> Self {
        let explain = |kind, said: &str| {
            let error = format!("{}\n{said}", headline(kind, preset, credentials));
            RunError::new(kind, error.trim_end())
        };
        let (interruption, unexplained) = match summary.failure {
            Some(ProviderError { kind: Some(kind), message }) => {
                (Some(explain(kind, &message)), None)
            }
            Some(ProviderError { message, .. }) if !summary.model_answered => {
                (None, Some(explain(ErrorKind::HarnessFailed, &message)))
            }
            _ => (None, None),
        };
        let denial = summary.was_denied.then(|| explain(ErrorKind::ToolsDenied, ""));
        Self {
            ran,
            failures,
            has_own_deadline,
            model_answered: summary.model_answered,
            is_complete: summary.is_complete,
            interruption,
            obstacle: unexplained.or(denial),
        }
    }

    pub fn timed_out(&self) -> bool {
        self.ran.ending == Ending::TimedOut && !self.is_complete
    }

    /// An agent can pass in spite of a full disk, but it cannot fail because of one.
    pub fn unless_disturbed(&self, outcome: Outcome) -> Result<Outcome> {
        match self.ran.disturbance {
            Some(cause @ Disturbance::FullDisk) if outcome != Outcome::Pass => {
                Err(disturbed(cause))
            }
            _ => Ok(outcome),
        }
    }

    /// Fails if the agent had no fair chance. Otherwise it is graded, whatever its exit code.
    pub fn check_fair(&self, patch: &Patch) -> Result<()> {
        let is_empty = patch.size.insertions == 0;
        let logs = patch.changes.keys().filter(|path| self.failures.is_log(path, is_empty)).count();
        let changed_files = patch.size.files_changed > logs as u64;
        let ran = &self.ran.with_code(self.failures.hidden_code);
        let ended_well = matches!(ran.ending, Ending::Exited(0) | Ending::Dismissed);
        match ran.ending {
            Ending::Stopped => return Err(Stopped.into()),
            _ if ended_well => {}
            _ => ran.unless_suspended()?,
        }
        let killed = Disturbance::of_signal(ran.ending).filter(|_| !self.has_own_deadline);
        if let Some(cause) = killed.or(ran.disturbance.filter(|it| *it == Disturbance::Frozen))
            && !self.is_complete
        {
            return Err(disturbed(cause));
        }
        let obstacle = self.obstacle.as_ref().filter(|_| !changed_files);
        if let Some(error) = self.interruption.as_ref().or(obstacle) {
            return Err(error.clone().into());
        }
        if ended_well || ran.ending == Ending::TimedOut || changed_files || self.model_answered {
            return Ok(());
        }
        let (kind, next_step) = match ran.ending {
            Ending::Exited(COMMAND_NOT_FOUND) => (
                ErrorKind::HarnessMissing,
                "put its program on PATH or check its absolute path; a relative one leads into the base commit",
            ),
            Ending::Exited(NOT_EXECUTABLE) => {
                (ErrorKind::HarnessFailed, "make its program executable")
            }
            _ => (
                ErrorKind::HarnessFailed,
                "check its command, that `passEnv` names its credentials, and that `sandbox.read` lists the files that it needs",
            ),
        };
        Err(RunError::new(
            kind,
            ran.explain(format_args!("the harness {ran} and changed nothing; {next_step}")),
        )
        .into())
    }
}

fn disturbed(cause: Disturbance) -> anyhow::Error {
    let next_step = "see that the machine has memory and disk for all its slots";
    RunError::new(
        ErrorKind::Disturbed,
        format!("the agent had no fair chance, since {cause}; {next_step}"),
    )
    .into()
}

/// The cause and the remedy on one line, which is all that a paused harness shows.
fn headline(kind: ErrorKind, preset: &Preset, credentials: &Credentials) -> String {
    let id = preset.id;
    match kind {
        ErrorKind::Authentication => {
            format!("{id} could not authenticate; {}", credentials.remedy())
        }
        ErrorKind::QuotaSpent => format!(
            "{id} has used up its subscription or credit; wait for the limit to reset, or add credit"
        ),
        ErrorKind::RateLimit => {
            format!("{id} was rate limited; use fewer slots, or set `maxConcurrent` on the harness")
        }
        ErrorKind::ProviderOutage => format!(
            "{id} got no answer from its provider; check the network and the provider's status"
        ),
        ErrorKind::ToolsDenied => format!(
            "{id} was denied its tools and changed nothing; give its command `{}`",
            preset.permission_flags()
        ),
        _ => {
            format!("{id} failed before any model answered; check the model's name and the command")
        }
    }
}
