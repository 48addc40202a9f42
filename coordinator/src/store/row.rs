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
