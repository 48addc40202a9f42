//! Chooses which run goes to which worker.

use std::time::{Duration, Instant};

use thunderjar_common::{
    ids::{AttemptId, BatchId, HarnessId, WorkerId},
    plan::{Arm, Run},
    result::{ErrorKind, Execution},
};

use super::{Now, Order, Scheduler, fleet::Unfit};

const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);

/// Backs a harness off on every worker while its provider refuses requests.
#[derive(Default)]
pub struct Throttle {
    strikes: u32,
    until: Option<Instant>,
}

impl Throttle {
    pub fn observe(&mut self, execution: &Execution, now: Now) {
        let kind = execution.error.as_ref().map(|error| error.kind);
        let refused = matches!(kind, Some(ErrorKind::RateLimit | ErrorKind::ProviderOutage));
        // Runs that were in flight together are one strike, not one each.
        if refused && !self.is_backing_off(now) {
            let pause = FIRST_BACKOFF.saturating_mul(1 << self.strikes.min(16));
            self.until = Some(now.steady + pause.min(LONGEST_BACKOFF));
            self.strikes += 1;
        } else if execution.outcome.is_graded() {
            self.strikes = 0;
        }
    }

    fn is_backing_off(&self, now: Now) -> bool {
        self.until.is_some_and(|until| now.steady < until)
    }
}

/// Why no worker at all may start an arm just now.
pub enum Holdup {
    BackingOff,
    AtMost(u32),
}

impl Scheduler {
    pub(super) fn dispatch(&mut self, now: Now) {
        loop {
            let workers = &self.workers;
            self.vacancies
                .retain(|id| workers.get(id).is_some_and(|worker| worker.free_slots() > 0));
            if self.vacancies.is_empty() {
                return;
            }
            // The batch that has the least of the fleet goes first.
            let open = self
                .batches
                .iter()
                .filter(|(_, batch)| batch.is_open() && batch.record.summary.awaits.is_none());
            let mut queue: Vec<_> = open
                .map(|(id, batch)| (batch.attempts_running(), batch.last_served, id.clone()))
                .collect();
            queue.sort();
            if !queue.iter().any(|(_, _, id)| self.dispatch_one(id, now)) {
                return;
            }
        }
    }

    fn dispatch_one(&mut self, id: &BatchId, now: Now) -> bool {
        let next = self.batches.get_mut(id).map(|batch| batch.next_runs()).unwrap_or_default();
        for &(draw, run) in &next {
            let batch = &self.batches[id];
            if batch.can_afford(draw, &next)
                && self.holdup(&batch.plan.arms[run.arm], now).is_none()
                && let Some(worker) = self.best_worker(id, run)
            {
                self.start(id, run, &worker, now);
                return true;
            }
        }
        false
    }

    pub(super) fn holdup(&self, arm: &Arm, now: Now) -> Option<Holdup> {
        let harness = arm.agent.harness()?;
        if self.throttles.get(&arm.harness).is_some_and(|throttle| throttle.is_backing_off(now)) {
            return Some(Holdup::BackingOff);
        }
        harness
            .max_concurrent
            .filter(|&most| self.running_of(&arm.harness) >= most)
            .map(Holdup::AtMost)
    }

    fn running_of(&self, harness: &HarnessId) -> u32 {
        let arms =
            self.batches.values().flat_map(|batch| batch.plan.arms.iter().zip(&batch.running));
        arms.filter(|(arm, _)| arm.harness == *harness).map(|(_, running)| running).sum()
    }

    /// Prefers a slot that is warm for the commit, then the emptiest worker.
    fn best_worker(&mut self, id: &BatchId, run: Run) -> Option<WorkerId> {
        let plan = &self.batches[id].plan;
        let commit = plan.commit_of(run.task, run.arm);
        let (needs, mut best) = (plan.needs(run), None);
        for worker_id in &self.vacancies {
            let Some(worker) = self.workers.get_mut(worker_id) else { continue };
            match worker.fit(id, plan, run, &needs) {
                Ok(()) => {
                    let warm =
                        worker.report.as_ref().is_some_and(|r| r.warm_commits.contains(commit));
                    best = best.max(Some((warm, worker.free_slots(), worker_id)));
                }
                Err(Unfit::NotProbed) => {
                    for need in &needs {
                        worker.send(Order::Probe(need.clone()), &mut self.effects);
                    }
                }
                Err(_) => {}
            }
        }
        best.map(|(_, _, worker)| worker.clone())
    }

    fn start(&mut self, id: &BatchId, run: Run, worker: &WorkerId, now: Now) {
        let (Some(batch), Some(worker)) = (self.batches.get_mut(id), self.workers.get_mut(worker))
        else {
            return;
        };
        self.dispatches += 1;
        batch.last_served = self.dispatches;
        let index = batch.plan.run_index(run);
        let number = batch.runs.get(&index).map_or(0, |state| state.last_number) + 1;
        let attempt = AttemptId { batch: id.clone(), run: index, number };
        worker.send(
            Order::Start(attempt.clone(), batch.plan.clone(), batch.left_usd()),
            &mut self.effects,
        );
        if let Some(report) = worker.report.clone() {
            self.grant(attempt, &report, now.wall);
        }
    }
}
