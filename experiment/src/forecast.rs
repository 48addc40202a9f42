//! What stored results say about a plan: what it will cost, what it can skip and what it outdates.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde::Serialize;
use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::TaskId,
    network::NetworkKind,
    plan::Plan,
    query::{Selection, StoredCell},
    result::SandboxKind,
};
use thunderjar_coordinator::stats::{Level, detectable_difference};

use crate::Session;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub cost_usd: Option<f64>,
    pub agent_seconds: Option<f64>,
    pub detectable_difference: Option<f64>,
    pub stops_counting: Vec<Outdated>,
}

/// Stored results that pool today, and will not once the plan has run.
#[derive(Serialize)]
pub struct Outdated {
    pub task: TaskId,
    pub arm: ArmName,
    pub results: u32,
    pub changed: Vec<&'static str>,
}

/// The stored cells of a plan's experiment, by the plan's arms.
pub(crate) struct StoredRuns<'a> {
    by_arm: Vec<HashMap<&'a TaskId, Vec<&'a StoredCell>>>,
    /// Whether runs will have no sandbox, and their network. Unknown for a fleet.
    confinement: Option<(bool, NetworkKind)>,
}

impl<'a> StoredRuns<'a> {
    pub fn new(plan: &Plan, cells: &'a [StoredCell], session: &Session) -> Self {
        let indexes: HashMap<_, _> = plan.arms.iter().map(ArmName::from).zip(0..).collect();
        let mut by_arm = vec![HashMap::<_, Vec<_>>::new(); plan.arms.len()];
        for (cell, &arm) in
            cells.iter().filter_map(|cell| Some((cell, indexes.get::<ArmName>(&cell.arm)?)))
        {
            HashMap::entry(&mut by_arm[arm], &cell.task).or_default().push(cell);
        }
        // A machine without a sandbox is refused as its worker starts.
        let here = session.machine().filter(|_| !cells.is_empty());
        let sandbox = here.and_then(|machine| machine.probe(&session.checkout).ok());
        Self {
            by_arm,
            confinement: sandbox.map(|it| (it.kind() == SandboxKind::None, it.network())),
        }
    }

