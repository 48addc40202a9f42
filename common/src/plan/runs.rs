//! A plan, and the runs that it expands to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{AgentStep, Arm, Source, Task, Workspace};
use crate::{
    ids::{
        BatchId, BlobId, CommitId, ExperimentId, Label, ProjectId, ResultId, RunIndex, UserName,
    },
    limits::{MEASUREMENTS_PER_TASK, RUNS_PER_BATCH},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub project: ProjectId,
    pub experiment: ExperimentId,
    pub submitted_by: UserName,
    pub source: Source,
    pub workspace: Workspace,
    pub tasks: Vec<Task>,
    pub arms: Vec<Arm>,
    pub trials: u32,
    /// Fixes the order of the tasks in each round.
    pub seed: u64,
    pub short_circuit: bool,
    pub requires: Vec<Label>,
    /// How many leading trials to leave out, by task and then arm. Empty without `--missing`.
    pub stored_trials: Vec<Vec<u32>>,
    pub budget_usd: Option<f64>,
    /// The margin of equivalence, if dealing stops once every verdict is in.
    pub settle_within: Option<f64>,
    /// For a batch without agents: its only runs, and what each of them grades.
    pub given: Option<BTreeMap<RunIndex, Given>>,
    /// A base check. No run is dealt unless every run of that batch ends in `FAIL`.
    pub awaits: Option<BatchId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Given {
    /// Without one, the baseline is graded untouched.
    pub patch: Option<GivenPatch>,
    /// The stored result that takes this run's grade.
    pub regrades: Option<ResultId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GivenPatch {
    pub blob: BlobId,
    /// Whether `setup` runs again before grading, for a dependency that the patch adds.
    pub needs_setup: bool,
}

/// A run's coordinates. `task` and `arm` index the plan's lists; `round` counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub round: u32,
    pub task: usize,
    pub arm: usize,
}

/// Everything that a worker needs for one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSpec {
    pub project: ProjectId,
    pub source: Source,
    pub workspace: Workspace,
    /// With the arm's commit in it, where the arm has one.
    pub task: Task,
    pub arm: Arm,
    pub trial: u32,
    pub short_circuit: bool,
}

impl Plan {
    /// Checks what the rest of the code relies on, since a plan can come from any client.
    pub fn check(&self) -> Result<()> {
        let runs =
            (self.tasks.len() as u64 * self.arms.len() as u64).saturating_mul(self.trials.into());
        ensure!(runs > 0, "the plan has no runs: it needs a task, an arm and a trial");
        ensure!(
            runs <= RUNS_PER_BATCH,
            "the batch has {runs} runs and the limit is {RUNS_PER_BATCH}: use fewer trials, tasks or arms"
        );
        let last_given = self.given.as_ref().and_then(|given| given.keys().next_back());
        ensure!(
            last_given.is_none_or(|last| u64::from(last.0) < runs),
            "a given run lies outside the plan"
        );
        for task in &self.tasks {
            ensure!(
                task.measurements.len() <= MEASUREMENTS_PER_TASK,
                "task {} has more than {MEASUREMENTS_PER_TASK} measurements: join some into one command",
                task.id
            );
        }
        Ok(())
    }

    /// How many runs the plan expands to.
    pub fn size(&self) -> u32 {
        if let Some(given) = &self.given {
            return given.len() as u32;
        }

        let stored: u32 = self.stored_trials.iter().flatten().map(|&n| n.min(self.trials)).sum();
        ((self.tasks.len() * self.arms.len()) as u32 * self.trials).saturating_sub(stored)
    }

    pub fn run_index(&self, run: Run) -> RunIndex {
        RunIndex(
            ((run.round as usize * self.tasks.len() + run.task) * self.arms.len() + run.arm) as u32,
        )
    }

    pub fn run_at(&self, RunIndex(index): RunIndex) -> Run {
        let (pair, arm) = (index as usize / self.arms.len(), index as usize % self.arms.len());
        Run { round: (pair / self.tasks.len()) as u32, task: pair % self.tasks.len(), arm }
    }

    /// How many leading trials of this task and arm are left out.
    pub fn stored(&self, task: usize, arm: usize) -> u32 {
        self.stored_trials.get(task).and_then(|arms| arms.get(arm)).copied().unwrap_or(0)
    }

    pub fn includes(&self, run: Run) -> bool {
        (self.stored(run.task, run.arm)..self.trials).contains(&run.round)
            && (self.given.is_none() || self.given_for(run).is_some())
    }

    pub fn given_for(&self, run: Run) -> Option<&Given> {
        self.given.as_ref()?.get(&self.run_index(run))
    }

    pub fn commit_of(&self, task: usize, arm: usize) -> &CommitId {
        self.arms[arm].commit.as_ref().unwrap_or(&self.tasks[task].commit)
    }

    /// Every base commit that a run starts from.
    pub fn commits(&self) -> BTreeSet<&CommitId> {
        let of_arms = self.arms.iter().filter_map(|arm| arm.commit.as_ref());
        self.tasks.iter().map(|task| &task.commit).chain(of_arms).collect()
    }

    pub fn spec(&self, run: Run) -> RunSpec {
        let commit = self.commit_of(run.task, run.arm).clone();
        let mut arm = self.arms[run.arm].clone();
        if let Some(patch) = self.given_for(run).and_then(|given| given.patch.clone()) {
            arm.agent = AgentStep::Patch(patch);
        }
        RunSpec {
            project: self.project.clone(),
            source: self.source.for_base(&commit),
            workspace: self.workspace.clone(),
            task: Task { commit, ..self.tasks[run.task].clone() },
            arm,
            trial: run.round + 1,
            short_circuit: self.short_circuit,
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let tasks = self.tasks.iter().flat_map(Task::blobs);
        let patches =
            self.given.iter().flatten().filter_map(|(_, given)| Some(&given.patch.as_ref()?.blob));
        tasks.chain(self.arms.iter().flat_map(Arm::blobs)).chain(patches).chain(&self.source.bundle)
    }
}

impl RunSpec {
    pub fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        self.task.blobs().chain(self.arm.blobs()).chain(&self.source.bundle)
    }
}
