//! The part of a result that queries need, small enough to scan 100,000 of.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::{BatchId, CommitId, ExperimentId, ResultId, TaskId},
    result::{BriefResult, ErrorKind, Mark, Outcome, Position, RunResult, SandboxKind},
    treatment::{Extension, Treatment},
    words::clip,
};

use super::documents::DocumentRef;

/// Stored with postcard, which has no field names: a change here needs a new format version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub id: ResultId,
    pub batch: Option<BatchId>,
    pub experiment: ExperimentId,
    pub task: TaskId,
    pub arm: ArmName,
    pub commit: CommitId,
    pub position: Option<Position>,
    #[serde(with = "by_version")]
    pub fingerprint: Option<Fingerprint>,
    pub harness_version: Option<String>,
    pub run_at: SystemTime,
    /// As `submitted_at`, of the batch that gave it its present grade.
    pub graded_at: SystemTime,
    pub outcome: Outcome,
    pub marks: Vec<Mark>,
    pub flagged: bool,
    pub seconds: Option<f64>,
    pub spent_usd: Option<f64>,
    pub cost_estimated: bool,
    pub lines_changed: Option<u64>,
    pub(super) document: DocumentRef,
    /// When its batch was submitted, by the coordinator's clock. This decides what is newest.
    pub submitted_at: SystemTime,
    pub rerolls: u32,
    pub error: Option<ErrorKind>,
    pub is_regraded: bool,
    /// Only this row is left of it.
    pub is_deleted: bool,
    pub treatment: Option<BriefTreatment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BriefTreatment {
    pub files: u64,
    /// A line for each skill and server, behind `+` if it was used and `-` if not. One text costs one allocation.
    extensions: String,
}

impl BriefTreatment {
    fn of(treatment: &Treatment) -> Self {
        let kinds = [("skill", &treatment.skills), ("MCP server", &treatment.mcp_servers)];
        let line = |kind, it: &Extension| {
            format!(
                "{}{kind} {}\n",
                if it.used { '+' } else { '-' },
                clip(&it.name, 60).replace('\n', " ")
            )
        };
        let lines = kinds
            .into_iter()
            .flat_map(|(kind, all)| all.iter().take(100).map(move |it| line(kind, it)));
        Self { files: treatment.files.as_number(), extensions: lines.collect() }
    }

    /// Each one's kind and name, and whether it was used.
    pub fn extensions(&self) -> impl Iterator<Item = (&str, bool)> {
        self.extensions.lines().map(|line| (&line[1..], line.starts_with('+')))
    }
}

impl Row {
    pub(super) fn new(result: &RunResult, document: DocumentRef, submitted_at: SystemTime) -> Self {
        let mut fingerprint = result.fingerprint.clone();
        // A result of 0.1.0 says so only here.
        fingerprint
            .iter_mut()
            .for_each(|it| it.unsandboxed |= result.sandbox == Some(SandboxKind::None));
        Self {
            id: result.id.clone(),
            batch: result.batch_id.clone(),
            experiment: result.experiment_id.clone(),
            task: result.task_id.clone(),
            arm: result.into(),
            commit: result.variables.commit_hash.clone(),
            position: result.position,
            fingerprint,
            harness_version: result.harness_version.as_deref().map(|version| clip(version, 100)),
            run_at: result.run_at,
            graded_at: submitted_at,
            outcome: result.outcome,
            marks: result.measurements.iter().map(|measured| measured.result).collect(),
            flagged: !result.flags.is_empty(),
            seconds: result.duration_seconds,
            spent_usd: result.spent_usd.or(result.usage.cost_usd),
            cost_estimated: result.usage.cost_estimated,
            lines_changed: result.diff.map(|diff| diff.insertions.saturating_add(diff.deletions)),
            document,
            submitted_at,
            rerolls: result.rerolls,
            error: result.error.as_ref().map(|error| error.kind),
            is_regraded: !result.earlier_grades.is_empty(),
            is_deleted: false,
            treatment: result.treatment.as_ref().map(BriefTreatment::of),
        }
    }

    /// Whether it is an error that is not shown to be the provider's or the machine's.
    pub fn is_doubtful_error(&self) -> bool {
        self.outcome == Outcome::Error && !self.error.is_some_and(ErrorKind::is_outside_cause)
    }

    /// The `rerolls` of a result that takes this one's place.
    pub(super) fn rerolls_after(&self) -> u32 {
        let is_late =
            self.is_doubtful_error() && !self.error.is_some_and(ErrorKind::precedes_agent);
        self.rerolls + u32::from(is_late)
    }

    pub fn into_brief(self) -> BriefResult {
        let Self { id, run_at, experiment, task, arm, outcome, seconds, .. } = self;
        BriefResult { id, run_at, experiment, task, arm, outcome, seconds }
    }
}

/// A fingerprint with no more than its three digests has the bytes that it had in format 1.
mod by_version {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use thunderjar_common::{fingerprint::Fingerprint, ids::Digest, network::NetworkKind};

    #[derive(Serialize, Deserialize)]
    enum Stored {
        None,
        Plain([Digest; 3]),
        Full([Digest; 3], u32, Option<Digest>, bool, NetworkKind),
    }

    pub fn serialize<S: Serializer>(value: &Option<Fingerprint>, to: S) -> Result<S::Ok, S::Error> {
        let stored = match value.clone() {
            None => Stored::None,
            Some(Fingerprint {
                task,
                arm,
                grader,
                version: 1,
                access: None,
                unsandboxed: false,
                network: NetworkKind::Open,
            }) => Stored::Plain([task, arm, grader]),
            Some(Fingerprint { task, arm, grader, version, access, unsandboxed, network }) => {
                Stored::Full([task, arm, grader], version, access, unsandboxed, network)
            }
        };
        stored.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Fingerprint>, D::Error> {
        let ([task, arm, grader], version, access, unsandboxed, network) =
            match Stored::deserialize(from)? {
                Stored::None => return Ok(None),
                Stored::Plain(digests) => (digests, 1, None, false, NetworkKind::Open),
                Stored::Full(digests, version, access, unsandboxed, network) => {
                    (digests, version, access, unsandboxed, network)
                }
            };
        Ok(Some(Fingerprint { task, arm, grader, version, access, unsandboxed, network }))
    }
}
