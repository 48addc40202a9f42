//! A frozen task.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::{
    ids::{BlobId, CommitId, TaskId},
    measurement::Measurement,
    paths::{PathGlob, RepoPath},
};

/// A file from the user's checkout, and where it goes in a worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
pub struct Asset {
    pub path: RepoPath,
    pub blob: BlobId,
    pub executable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub text: String,
    pub commit: CommitId,
    pub timeout: Duration,
    pub measurements: Vec<Measurement>,
    pub protect: Vec<PathGlob>,
    /// Whether hidden checks get the base's tests and runner settings.
    pub restore_tests: bool,
    /// The tests and runner settings that the solution changes, in its version.
    pub solution_tests: Vec<Asset>,
    /// Those that it deletes.
    pub solution_deletes: Vec<RepoPath>,
    /// Indexes the plan's environments. In a run's spec, which has only one, it is 0.
    pub environment: usize,
}

impl Task {
    pub(super) fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let hidden = self.measurements.iter().flat_map(|m| m.check.hidden_files());
        hidden.chain(&self.solution_tests).map(|asset| &asset.blob)
    }
}
