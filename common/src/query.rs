//! Questions about stored results, and the answers that are never printed as JSON.

use std::{collections::BTreeMap, time::SystemTime};

use thunderjar_proto::Wire;

use crate::{
    comparison::{ArmName, Comparison},
    fingerprint::Fingerprint,
    ids::{
        BatchId, CommitId, ExperimentId, HarnessId, ModelId, ProjectId, PromptId, ResultId, TaskId,
    },
    result::{BriefResult, Outcome},
};

/// A result is selected if it matches every part that is set.
#[derive(Clone, Default, Wire)]
pub struct Selection {
    pub project: Option<ProjectId>,
    pub experiment: Option<ExperimentId>,
    pub task: Option<TaskId>,
    pub batches: Vec<BatchId>,
}

impl Selection {
    pub fn of_experiment(id: ExperimentId) -> Self {
        Self { experiment: Some(id), ..Self::default() }
    }

    pub fn of_batch(id: BatchId) -> Self {
        Self { batches: vec![id], ..Self::default() }
    }

    /// Whether it takes all of a project's results.
    pub fn is_everything(&self) -> bool {
        self.experiment.is_none() && self.task.is_none() && self.batches.is_empty()
    }
}

/// The stored results of one task and arm that share a fingerprint and a version of the harness.
#[derive(Clone, Debug, Wire)]
pub struct StoredCell {
    pub task: TaskId,
    pub arm: ArmName,
    pub fingerprint: Option<Fingerprint>,
    /// Whether these are the ones that a comparison pools today.
    pub current: bool,
    pub graded: u32,
    pub passed: u32,
    pub mean_cost_usd: Option<f64>,
    pub mean_seconds: Option<f64>,
    pub harness_version: Option<String>,
    /// When the newest of them was submitted.
    pub newest_at: SystemTime,
}

#[derive(Clone, Debug, Wire)]
pub struct StoredExperiment {
    pub project: ProjectId,
    pub id: ExperimentId,
}

/// A comparison, and what a reader needs to look behind it.
#[derive(Clone, Debug, Wire)]
pub struct ComparisonDetail {
    pub comparison: Comparison,

    pub runs: BTreeMap<TaskId, TaskRuns>,
    /// The newest batches, oldest first.
    pub trend: Vec<TrendBatch>,
}

#[derive(Clone, Debug, Wire)]
pub struct TaskRuns {
    /// One for each arm of the comparison.
    pub cells: Vec<CellRuns>,
}

#[derive(Clone, Debug, Wire)]
pub struct CellRuns {
    /// The newest of the pooled runs, oldest first.
    pub runs: Vec<RunOutcome>,
}

#[derive(Clone, Debug, Wire)]
pub struct RunOutcome {
    pub id: ResultId,
    pub outcome: Outcome,
}

impl ComparisonDetail {
    pub fn all_runs(&self) -> impl Iterator<Item = &RunOutcome> {
        self.runs.values().flat_map(|task| &task.cells).flat_map(|cell| &cell.runs)
    }
}

#[derive(Clone, Debug, Wire)]
pub struct TrendBatch {
    pub id: BatchId,
    pub began: SystemTime,
    /// By the index of its arm. An arm of which the batch graded no run has none.
    pub points: BTreeMap<usize, TrendPoint>,
}

#[derive(Clone, Copy, Debug, Wire)]
pub struct TrendPoint {
    pub pass_rate: f64,
    pub interval: [f64; 2],
    /// Whether the tasks, the arm or the grader differ from those of the arm's previous point.
    pub changed: bool,
}

/// A run is found if it matches every part that is set.
#[derive(Clone, Debug, Default, Wire)]
pub struct RunSearch {
    pub model: Option<ModelId>,
    pub harness: Option<HarnessId>,
    pub prompt: Option<PromptId>,
    pub commit: Option<CommitId>,
    pub outcome: Option<Outcome>,
    /// A part of the run's id, its task or its arm, in either case.
    pub text: Option<String>,
    pub skip: usize,
    pub limit: usize,
}

#[derive(Clone, Debug, Wire)]
pub struct RunPage {
    /// On all pages together.
    pub total: usize,
    pub runs: Vec<FoundRun>,
}

#[derive(Clone, Debug, Wire)]
pub struct FoundRun {
    pub brief: BriefResult,
    pub spent_usd: Option<f64>,
    pub cost_estimated: bool,
    pub lines_changed: Option<u64>,
    pub flagged: bool,
    /// Whether a newer run of its task and arm has another fingerprint, so that it is not pooled.
    pub outdated: bool,
}

/// Of a patch, a log or a transcript.
pub struct ArtifactPart {
    pub bytes: Vec<u8>,
    /// Where it starts.
    pub offset: u64,
    /// Of the whole artifact.
    pub size: u64,
}