    fn cells(&self, plan: &Plan, task: usize, arm: usize) -> impl Iterator<Item = &'a StoredCell> {
        self.by_arm[arm].get(&plan.tasks[task].id).into_iter().flatten().copied()
    }

    /// By task and then arm, how many graded runs measured just what the plan would.
    /// `versions` has the version of each arm's CLI, where that is known.
    pub fn trials(&self, plan: &Plan, versions: &[Option<String>]) -> Vec<u32> {
        let of_cell = |task, arm: usize| {
            let same = |cell: &&StoredCell| {
                cell.fingerprint == Some(self.fingerprint(plan, task, arm))
                    && (versions[arm].is_none() || versions[arm] == cell.harness_version)
            };
            let stored: u32 =
                self.cells(plan, task, arm).filter(same).map(|cell| cell.graded).sum();
            // A comparison follows the newest run, so it takes one to bring older ones back.
            let are_pooled = self.cells(plan, task, arm).filter(same).any(|cell| cell.current);
            if are_pooled { stored } else { stored.min(plan.trials - 1) }
        };
        (0..plan.tasks.len())
            .flat_map(|task| (0..plan.arms.len()).map(move |arm| of_cell(task, arm)))
            .collect()
    }

    /// A fleet is taken to sandbox its runs as it did last.
    fn fingerprint(&self, plan: &Plan, task: usize, arm: usize) -> Fingerprint {
        let current =
            || self.cells(plan, task, arm).find(|cell| cell.current)?.fingerprint.as_ref();
        // Runs from before the network was sealed say nothing of what the fleet can do.
        let last = || match current()? {
            Fingerprint { unsandboxed: false, network: NetworkKind::Open, .. } => None,
            last => Some((last.unsandboxed, last.network)),
        };
        let (unsandboxed, network) =
            self.confinement.or_else(last).unwrap_or((false, NetworkKind::Sealed));
        Fingerprint::of(plan, task, arm).confined(unsandboxed, network)
    }

    /// The version of the harness in the arm's newest run.
    pub fn last_version(&self, arm: usize) -> Option<String> {
        self.by_arm[arm]
            .values()
            .flatten()
            .max_by_key(|cell| cell.newest_at)?
            .harness_version
            .clone()
    }

    fn arm_mean(&self, arm: usize, figure: fn(&StoredCell) -> Option<f64>) -> Option<f64> {
        let known: Vec<_> =
            self.by_arm[arm].values().flatten().filter_map(|cell| figure(cell)).collect();
        (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
    }

    /// Each run is taken to be like its own cell's, or else like its arm's on other tasks.
    fn total(
        &self,
        plan: &Plan,
        figure: fn(&StoredCell) -> Option<f64>,
        fallback: impl Fn(usize) -> Option<f64>,
    ) -> Option<f64> {
        let mut total = 0.0;
        for arm in 0..plan.arms.len() {
            let usual = self.arm_mean(arm, figure).or_else(|| fallback(arm));
            for task in 0..plan.tasks.len() {
                let runs = plan.trials.saturating_sub(plan.stored(task, arm));
                total +=
                    f64::from(runs) * self.cells(plan, task, arm).find_map(figure).or(usual)?;
            }
        }
        Some(total)
    }

    pub fn forecast(&self, plan: &Plan, margin: f64) -> Forecast {
        let mut stops_counting = Vec::new();
        for (task, arm) in
            (0..plan.tasks.len()).flat_map(|task| (0..plan.arms.len()).map(move |arm| (task, arm)))
        {
            for cell in self.cells(plan, task, arm).filter(|cell| cell.current) {
                let ours = self.fingerprint(plan, task, arm);
                let changed = cell
                    .fingerprint
                    .as_ref()
                    .map_or(vec!["no fingerprint"], |theirs| ours.differences(theirs).collect());
                if !changed.is_empty() {
                    stops_counting.push(Outdated {
                        task: cell.task.clone(),
                        arm: cell.arm.clone(),
                        results: cell.graded,
                        changed,
                    });
                }
            }
        }
        let level = Level { margin, arms: plan.arms.len() };
        Forecast {
            cost_usd: self.total(
                plan,
                |cell| cell.mean_cost_usd,
                |arm| plan.arms[arm].agent.harness()?.assumed_cost_usd,
            ),
            agent_seconds: self.total(plan, |cell| cell.mean_seconds, |_| None),
            detectable_difference: (level.arms > 1)
                .then(|| detectable_difference(plan.tasks.len(), plan.trials, level))
                .flatten(),
            stops_counting,
        }
    }

    /// A budget cannot hold unless every run has a price.
    pub fn check_budget(&self, plan: &Plan) -> Result<()> {
        for (index, arm) in plan.arms.iter().enumerate().filter(|_| plan.budget_usd.is_some()) {
            let Some(harness) = arm.agent.harness() else { continue };
            let reports_cost =
                harness.reports_cost || self.arm_mean(index, |cell| cell.mean_cost_usd).is_some();
            if !reports_cost && harness.assumed_cost_usd.is_none() {
                bail!(
                    "a budget needs the cost of a run, which is not known for {}; set `assumedCostUsd` on harness {}",
                    ArmName::from(arm),
                    arm.harness
                );
            }
        }
        Ok(())
    }
}

impl Session {
    /// `margin` is that of the comparison.
    pub async fn forecast(&self, plan: &Plan, margin: f64) -> Result<Forecast> {
        let cells = self.client.cells(&Selection::of_experiment(plan.experiment.clone())).await?;
        Ok(StoredRuns::new(plan, &cells, self).forecast(plan, margin))
    }
}
