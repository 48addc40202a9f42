//! Decides from how a harness ended whether the agent had a fair chance.

use anyhow::Result;
use thunderjar_agents::{Cause, Credentials, OutputSummary, ProviderError, serves_models};
use thunderjar_common::{
    network::HostRule,
    process::Ending,
    result::{ErrorKind, Outcome, RunError, Usage},
    shell::Failures,
};

use crate::{
    network::{CallFailure, ModelCalls},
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
    /// Whether its CLI exited with an error, and did not say why.
    broke_down: bool,
    /// Stands whatever the agent had done by then.
    interruption: Option<RunError>,
    /// Stands only if nothing changed.
    obstacle: Option<RunError>,
    /// The refused hosts that could have been its model's. Empty once a model was reached.
    suspects: Vec<HostRule>,
}

impl HarnessEnd {
    /// `cli` is set for a harness with a preset, and `reported` is the error in its usage file.
    pub fn new(
        run: HarnessRun,
        usage: &Usage,
        reported: Option<ProviderError>,
        cli: Option<(OutputSummary, &Credentials)>,
    ) -> Self {
        let HarnessRun { output: ran, failures, has_own_deadline, calls, refused } = run;
        let (summary, credentials) = cli.unzip();
        let summary = summary.unwrap_or_default();
        let has_spent =
            usage.output_tokens > Some(0) || usage.turns > Some(0) || usage.cost_usd > Some(0.0);
        // One of the user's own that reaches a limit has at least been at work.
        let has_worked = credentials.is_none() && (has_spent || ran.was_limited);
        let model_answered = summary.model_answered || calls.has_answer || has_worked;
        let optional = credentials.map_or(&[][..], |it| it.preset.optional_hosts);
        let suspects = suspects(refused, optional, model_answered || calls.last_failure.is_some());

        let exited_well = ran.with_code(failures.hidden_code).ending == Ending::Exited(0);
        let has_finished =
            ran.was_limited || summary.failure.is_none() && (exited_well || summary.is_complete);
        let (at_first_hand, empty) = match calls.last_failure {
            Some(CallFailure::Abandoned(_)) if has_finished => (None, None),
            Some(CallFailure::Failed(error) | CallFailure::Abandoned(error)) => (Some(error), None),
            Some(CallFailure::Empty(error)) if summary.failure.is_some() => (Some(error), None),
            Some(CallFailure::Empty(error)) => (None, Some(error)),
            None => (None, None),
        };
        let explain = |error: ProviderError| {
            // Before any answer, not even a full context is the agent's doing.
            let kind = error.kind().or((!model_answered).then_some(ErrorKind::HarnessFailed))?;
            let message = format!("{}\n{}", headline(kind, credentials), error.message);
            Some(RunError::new(kind, message.trim_end()))
        };
        // What the provider said outranks what the CLI makes of it, unless only the CLI knows the cause.
        let errors = [reported, at_first_hand, summary.failure].into_iter().flatten();
        let error = errors.min_by_key(|error| error.cause == Cause::Unknown);
        let failed_server = summary.extensions.failed_servers.first_key_value().map(|(name, why)| {
            let next_step = "list its files under `sandbox.read`, its host in `network.allow` and its variables in `passEnv`, or have `setup` install it";
            RunError::new(ErrorKind::McpServerFailed, format!("the MCP server {name} did not start; {next_step}\n{why}"))
        });
        let denial = summary.was_denied.then(|| ProviderError::of_kind(ErrorKind::ToolsDenied, ""));
        let is_stuck = credentials.is_some() && ran.ending == Ending::TimedOut && !model_answered;
        let stuck = is_stuck.then(|| {
            let message = "the CLI used up the agent's time before any model answered; read its log, or raise `timeouts.agent`";
            RunError::new(ErrorKind::HarnessFailed, message)
        });
        Self {
            broke_down: summary.broke_down
                && error.is_none()
                && !has_own_deadline
                && !ran.was_limited,
            interruption: failed_server.or(error.and_then(explain)),
            obstacle: denial.or(empty).and_then(explain).or(stuck),
            ran,
            failures,
            has_own_deadline,
            model_answered,
            is_complete: summary.is_complete,
            suspects,
        }
    }

    pub fn timed_out(&self) -> bool {
        self.ran.ending == Ending::TimedOut && !self.is_complete
    }

    /// An agent can pass in spite of a full disk or a crash of its CLI, but it cannot fail because of one.
    pub fn unless_disturbed(&self, outcome: Outcome) -> Result<Outcome> {
        match self.ran.disturbance {
            Some(cause @ Disturbance::FullDisk) if outcome != Outcome::Pass => {
                Err(disturbed(cause))
            }
            _ if self.broke_down && outcome != Outcome::Pass => {
                let message = self.ran.explain(format_args!(
                    "the harness {} before it had finished; read its log",
                    self.ran
                ));
                Err(RunError::new(ErrorKind::HarnessFailed, message).into())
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
        let lacked_server = error.is_some_and(|it| it.kind == ErrorKind::McpServerFailed);
        if !self.suspects.is_empty()
            && !lacked_server
            && (lacked_model || has_given_up || error.is_some())
        {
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
fn headline(kind: ErrorKind, credentials: Option<&Credentials>) -> String {
    let id = credentials.map_or("the harness", |it| it.preset.id);
    match (kind, credentials) {
        (ErrorKind::Authentication, _) => {
            let remedy = credentials.map_or("check its key".to_owned(), Credentials::remedy);
            format!("{id} could not authenticate; {remedy}")
        }
        (ErrorKind::QuotaSpent, _) => format!(
            "{id} has used up its subscription or credit; wait for the limit to reset, or add credit"
        ),
        (ErrorKind::RateLimit, _) => {
            format!("{id} was rate limited; use fewer slots, or set `maxConcurrent` on the harness")
        }
        (ErrorKind::ProviderOutage, _) => format!(
            "{id} got no answer from its provider; check the network and the provider's status"
        ),
        (ErrorKind::ToolsDenied, Some(Credentials { preset, .. })) => format!(
            "{id} was denied its tools and changed nothing; give its command `{}`",
            preset.permission_flags()
        ),
        _ => format!(
            "{id} ended on an error that is not known to be the agent's own; read its log, and check the model's name"
        ),
    }
}
