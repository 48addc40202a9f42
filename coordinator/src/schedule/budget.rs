//! Keeps a batch within its budget, one whole draw at a time.

use thunderjar_common::plan::{Plan, Run};

use super::{AttemptRecord, batch::Batch};

/// What each arm's graded attempts have cost.
pub struct Costs(Vec<ArmCosts>);

#[derive(Clone, Copy, Default)]
struct ArmCosts {
    total_usd: f64,
    priced: u32,
    graded: u32,
}

impl Costs {
    pub fn new(arms: usize) -> Self {
        Self(vec![ArmCosts::default(); arms])
    }

    /// What to add to the batch's spend. An attempt that was written off is charged when its
    /// worker delivers it, if ever, since only then is there a figure.
    pub fn charge(&mut self, plan: &Plan, arm: usize, attempt: &AttemptRecord) -> Option<f64> {
        if !attempt.outcome.is_graded() {
            return attempt.cost_usd;
        }
        let costs = &mut self.0[arm];
        costs.graded += 1;
        if let Some(cost) = attempt.cost_usd {
            costs.total_usd += cost;
            costs.priced += 1;
        }
        attempt.cost_usd.or_else(|| self.per_run(plan, arm).filter(|_| plan.budget_usd.is_some()))
    }

    fn per_run(&self, plan: &Plan, arm: usize) -> Option<f64> {
        match (self.0[arm], plan.arms[arm].agent.harness()) {
            (_, None) => Some(0.0),
            (ArmCosts { priced: 0, .. }, Some(harness)) => harness.assumed_cost_usd,
            (costs, _) => Some(costs.total_usd / f64::from(costs.priced)),
        }
    }
}

impl Batch {
    /// Whether a run of `draw` may start. A draw that has begun is always finished, so that its
    /// pairs are whole. A new one must fit beside what is spent, running and still owed.
    pub fn can_afford(&self, draw: u32, next: &[(u32, Run)]) -> bool {
        let Some(budget) = self.record.summary.budget_usd.filter(|_| draw >= self.frontier) else {
            return true;
        };
        let mut committed = self.record.summary.spent_usd.unwrap_or(0.0);
        for arm in 0..self.plan.arms.len() {
            let owed = next.iter().find(|(_, run)| run.arm == arm);
            let runs =
                self.running[arm] + owed.map_or(0, |(from, _)| (draw + 1).saturating_sub(*from));
            match self.costs.per_run(&self.plan, arm) {
                Some(cost) => committed += cost * f64::from(runs),
                // One draw is risked to learn the price. If it brings none, no more follow.
                None if runs > 1 || self.costs.0[arm].graded > 0 => return false,
                None => {}
            }
        }
        committed <= budget + 1e-9
    }
}
