//! Decides from how a harness ended whether the agent had a fair chance.

use anyhow::Result;
use thunderjar_agents::{Credentials, OutputSummary, Preset, ProviderError, serves_models};
use thunderjar_common::{
    network::HostRule,
    process::Ending,
    result::{ErrorKind, Outcome, RunError, Usage},
    shell::Failures,
};

use crate::{
    network::ModelCalls,
    steps::{Disturbance, StepOutput, Stopped},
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
    pub calls: ModelCalls,
    pub refused: Vec<HostRule>,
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
    /// The refused hosts that could have been its model's. Empty once a model was reached.
    suspects: Vec<HostRule>,
}

impl HarnessEnd {
    pub fn of_custom(run: HarnessRun, usage: &Usage) -> Self {
        let HarnessRun { output: ran, failures, has_own_deadline, calls, refused } = run;
        let model_answered = calls.has_answer
            || usage.output_tokens > Some(0)
            || usage.turns > Some(0)
            || usage.cost_usd > Some(0.0);
        let suspects = suspects(refused, &[], model_answered || calls.last_error.is_some());
        let failed = |kind, message| {
            RunError::new(kind, format!("the harness's last call to its model failed\n{message}"))
        };
        // One that exits 0 with changes may have done without that call.
        let ended_well = ran.with_code(failures.hidden_code).ending == Ending::Exited(0);
        let (interruption, obstacle) = match calls.last_error {
            Some(ProviderError { kind: Some(kind), message }) if ended_well => {
                (None, Some(failed(kind, message)))
            }
            Some(ProviderError { kind: Some(kind), message }) => {
                (Some(failed(kind, message)), None)
            }
            Some(ProviderError { message, .. }) if !model_answered => {
                (None, Some(failed(ErrorKind::HarnessFailed, message)))
            }
            _ => (None, None),
        };
        Self {
            // One that reaches a limit has at least been at work.
            model_answered: model_answered || ran.was_limited,
            ran,
            failures,
            has_own_deadline,
            is_complete: false,
            interruption,
            obstacle,
            suspects,
        }
    }

    pub fn of_preset(
        run: HarnessRun,
        summary: OutputSummary,
        preset: &Preset,
        credentials: &Credentials,
    ) -> Self {
        let HarnessRun { output: ran, failures, has_own_deadline, calls, refused } = run;
        let explain = |kind, said: &str| {
            let error = format!("{}\n{said}", headline(kind, preset, credentials));
            RunError::new(kind, error.trim_end())
        };
        let model_answered = summary.model_answered || calls.has_answer;
        let suspects =
            suspects(refused, preset.optional_hosts, model_answered || calls.last_error.is_some());
        // What the provider said outranks what the CLI makes of it.
        let has_failed =
            summary.failure.is_some() || ran.ending != Ending::Exited(0) && !summary.is_complete;
        let at_first_hand = calls.last_error.filter(|error| has_failed && error.kind.is_some());
        let (interruption, unexplained) = match at_first_hand.or(summary.failure) {
            Some(ProviderError { kind: Some(kind), message }) => {
                (Some(explain(kind, &message)), None)
            }
            Some(ProviderError { message, .. }) if !model_answered => {
                (None, Some(explain(ErrorKind::HarnessFailed, &message)))
            }
            _ => (None, None),
        };
        let denial = summary.was_denied.then(|| explain(ErrorKind::ToolsDenied, ""));
        Self {
            ran,
            failures,
            has_own_deadline,
            model_answered,
            is_complete: summary.is_complete,
            interruption,
            obstacle: unexplained.or(denial),
            suspects,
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
        let killed = Disturbance::of_signal(ran.ending)
            .filter(|_| !self.has_own_deadline && !ran.was_limited);
        if let Some(cause) = killed.or(ran.disturbance.filter(|it| *it == Disturbance::Frozen))
            && !self.is_complete
        {
            return Err(disturbed(cause));
        }
        let obstacle = self.obstacle.as_ref().filter(|_| !changed_files);
        let error = self.interruption.as_ref().or(obstacle);
        let has_given_up =
            !ended_well && ran.ending != Ending::TimedOut && !changed_files && !self.model_answered;
        let lacked_model =
            self.suspects.iter().any(serves_models) && !(ended_well && changed_files);
        if !self.suspects.is_empty() && (lacked_model || has_given_up || error.is_some()) {
            let line = HostRule::line_for(&self.suspects);
            let message = format!(
                "the network refused the harness, and no model answered it; if its model is there, give the harness {line}"
            );
            return Err(RunError::new(ErrorKind::HostRefused, ran.explain(message)).into());
        }
        if let Some(error) = error {
            return Err(error.clone().into());
        }
        if !has_given_up {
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
                "check its command, that `passEnv` names its credentials, that `sandbox.read` lists the files that it needs, and `network.allow` the hosts and local ports",
            ),
        };
        Err(RunError::new(
            kind,
            ran.explain(format_args!("the harness {ran} and changed nothing; {next_step}")),
        )
        .into())
    }
}

/// Those of known providers if there are any, and otherwise all but the `optional` ones.
fn suspects(
    mut refused: Vec<HostRule>,
    optional: &[&str],
    reached_provider: bool,
) -> Vec<HostRule> {
    let has_provider = refused.iter().any(serves_models);
    refused.retain(|host| {
        !reached_provider && !optional.contains(&host.host()) && serves_models(host) == has_provider
    });
    refused.truncate(5);
    refused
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
