//! Plans whose runs grade a base or a given patch.

use std::collections::BTreeMap;

use anyhow::Result;
use git2::{Oid, Repository};
use indexmap::{IndexMap, IndexSet};
use thunderjar_common::{
    comparison::ArmName,
    ids::{CommitId, Digest, ExperimentId, ModelId, PromptId, RunIndex, TaskId},
    plan::{AgentStep, Arm, FixedRun, Install, Plan, Run, Task},
};

use super::materialize::materialize_bases;
use crate::checkout::Checkout;

/// What a validation run grades.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Base,
    Solution,
    /// The solution less one hunk.
    Part,
}

impl Subject {
    /// Its name is only what people see where other results have their harness.
    pub fn arm(self) -> Result<Arm> {
        let name = match self {
            Self::Base => "base",
            Self::Solution => "solution",
            Self::Part => "part-of-solution",
        };
        Ok(Arm {
            model: ModelId::harness_default(),
            harness: name.parse()?,
            prompt: PromptId::repository_default(),
            commit: None,
            install: Install::default(),
            agent: AgentStep::Nothing,
        })
    }
}

/// A plan, and what its maker wants of each run.
pub struct FixedPlan<T> {
    pub plan: Plan,
    pub purposes: BTreeMap<RunIndex, T>,
}

pub struct Agentless<T> {
    plan: Plan,
    /// A task stands once for each commit that it is graded on.
    tasks: IndexMap<(TaskId, CommitId), Task>,
    /// An arm stands once for each content that its prompt has had.
    arms: IndexMap<(ArmName, Digest), Arm>,
    /// By task and arm.
    runs: BTreeMap<(usize, usize), Vec<(FixedRun, T)>>,
}

impl<T> Agentless<T> {
    /// Of `plan`, it keeps the environments and the way of grading.
    pub fn new(plan: Plan, experiment: ExperimentId) -> Self {
        let plan = Plan {
            experiment,
            stored_trials: Vec::new(),
            budget_usd: None,
            settle_within: None,
            ..plan
        };
        Self { plan, tasks: IndexMap::new(), arms: IndexMap::new(), runs: BTreeMap::new() }
    }

    /// Each failure is taken as it comes, so that a flaky task shows.
    pub fn for_validation(plan: &Plan) -> Self {
        Self::new(Plan { grades_once: true, ..plan.clone() }, ExperimentId::validation())
    }

    /// The same, and a failure does not end the grading.
    pub fn for_every_check(plan: &Plan) -> Self {
        Self::for_validation(&Plan { short_circuit: false, ..plan.clone() })
    }

    pub fn add(&mut self, task: &Task, arm: &Arm, fixed: FixedRun, purpose: T) {
        let of_task = self.tasks.entry((task.id.clone(), task.commit.clone()));
        let of_arm = self.arms.entry((arm.into(), Digest::of(&arm.install)));
        self.runs.entry((of_task.index(), of_arm.index())).or_default().push((fixed, purpose));
        of_task.or_insert_with(|| task.clone());
        of_arm.or_insert_with(|| arm.clone());
    }

    /// `None` if no run was added. The oldest commit comes first, so that each setup can start from
    /// its ancestor's `cache`.
    pub fn into_plan(self, checkout: &Checkout) -> Result<Option<FixedPlan<T>>> {
        let Some(trials) = self.runs.values().map(Vec::len).max() else { return Ok(None) };
        let mut tasks: Vec<_> = self.tasks.into_values().enumerate().collect();
        tasks.sort_by_cached_key(|(_, task)| place_in_history(&checkout.repo, &task.commit));
        let (added_as, tasks): (IndexSet<_>, _) = tasks.into_iter().unzip();
        let arms = self.arms.into_values().collect();
        let mut plan = Plan { tasks, arms, trials: trials.try_into()?, ..self.plan };
        plan.check()?;
        materialize_bases(checkout, &mut plan)?;
        let runs = self.runs.into_iter().flat_map(|((task, arm), runs)| {
            let task = added_as.get_index_of(&task).unwrap_or(task);
            (0..).map(move |round| Run { round, task, arm }).zip(runs)
        });
        let mut purposes = BTreeMap::new();
        for (run, (fixed, purpose)) in runs {
            purposes.insert(plan.run_index(run), purpose);
            plan.fixed_runs.insert(plan.run_index(run), fixed);
        }
        Ok(Some(FixedPlan { plan, purposes }))
    }
}

/// Its time, and how many commits before it have that time too, as a rebase leaves them.
fn place_in_history(repo: &Repository, commit: &CommitId) -> Option<(i64, usize)> {
    const LONGEST_REBASE: usize = 200;
    let commit = repo.find_commit(Oid::from_str(commit.as_str()).ok()?).ok()?;
    let time = commit.time().seconds();
    let line = std::iter::successors(Some(commit), |commit| commit.parent(0).ok());
    Some((
        time,
        line.take(LONGEST_REBASE).take_while(|older| older.time().seconds() == time).count(),
    ))
}
