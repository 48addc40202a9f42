//! The part of a result that queries need, small enough to scan 100,000 of.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::{BatchId, CommitId, ExperimentId, ResultId, TaskId},
    result::{BriefResult, Mark, Outcome, Position, RunResult},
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
    pub graded_at: SystemTime,
    pub outcome: Outcome,
    pub marks: Vec<Mark>,
    pub flagged: bool,
    pub seconds: Option<f64>,
    pub spent_usd: Option<f64>,
    pub cost_estimated: bool,
    pub lines_changed: Option<u64>,
    pub(super) document: DocumentRef,
}

impl Row {
    pub(super) fn new(result: &RunResult, document: DocumentRef) -> Self {
        Self {
            id: result.id.clone(),
            batch: result.batch_id.clone(),
            experiment: result.experiment_id.clone(),
            task: result.task_id.clone(),
            arm: result.into(),
            commit: result.variables.commit_hash.clone(),
            position: result.position,
            fingerprint: result.fingerprint.clone(),
            harness_version: result.harness_version.as_deref().map(|version| clip(version, 100)),
            run_at: result.run_at,
            graded_at: result.graded_at(),
            outcome: result.outcome,
            marks: result.measurements.iter().map(|measured| measured.result).collect(),
            flagged: !result.flags.is_empty(),
            seconds: result.duration_seconds,
            spent_usd: result.spent_usd.or(result.usage.cost_usd),
            cost_estimated: result.usage.cost_estimated,
            lines_changed: result.diff.map(|diff| diff.insertions.saturating_add(diff.deletions)),
            document,
        }
    }

    pub fn into_brief(self) -> BriefResult {
        let Self { id, run_at, experiment, task, arm, outcome, seconds, .. } = self;
        BriefResult { id, run_at, experiment, task, arm, outcome, seconds }
    }
}

/// A fingerprint of version 1 has the bytes that it had in format 1, which stored no version.
mod by_version {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use thunderjar_common::{fingerprint::Fingerprint, ids::Digest};

    #[derive(Serialize, Deserialize)]
    enum Stored {
        None,
        Version1([Digest; 3]),
        Later([Digest; 3], u32),
    }

    pub fn serialize<S: Serializer>(value: &Option<Fingerprint>, to: S) -> Result<S::Ok, S::Error> {
        let stored = match value.clone() {
            None => Stored::None,
            Some(Fingerprint { task, arm, grader, version: 1 }) => {
                Stored::Version1([task, arm, grader])
            }
            Some(Fingerprint { task, arm, grader, version }) => {
                Stored::Later([task, arm, grader], version)
            }
        };
        stored.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Fingerprint>, D::Error> {
        let ([task, arm, grader], version) = match Stored::deserialize(from)? {
            Stored::None => return Ok(None),
            Stored::Version1(digests) => (digests, 1),
            Stored::Later(digests, version) => (digests, version),
        };
        Ok(Some(Fingerprint { task, arm, grader, version }))
    }
}
