//! The life of an attempt: leased, then delivered, written off or withdrawn.

use thunderjar_common::{
    fleet::WorkerReport,
    ids::{AttemptId, BatchId},
    result::{ErrorKind, Execution, Outcome, Position, RunError, RunResult},
    status::BatchState,
};

use super::{
    AttemptRecord, AttemptStanding, Entry, Lease, Now, Order, Refusal, Scheduler, Write,
    batch::{Batch, RunState},
    publish,
};

const MOST_RETRIES: u32 = 2;

impl Scheduler {
    pub fn deliver(
        &mut self,
        attempt: &AttemptId,
        execution: Execution,
        now: Now,
    ) -> Result<(), Refusal> {
        let batch = self
            .batches
            .get(&attempt.batch)
            .ok_or_else(|| Refusal::UnknownBatch(attempt.batch.clone()))?;
        if !batch.plan.includes(batch.plan.run_at(attempt.run)) {
            return Err(Refusal::UnknownRun(attempt.clone()));
        }
        if !batch.runs.get(&attempt.run).is_some_and(|run| run.was_delivered(attempt.number)) {
            self.conclude(attempt, execution, true, now);
        }
        Ok(())
    }

    pub(super) fn write_off(&mut self, attempt: &AttemptId, now: Now) {
        let lease = &self.leases[attempt];
        let message =
            format!("worker {} was lost during the run; look at its log", lease.worker_name);
        let mut execution = Execution::begun(lease.started_at);
        execution.worker = Some(lease.worker_name.clone());
        execution.end_in_error(RunError::new(ErrorKind::WorkerLost, message));
        self.conclude(attempt, execution, false, now);
    }

    fn conclude(&mut self, attempt: &AttemptId, execution: Execution, delivered: bool, now: Now) {
        let was_leased = self.release(attempt);
        let Some(batch) = self.batches.get_mut(&attempt.batch) else { return };
        let state = batch.runs.get(&attempt.run).cloned().unwrap_or_default();
        let record = AttemptRecord {
            run: attempt.run,
            number: attempt.number,
            outcome: execution.outcome,
            standing: standing(&execution, &state, was_leased, batch),
            delivered,
            cost_usd: execution.usage.cost_usd,
            files: batch
                .plan
                .settle_within
                .and(execution.treatment.as_ref())
                .map(|it| it.files.as_number()),
            is_doubtful: execution.error.as_ref().is_some_and(|it| !it.kind.is_outside_cause()),
        };
        let harness = batch.plan.arms[batch.plan.run_at(attempt.run).arm].harness.clone();
        self.throttles.entry(harness).or_default().observe(&execution, now);
        let result = publish::result(batch, attempt, &state, execution);
        let fixed = batch.plan.fixed_run(batch.plan.run_at(attempt.run));
        if let Some(id) = fixed.and_then(|fixed| fixed.regrades.clone())
            && record.standing == AttemptStanding::Counted
            && record.outcome.is_graded()
        {
            self.effects.writes.push(Write::Regrade(id, result.clone().into()));
        }
        if record.outcome.is_graded() {
            for &number in &state.leased {
                self.stop(&AttemptId { number, ..attempt.clone() });
            }
        }
        self.journal(&attempt.batch, Entry::Attempt(record), Some(result));
    }

    /// Makes a batch's tally follow the new grade of one of its runs.
    pub fn follow_regrade(&mut self, id: &BatchId, position: Position, outcome: Outcome) {
        let Some(batch) = self.batches.get_mut(id) else { return };
        let run = batch.run_of(position.draw, position.arm as usize);
        let run = batch.plan.run_index(run);
        if batch.runs.get(&run).is_some_and(|run| run.leased.is_empty()) {
            self.journal(id, Entry::Regraded(run, outcome), None);
        }
    }

    /// Returns the journal's new length.
    pub(super) fn journal(&mut self, id: &BatchId, entry: Entry, result: Option<RunResult>) -> u64 {
        let Some(batch) = self.batches.get_mut(id) else { return 0 };
        let index = batch.record.journal_length;
        batch.apply(&entry);
        let result = result.map(Box::new);
        self.effects.writes.push(Write::Journal { batch: id.clone(), index, entry, result });
        self.changed.insert(id.clone());
        index + 1
    }

