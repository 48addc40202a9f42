//! A plan, and the runs that it expands to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use super::{AgentStep, Arm, Environment, Task};
use crate::{
    comparison::ArmName,
    ids::{
        BatchId, BlobId, CommitId, ExperimentId, Label, ProjectId, ResultId, RunIndex, UserName,
    },
    limits::{MEASUREMENTS_PER_TASK, RUNS_PER_BATCH, TASK_TEXT_BYTES},
    quantities::{check_deadline, check_dollars},
};

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub project: ProjectId,
    pub experiment: ExperimentId,
    pub submitted_by: UserName,
    pub environments: Vec<Environment>,
    pub tasks: Vec<Task>,
    pub arms: Vec<Arm>,
    pub trials: u32,
    /// Fixes the order of the tasks in each round.
    pub seed: u64,
    pub short_circuit: bool,
    pub requires: Vec<Label>,
    /// How many leading trials to leave out: one number for each arm of the first task, then those of
    /// the next. Empty without `--missing`.
    pub stored_trials: Vec<u32>,
    pub budget_usd: Option<f64>,
    /// The margin of equivalence, if dispatching stops once every verdict is in.
    pub settle_within: Option<f64>,
    /// For a batch without agents: its only runs, and what each of them grades.
    pub fixed_runs: BTreeMap<RunIndex, FixedRun>,
    /// A base check. No run is dispatched unless each base in that batch fails and each patch passes.
    pub awaits: Option<BatchId>,
    /// Whether a failure is taken as it comes, as validation must to see that a task is flaky.
    #[serde(default)]
    pub grades_once: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Wire)]
pub struct FixedRun {
    /// Without one, the baseline is graded untouched.
    pub patch: Option<GivenPatch>,
    /// The stored result that takes this run's grade.
    pub regrades: Option<ResultId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct GivenPatch {
    pub blob: BlobId,
    /// Whether `setup` may run again before grading, for a dependency that the patch adds.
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
#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct RunSpec {
    pub project: ProjectId,
    /// Its source names only this run's commit.
    pub environment: Environment,
    /// With the arm's commit in it, where the arm has one.
    pub task: Task,
    pub arm: Arm,
    pub trial: u32,
    pub short_circuit: bool,
    #[serde(default)]
    pub grades_once: bool,
    /// Once the gateway has counted this much, the run is stopped at its next call.
    #[serde(default)]
    pub most_usd: Option<f64>,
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
        let last_fixed = self.fixed_runs.keys().next_back();
        ensure!(
            last_fixed.is_none_or(|last| u64::from(last.0) < runs),
            "a fixed run lies outside the plan"
        );
        ensure!(
            [0, self.tasks.len() * self.arms.len()].contains(&self.stored_trials.len()),
            "the stored trials must be none, or one number for each task and arm"
        );
        self.budget_usd.map(check_dollars).transpose().context("the budget")?;
        for (phase, deadline) in self.environments.iter().flat_map(|it| it.timeouts.by_phase()) {
            check_deadline(deadline).with_context(|| format!("timeouts.{phase}"))?;
        }
        ensure!(
            self.settle_within
                .is_none_or(|margin| (0.0..1.0).contains(&margin) && self.arms.len() > 1),
            "settling needs two arms, and a margin from 0 up to 1"
        );
        for task in &self.tasks {
            task.limits.check().with_context(|| format!("the limits of task {}", task.id))?;
            check_deadline(task.timeout).with_context(|| format!("task {}", task.id))?;
            ensure!(
                task.environment < self.environments.len(),
                "task {} has an environment that the plan lacks",
                task.id
            );
            ensure!(
                task.text.len() <= TASK_TEXT_BYTES,
                "the text of task {} has more than {TASK_TEXT_BYTES} bytes",
                task.id
            );
            ensure!(
                task.measurements.len() <= MEASUREMENTS_PER_TASK,
                "task {} has more than {MEASUREMENTS_PER_TASK} measurements: join some into one command",
                task.id
            );
        }
        Ok(())
    }

    /// Short names that tell its arms apart.
    pub fn arm_labels(&self) -> Vec<String> {
        let names: Vec<ArmName> = self.arms.iter().map(Into::into).collect();
        ArmName::labels(&names.iter().collect::<Vec<_>>())
    }

    /// How many runs the plan expands to.
    pub fn size(&self) -> u32 {
        if !self.fixed_runs.is_empty() {
            return self.fixed_runs.len() as u32;
        }

        let stored: u32 = self.stored_trials.iter().map(|&n| n.min(self.trials)).sum();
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
        self.stored_trials.get(task * self.arms.len() + arm).copied().unwrap_or(0)
    }

    pub fn includes(&self, run: Run) -> bool {
        (self.stored(run.task, run.arm)..self.trials).contains(&run.round)
            && (self.fixed_runs.is_empty() || self.fixed_run(run).is_some())
    }

    pub fn fixed_run(&self, run: Run) -> Option<&FixedRun> {
        self.fixed_runs.get(&self.run_index(run))
    }

    pub fn commit_of(&self, task: usize, arm: usize) -> &CommitId {
        self.arms[arm].commit.as_ref().unwrap_or(&self.tasks[task].commit)
    }

    pub fn environment_of(&self, task: usize) -> &Environment {
        &self.environments[self.tasks[task].environment]
    }

    /// Every base commit that a run starts from.
    pub fn commits(&self) -> BTreeSet<&CommitId> {
        let of_arms = self.arms.iter().filter_map(|arm| arm.commit.as_ref());
        self.tasks.iter().map(|task| &task.commit).chain(of_arms).collect()
    }

    /// Those of the tasks that have this environment.
    pub fn commits_in(&self, environment: usize) -> BTreeSet<&CommitId> {
        let of_arms = self.arms.iter().filter_map(|arm| arm.commit.as_ref());
        let tasks = self.tasks.iter().filter(|task| task.environment == environment);
        tasks.map(|task| &task.commit).chain(of_arms).collect()
    }

    pub fn spec(&self, run: Run) -> RunSpec {
        let environment = self.environment_of(run.task);
        let commit = self.commit_of(run.task, run.arm).clone();
        let mut arm = self.arms[run.arm].clone();
        if let Some(patch) = self.fixed_run(run).and_then(|fixed| fixed.patch.clone()) {
            arm.agent = AgentStep::Patch(patch);
        }
        RunSpec {
            project: self.project.clone(),
            environment: Environment {
                source: environment.source.for_base(&commit),
                ..environment.clone()
            },
            task: Task { environment: 0, ..self.tasks[run.task].on_commit(&commit) },
            arm,
            trial: run.round + 1,
            short_circuit: self.short_circuit,
            grades_once: self.grades_once,
            most_usd: None,
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let tasks = self.tasks.iter().flat_map(Task::blobs);
        let patches =
            self.fixed_runs.values().filter_map(|fixed| Some(&fixed.patch.as_ref()?.blob));
        let bundles = self.environments.iter().filter_map(|it| it.source.bundle.as_ref());
        tasks.chain(self.arms.iter().flat_map(Arm::blobs)).chain(patches).chain(bundles)
    }
}

impl RunSpec {
    pub fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        self.task.blobs().chain(self.arm.blobs()).chain(&self.environment.source.bundle)
    }
}
