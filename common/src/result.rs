//! What an attempt produces, and the published result that is built from it.

use std::{fmt, time::SystemTime};

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::{
    fingerprint::Fingerprint,
    ids::{
        BatchId, BlobId, CommitId, Digest, ExperimentId, HarnessId, ModelId, ProjectId, PromptId,
        ResultId, TaskId, UserName, WorkerName,
    },
    measurement::Definition,
    network::{HostRule, NetworkKind},
    treatment::Treatment,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Wire)]
#[serde(rename_all = "UPPERCASE")]
pub enum Outcome {
    Pass,
    Fail,
    Timeout,
    Error,
    Cancelled,
}

impl Outcome {
    /// Whether it is in the pass rate. Such an outcome is final: it is never run again.
    pub fn is_graded(self) -> bool {
        matches!(self, Self::Pass | Self::Fail | Self::Timeout)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "UPPERCASE")]
pub enum Mark {
    Pass,
    Fail,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
pub struct Measured {
    pub measurement: Definition,
    pub result: Mark,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// What the test runner reported, where one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestReport>,
}

impl Measured {
    pub fn skipped(measurement: Definition) -> Self {
        Self { measurement, result: Mark::Skipped, detail: None, tests: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct TestReport {
    pub passed: usize,
    pub failed: usize,
    /// May stop short of `failed`.
    pub failed_names: Vec<String>,
    /// Only in the runs from which `mine` learns them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_names: Vec<String>,
    /// Likewise, for the tests inside source files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_in_source: Vec<String>,
    /// Likewise, whether the runner ended badly in a way that its failed tests do not explain.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub broke_off: bool,
}

// Stored by its place in this list, so a new kind goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    /// The worker could not get the commit.
    Fetch,
    /// The repository or the plan needs something that this worker cannot or may not do.
    Unsupported,
    Setup,
    Apply,
    BeforeRun,
    HarnessMissing,
    /// It exited non-zero, changed nothing and showed no sign that a model answered.
    HarnessFailed,
    Authentication,
    /// A subscription or a credit balance is used up.
    QuotaSpent,
    RateLimit,
    ProviderOutage,
    ToolsDenied,
    RunnerMissing,
    WorkerLost,
    Suspended,
    /// The worker's own disk or processes failed.
    Worker,
    /// The agent was killed or stopped by something else, or its disk was full. It may have done that itself.
    Disturbed,
    /// The agent had its chance, but no grade could be trusted. `regrade` tries its patch again.
    NotGraded,
    /// The harness could not reach its model, since the run's network refused the host.
    HostRefused,
    /// An MCP server of the agent's set-up did not start, so the arm was not what it promised.
    McpServerFailed,
}

impl ErrorKind {
    /// Whether another attempt could end differently with nothing changed by the user.
    pub fn is_transient(self) -> bool {
        use ErrorKind::*;
        matches!(
            self,
            Fetch | RateLimit | ProviderOutage | WorkerLost | Suspended | Worker | Disturbed
        )
    }

    /// Whether it is the provider's or the machine's, and so says nothing of the arm.
    pub fn is_outside_cause(self) -> bool {
        self.is_transient() && self != Self::Disturbed
            || self.pauses_harness()
            || self == Self::Unsupported
    }

    /// Whether it strikes before the agent starts, and so cannot depend on how the agent did.
    pub fn precedes_agent(self) -> bool {
        matches!(self, Self::Setup | Self::Apply | Self::BeforeRun | Self::McpServerFailed)
    }

    /// Whether every further run of this harness on this worker would end the same way.
    pub fn pauses_harness(self) -> bool {
        matches!(self, Self::Authentication | Self::QuotaSpent)
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, Wire)]
#[error("{message}")]
pub struct RunError {
    pub kind: ErrorKind,
    pub message: String,
}

impl RunError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Wire)]
#[serde(rename_all = "kebab-case")]
pub enum FlagKind {
    ProtectedFileEdited,
    TestFileEdited,
    TestSettingsEdited,
    OtherModelAnswered,
    SecretMasked,
    PatchIncomplete,
    AfterRunFailed,
    GradedAfterRestart,
    GradedAgain,
    IgnoredFilesMattered,
    SetupNotRepeated,
    LimitReached,
    ToolDenied,
    InstructionsCutShort,
}

impl fmt::Display for FlagKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something that a reader should know before trusting a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
pub struct Flag {
    pub kind: FlagKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "lowercase")]