    /// Squares the leases with an attempt that a worker says it is running.
    pub(super) fn adopt(&mut self, attempt: &AttemptId, report: &WorkerReport, now: Now) {
        let batch = self.batches.get(&attempt.batch);
        let batch = batch.filter(|batch| batch.plan.includes(batch.plan.run_at(attempt.run)));
        let run = batch.and_then(|batch| batch.runs.get(&attempt.run));
        if run.is_some_and(|run| run.was_delivered(attempt.number)) {
            return;
        }
        let cancelled =
            batch.is_none_or(|batch| batch.record.summary.state == BatchState::Cancelled);
        if cancelled || run.is_some_and(RunState::is_graded) {
            if let Some(worker) = self.workers.get_mut(&report.worker) {
                worker.send(Order::Stop(attempt.clone()), &mut self.effects);
            }
            return;
        }
        let lease = self.leases.get(attempt);
        if lease
            .is_none_or(|lease| (&lease.worker, lease.process) != (&report.worker, report.process))
        {
            let started_at = lease.map_or(now.wall, |lease| lease.started_at);
            self.release(attempt);
            self.grant(attempt.clone(), report, started_at);
        }
    }

    pub(super) fn grant(
        &mut self,
        attempt: AttemptId,
        to: &WorkerReport,
        started_at: std::time::SystemTime,
    ) {
        let lease = Lease {
            attempt,
            worker: to.worker.clone(),
            worker_name: to.name.clone(),
            process: to.process,
            exclusive: !to.only_batches.is_empty(),
            started_at,
        };
        self.effects.writes.push(Write::Lease(lease.clone()));
        self.hold(lease);
    }

    pub(super) fn hold(&mut self, lease: Lease) {
        let attempt = lease.attempt.clone();
        if let Some(batch) = self.batches.get_mut(&attempt.batch) {
            batch.lease(attempt.run, attempt.number);
        }
        if let Some(worker) = self.workers.get_mut(&lease.worker) {
            worker.leases.insert(attempt.clone());
        }
        self.leases.insert(attempt, lease);
    }

    /// Returns whether the attempt held a lease.
    pub(super) fn release(&mut self, attempt: &AttemptId) -> bool {
        let Some(lease) = self.leases.remove(attempt) else { return false };
        if let Some(batch) = self.batches.get_mut(&attempt.batch) {
            batch.release(attempt.run, attempt.number);
        }
        if let Some(worker) = self.workers.get_mut(&lease.worker) {
            worker.leases.remove(attempt);
        }
        self.effects.writes.push(Write::Release(attempt.clone()));
        true
    }

    pub(super) fn stop(&mut self, attempt: &AttemptId) {
        let holder = self.leases.get(attempt).and_then(|lease| self.workers.get_mut(&lease.worker));
        if let Some(worker) = holder {
            worker.send(Order::Stop(attempt.clone()), &mut self.effects);
        }
    }
}

fn standing(
    execution: &Execution,
    run: &RunState,
    was_leased: bool,
    batch: &Batch,
) -> AttemptStanding {
    let transient = execution.error.as_ref().is_some_and(|error| error.kind.is_transient());
    let is_open = batch.is_open();
    match execution.outcome {
        _ if run.is_graded() => AttemptStanding::Superseded,
        outcome if outcome.is_graded() => AttemptStanding::Counted,
        _ if !was_leased || run.outcome.is_some() => AttemptStanding::Superseded,
        _ if !run.leased.is_empty() => AttemptStanding::Retried,
        Outcome::Cancelled if batch.is_spent_with(execution.usage.cost_usd) => {
            AttemptStanding::Counted
        }
        // The batch was resumed meanwhile, or the worker was told to exit at once.
        Outcome::Cancelled if is_open => AttemptStanding::Retried,
        _ if is_open && transient && run.retries < MOST_RETRIES => AttemptStanding::Retried,
        _ => AttemptStanding::Counted,
    }
}
