//! Plans whose runs grade a base or a given patch.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use thunderjar_common::{
    comparison::ArmName,
    ids::{CommitId, ExperimentId, HarnessId, ModelId, PromptId, TaskId},
    plan::{AgentStep, Arm, Given, Install, Plan, Run, Task},
};

/// What a validation run grades. Its result has this where others have their harness.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Base,
    Solution,
}

impl Subject {
    fn name(self) -> &'static str {
        match self {
            Self::Base => "base",
            Self::Solution => "solution",
        }
    }

    pub fn of(harness: &HarnessId) -> Self {
        if harness.as_str() == Self::Base.name() { Self::Base } else { Self::Solution }
    }

    pub fn arm(self) -> Result<Arm> {
        Ok(Arm {
            model: ModelId::harness_default(),
            harness: self.name().parse()?,
            prompt: PromptId::repository_default(),
            commit: None,
            install: Install::default(),
            agent: AgentStep::Nothing,
        })
    }
}

pub struct Agentless {
    plan: Plan,
    /// A task stands once for each commit that it is graded on.
    tasks: IndexMap<(TaskId, CommitId), Task>,
    arms: IndexMap<ArmName, Arm>,
    /// By task and arm.
    runs: BTreeMap<(usize, usize), Vec<Given>>,
}

impl Agentless {
    /// Of `plan`, it keeps the source, the workspace and the way of grading.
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

    pub fn add(&mut self, task: &Task, arm: &Arm, given: Given) {
        let of_task = self.tasks.entry((task.id.clone(), task.commit.clone()));
        let of_arm = self.arms.entry(arm.into());
        self.runs.entry((of_task.index(), of_arm.index())).or_default().push(given);
        of_task.or_insert_with(|| task.clone());
        of_arm.or_insert_with(|| arm.clone());
    }

    /// `None` if no run was added.
    pub fn into_plan(self) -> Result<Option<Plan>> {
        let Some(trials) = self.runs.values().map(Vec::len).max() else { return Ok(None) };
        let (tasks, arms) = (self.tasks.into_values().collect(), self.arms.into_values().collect());
        let plan = Plan { tasks, arms, trials: trials.try_into()?, ..self.plan };
        plan.check()?;
        let runs = self.runs.into_iter().flat_map(|((task, arm), runs)| {
            (0..).map(move |round| Run { round, task, arm }).zip(runs)
        });
        let given = runs.map(|(run, given)| (plan.run_index(run), given)).collect();
        Ok(Some(Plan { given: Some(given), ..plan }))
    }
}