pub enum SandboxKind {
    Bubblewrap,
    Landlock,
    None,
}

impl fmt::Display for SandboxKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Timings {
    pub queue_seconds: Option<f64>,
    pub setup_seconds: Option<f64>,
    pub agent_seconds: Option<f64>,
    pub measure_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct DiffSize {
    pub files_changed: u64,
    pub insertions: u64,
    pub deletions: u64,
}

/// Unknown is `None`, never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// Without cached tokens.
    pub input_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    /// With reasoning.
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Whether the cost comes from a price table and not from the harness.
    pub cost_estimated: bool,
    pub turns: Option<u64>,
}

/// What the gateway counted for one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
pub struct ModelUsage {
    pub model: String,
    #[serde(flatten)]
    pub usage: Usage,
}

/// An empty artifact is not stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Wire)]
pub struct Artifacts {
    pub patch: Option<BlobId>,
    pub log: Option<BlobId>,
    pub transcript: Option<BlobId>,
}

impl Artifacts {
    pub fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        [&self.patch, &self.log, &self.transcript].into_iter().flatten()
    }
}

/// What a worker saw of one attempt.
#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    #[serde(with = "crate::timestamp")]
    pub started_at: SystemTime,
    pub worker: Option<WorkerName>,
    pub sandbox: Option<SandboxKind>,
    pub outcome: Outcome,
    pub error: Option<RunError>,
    /// May stop short of the task's list; the rest were not reached.
    pub measurements: Vec<Measured>,
    pub exit_code: Option<i32>,
    pub harness_version: Option<String>,
    pub answering_model: Option<String>,
    pub timings: Timings,
    pub diff: Option<DiffSize>,
    pub usage: Usage,
    pub flags: Vec<Flag>,
    pub artifacts: Artifacts,
    pub network: Option<NetworkKind>,
    /// The first of those that the run asked for in vain.
    #[serde(default)]
    pub refused_hosts: Vec<HostRule>,
    /// Whether the run had a real key or login, which the gateway could not hold for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub credential_visible: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage_by_model: Vec<ModelUsage>,
    pub treatment: Option<Treatment>,
}

impl Execution {
    /// An attempt that has got nowhere yet.
    pub fn begun(started_at: SystemTime) -> Self {
        Self {
            started_at,
            worker: None,
            sandbox: None,
            outcome: Outcome::Cancelled,
            error: None,
            measurements: Vec::new(),
            exit_code: None,
            harness_version: None,
            answering_model: None,
            timings: Timings::default(),
            diff: None,
            usage: Usage::default(),
            flags: Vec::new(),
            artifacts: Artifacts::default(),
            network: None,
            refused_hosts: Vec::new(),
            credential_visible: false,
            usage_by_model: Vec::new(),
            treatment: None,
        }
    }

    pub fn end_in_error(&mut self, error: RunError) {
        self.outcome = Outcome::Error;
        self.error = Some(error);
    }

