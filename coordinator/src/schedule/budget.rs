//! Keeps a batch within its budget, one whole draw at a time.

use thunderjar_common::{
    fleet::WorkerReport,
    ids::AttemptId,
    plan::{Plan, Run},
    quantities::check_dollars,
};

use super::{AttemptRecord, Order, Scheduler, batch::Batch};

/// Runs that are under way may finish within this much of the budget, since a stopped one is wasted.
const CEILING: f64 = 1.1;
const ROUNDING: f64 = 1e-9;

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

impl Scheduler {
    /// Takes in what a worker's attempts have spent, and ends that in a batch that can bear no more.
    pub(super) fn count_spending(&mut self, report: &WorkerReport) {
        for (attempt, &usd) in &report.spent_usd {
            let batch = self.batches.get_mut(&attempt.batch);
            let is_sound = self.leases.contains_key(attempt) && check_dollars(usd).is_ok();
            let Some(batch) = batch.filter(|_| is_sound) else { continue };
            batch.spending.insert((attempt.run, attempt.number), usd);
            if !batch.is_spent_with(None) {
                continue;
            }
            let is_of_batch = |(id, _): &(&AttemptId, _)| id.batch == attempt.batch;
            for (id, lease) in self.leases.iter().filter(is_of_batch) {
                if let Some(worker) = self.workers.get_mut(&lease.worker) {
                    worker.send(Order::EndSpending(id.clone()), &mut self.effects);
                }
            }
        }
    }
}

impl Batch {
    /// How much more may be spent before runs are stopped.
    pub fn left_usd(&self) -> Option<f64> {
        let summary = &self.record.summary;
        let spent = summary.spent_usd.unwrap_or(0.0) + self.spending.values().sum::<f64>();
        let left = summary.budget_usd? * CEILING - spent;
        Some(if left < ROUNDING { 0.0 } else { left })
    }

    /// Whether nothing would be left once an attempt of this cost is charged.
    pub fn is_spent_with(&self, cost_usd: Option<f64>) -> bool {
        self.left_usd().is_some_and(|left| left - cost_usd.unwrap_or(0.0) < ROUNDING)
    }

    /// Whether a run of `draw` may start. A draw that has begun is finished, so that its pairs are
    /// whole, unless its runs would be stopped. A new one must fit beside what is spent, running
    /// and still owed.
    pub fn can_afford(&self, draw: u32, next: &[(u32, Run)]) -> bool {
        if self.has_stopped_run && self.is_spent_with(None) {
            return false;
        }
        let Some(budget) = self.record.summary.budget_usd.filter(|_| draw >= self.frontier) else {
            return true;
        };
        let mut committed = self.record.summary.spent_usd.unwrap_or(0.0);
        for (&(run, _), spent) in &self.spending {
            let expected = self.costs.per_run(&self.plan, self.plan.run_at(run).arm);
            committed += (spent - expected.unwrap_or(0.0)).max(0.0);
        }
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
        committed <= budget + ROUNDING
    }
}
