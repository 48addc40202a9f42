//! A frozen task.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use super::Limits;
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
    /// Ignored files that count as the agent's work.
    #[serde(default)]
    pub keep: Vec<PathGlob>,
    /// The manifests whose test settings the solution changes, in its version.
    #[serde(default)]
    pub solution_manifests: Vec<Asset>,
    /// What the solution changes that is named like a test, and is none.
    #[serde(default)]
    pub solution_sources: Vec<RepoPath>,
    /// The solution's patch. It shows whether a failure is the machine's or the task's.
    #[serde(default)]
    pub solution: Option<BlobId>,
    #[serde(default)]
    pub limits: Limits,
    /// Rust source files, each with the text of the tests that take the place of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inline_tests: Vec<Asset>,
}

impl Task {
    pub fn has_hidden_check(&self) -> bool {
        self.measurements.iter().any(|measurement| measurement.check.is_hidden())
    }

    /// The same task on another base, which its solution is not for.
    pub fn on_commit(&self, commit: &CommitId) -> Self {
        let solution = self.solution.clone().filter(|_| *commit == self.commit);
        Self { commit: commit.clone(), solution, ..self.clone() }
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let hidden = self.measurements.iter().flat_map(|m| m.check.hidden_files());
        let files = hidden
            .chain(&self.solution_tests)
            .chain(&self.solution_manifests)
            .chain(&self.inline_tests);
        files.map(|asset| &asset.blob).chain(&self.solution)
    }
}