    pub fn flag(&mut self, kind: FlagKind, detail: impl Into<String>) {
        let flag = Flag { kind, detail: detail.into() };
        if !self.flags.contains(&flag) {
            self.flags.push(flag);
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct RunVariables {
    pub commit_hash: CommitId,
    pub model: ModelId,
    pub harness: HarnessId,
    pub prompt: PromptId,
}

/// Where a run stood in its batch.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    /// The place of its task and trial in the order of dispatching, from 0.
    pub draw: u32,
    /// The place of its arm in the experiment, from 0.
    pub arm: u32,
    /// Whether the commit is part of the arm.
    pub commit_varies: bool,
}

/// A run's result, as it is stored, listed, exported and imported.
#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub experiment_id: ExperimentId,
    pub run_id: String,
    #[serde(with = "crate::timestamp")]
    pub run_at: SystemTime,
    /// The agent's time.
    pub duration_seconds: Option<f64>,
    pub task_id: TaskId,
    pub variables: RunVariables,
    pub measurements: Vec<Measured>,
    pub id: ResultId,
    pub project: ProjectId,
    pub batch_id: Option<BatchId>,
    pub submitted_by: Option<UserName>,
    pub trial: Option<u32>,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    pub worker: Option<WorkerName>,
    pub sandbox: Option<SandboxKind>,
    pub exit_code: Option<i32>,
    pub harness_version: Option<String>,
    pub answering_model: Option<String>,
    pub attempts: Option<u32>,
    pub fingerprint: Option<Fingerprint>,
    pub position: Option<Position>,
    #[serde(default)]
    pub timings: Timings,
    pub diff: Option<DiffSize>,
    #[serde(default)]
    pub usage: Usage,
    /// The cost of this attempt and of the run's earlier ones.
    pub spent_usd: Option<f64>,
    #[serde(default)]
    pub flags: Vec<Flag>,
    #[serde(default)]
    pub artifacts: Artifacts,
    /// What each `regrade` replaced, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_grades: Vec<EarlierGrade>,
    /// How often it was run again after an error that the agent's own failure could have caused.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rerolls: u32,
    pub network: Option<NetworkKind>,
    /// The first of those that the run asked for in vain.
    #[serde(default)]
    pub refused_hosts: Vec<HostRule>,
    /// Whether the run had a real key or login, which the gateway could not hold for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub credential_visible: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage_by_model: Vec<ModelUsage>,
    pub treatment: Option<Treatment>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct EarlierGrade {
    pub outcome: Outcome,
    pub measurements: Vec<Measured>,
    pub flags: Vec<Flag>,
    pub grader: Option<Digest>,
    #[serde(with = "crate::timestamp")]
    pub replaced_at: SystemTime,
    /// The run that graded the patch again. It has a log of its own.
    pub replaced_by: ResultId,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl RunResult {
    /// Whether its agent's work is complete, so that a regrade can give it a grade.
    pub fn can_be_regraded(&self) -> bool {
        self.outcome.is_graded()
            || self.error.as_ref().is_some_and(|it| it.kind == ErrorKind::NotGraded)
    }

    pub fn graded_at(&self) -> SystemTime {
        self.earlier_grades.last().map_or(self.run_at, |grade| grade.replaced_at)
    }

    /// Takes the grade of `regrading`, a run of this one's patch. An agent that ran out of time
    /// still did, so a `TIMEOUT` only moves to the new grader.
    pub fn take_grade(&mut self, regrading: &Self) {
        self.earlier_grades.push(EarlierGrade {
            outcome: self.outcome,
            measurements: self.measurements.clone(),
            flags: self.flags.clone(),
            grader: self.fingerprint.as_ref().map(|fingerprint| fingerprint.grader.clone()),
            replaced_at: regrading.run_at,
            replaced_by: regrading.id.clone(),
        });
        if let Some((ours, theirs)) = self.fingerprint.as_mut().zip(regrading.fingerprint.as_ref())
        {
            ours.grader = ours.grader_after(theirs);
        }
        let measurements = regrading.measurements.iter().cloned();
        if self.outcome == Outcome::Timeout {
            self.measurements =
                measurements.map(|measured| Measured::skipped(measured.measurement)).collect();
            return self.cut_to_fit();
        }
        (self.outcome, self.measurements) = (regrading.outcome, measurements.collect());
        self.error = None;
        self.flags.retain(|flag| {
            matches!(
                flag.kind,
                FlagKind::OtherModelAnswered
                    | FlagKind::LimitReached
                    | FlagKind::ToolDenied
                    | FlagKind::InstructionsCutShort
            )
        });
        self.flags.extend(regrading.flags.iter().cloned());
        self.cut_to_fit();
    }
}

/// What a table of many results shows of one.
#[derive(Clone, Debug, Wire)]
pub struct BriefResult {
    pub id: ResultId,
    pub run_at: SystemTime,
    pub experiment: ExperimentId,
    pub task: TaskId,
    pub arm: crate::comparison::ArmName,
    pub outcome: Outcome,
    pub seconds: Option<f64>,
}
