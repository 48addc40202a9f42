//! From a selection of the config to a batch that runs.

use crate::plan::Subject;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use thunderjar_common::{
    comparison::ArmName,
    ids::{BatchId, RunIndex},
    plan::Plan,
    query::Selection,
};

use super::{Followed, WatchRole, base_check, follow::Follow};
use crate::{
    Assets, Event, FrozenPlans, RunSelection, Session, client::CompareOptions,
    forecast::StoredRuns, freeze, gates::GateOptions, result_files::ResultFiles,
};

/// Enough to settle a gap of 10 points, or equivalence, more than four times in five.
const PAIRS_TO_SETTLE: u32 = 480;

#[derive(Clone, Default)]
pub struct RunOptions {
    pub selection: RunSelection,
    /// Leaves out the trials that are stored already.
    pub missing: bool,
    /// In place of the experiment's.
    pub budget_usd: Option<f64>,
    /// Stops once every arm has a verdict. The trials are then only a cap.
    pub until_settled: bool,
    /// Starts agents without first checking that each new task's base fails, and each solution passes.
    pub skip_base_check: bool,
    pub compare: CompareOptions,
    /// Those that the comparison will be put to, so that a plan which cannot pass them is refused.
    pub gates: GateOptions,
}

impl RunOptions {
    fn apply_to(&self, plan: &mut Plan) -> Result<()> {
        plan.budget_usd = self.budget_usd.or(plan.budget_usd);
        let compares = self.until_settled || self.gates.fail_on_regression;
        ensure!(
            !compares || plan.arms.len() > 1,
            "experiment {} has one arm, so there is no verdict to reach; add another",
            plan.experiment
        );
        if let Some(name) = &self.compare.baseline {
            let names: Vec<ArmName> = plan.arms.iter().map(Into::into).collect();
            let labels = plan.arm_labels();
            let arms = names.iter().zip(&labels).map(|(arm, label)| (arm, label.as_str(), None));
            // The coordinator settles against the first arm.
            plan.arms[..=ArmName::find(name, arms)?].rotate_right(1);
        }
        if self.until_settled {
            plan.settle_within = Some(self.compare.margin);
            if self.selection.trials.is_none() {
                plan.trials = plan.trials.max(PAIRS_TO_SETTLE.div_ceil(plan.tasks.len() as u32));
            }
        }
        plan.check()
    }
}

impl Session {
    /// One plan for each selected experiment. Nothing runs yet.
    pub async fn plan(&self, options: &RunOptions) -> Result<FrozenPlans> {
        let mut frozen = freeze(&self.checkout, &self.loaded, &options.selection, &self.monitor)?;
        for plan in &mut frozen.plans {
            options.apply_to(plan)?;
            if options.missing || plan.budget_usd.is_some() {
                let cells =
                    self.client.cells(&Selection::of_experiment(plan.experiment.clone())).await?;
                let stored = StoredRuns::new(plan, &cells, self);
                stored.check_budget(plan)?;
                if options.missing {
                    let installed = self
                        .machine()
                        .map(|machine| machine.harness_versions(&self.checkout, plan))
                        .transpose()?;
                    let version = |arm: usize| {
                        installed
                            .as_ref()
                            .and_then(|all| all[arm].clone())
                            .or_else(|| stored.last_version(arm))
                    };
                    plan.stored_trials =
                        stored.trials(plan, &Vec::from_iter((0..plan.arms.len()).map(version)));
                }
            }
        }
        Ok(frozen)
    }

    /// Submits a plan after its base check, if it needs one.
    async fn start(
        &self,
        mut plan: Plan,
        assets: &mut Assets,
        options: &RunOptions,
    ) -> Result<(BatchId, Plan, WatchRole, BTreeMap<RunIndex, Subject>)> {
        let check =
            if options.skip_base_check { None } else { base_check::plan(self, &plan).await? };
        let (check, subjects) = check.map(|it| ((BatchId::random(), it.plan), it.purposes)).unzip();
        plan.awaits = check.as_ref().map(|(id, _)| id.clone());
        let mut batches = Vec::from_iter([(BatchId::random(), plan)].into_iter().chain(check));
        let role = self.submit_all(&mut batches, assets).await?;
        let (id, plan) = batches.swap_remove(0);
        Ok((id, plan, role, subjects.unwrap_or_default()))
    }

    /// Hands a plan to the fleet, and does not follow it.
    pub async fn submit(
        &self,
        plan: Plan,
        assets: &mut Assets,
        options: &RunOptions,
    ) -> Result<BatchId> {
        ensure!(
            !self.is_here(),
            "a batch on this machine runs only while it is followed; use `run`"
        );
        Ok(self.start(plan, assets, options).await?.0)
    }

    /// Runs a plan to its end.
    pub async fn run(
        &self,
        plan: Plan,
        assets: &mut Assets,
        options: &RunOptions,
    ) -> Result<Followed> {
        let files = self.is_here().then(|| ResultFiles::create(&self.checkout.root)).transpose()?;
        let (batch, plan, role, subjects) = self.start(plan, assets, options).await?;
        let following = async {
            if let Some(check) = &plan.awaits
                && let Some(end) = base_check::follow(self.watch(check, &role), &subjects).await?
            {
                return Ok(end);
            }
            self.monitor.send(Event::BatchStarted { id: &batch, plan: &plan });
            let mut follow = Follow { files, ..Follow::new(self.watch(&batch, &role)) };
            // With `missing`, the batch is only the remainder of what was asked about.
            if !plan.stored_trials.is_empty() {
                let only_task = plan.tasks.first().filter(|_| plan.tasks.len() == 1);
                let task = only_task.map(|task| task.id.clone());
                follow.selection =
                    Selection { task, ..Selection::of_experiment(plan.experiment.clone()) };
            }
            follow.run(&options.compare).await
        };
        let end = role.during(following).await?;
        Ok(Followed { batch, end })
    }
}
