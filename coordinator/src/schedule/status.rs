//! Describes the scheduler's state to people.

use std::collections::BTreeSet;

use thunderjar_common::{
    ids::{AttemptId, BatchId, ResultId, WorkerId},
    plan::{Origin, Plan, Run},
    status::{BatchStatus, Phase, RunningRun, WorkerStatus},
};

use super::{Lease, Now, Scheduler, dispatch::Holdup, fleet::Unfit};

/// Why an arm is not being dispatched.
struct Wait {
    reasons: Vec<String>,
    needs_a_person: bool,
}

impl Scheduler {
    /// The batch's status, and the length of its journal.
    pub fn batch_status(&mut self, id: &BatchId, now: Now) -> Option<(BatchStatus, u64)> {
        let next = self.batches.get_mut(id)?.next_runs();
        let batch = &self.batches[id];
        let leases = self.leases.values().filter(|lease| lease.attempt.batch == *id);
        let running: Vec<_> = leases.map(|lease| self.running_run(lease, &batch.plan)).collect();
        let waits: Vec<_> =
            next.iter().map(|(_, run)| self.wait(id, &batch.plan, *run, now)).collect();
        let affordable = |(draw, _): &(u32, _)| batch.can_afford(*draw, &next);
        let could_start =
            next.iter().zip(&waits).any(|(run, wait)| affordable(run) && !wait.needs_a_person);
        let stuck = running.is_empty() && !next.is_empty() && !could_start;
        let waiting: BTreeSet<_> = waits.into_iter().flat_map(|wait| wait.reasons).collect();
        let summary = batch.record.summary.clone();
        let interrupted = batch.is_open() && self.is_abandoned(id, &batch.plan);
        let waiting = waiting.into_iter().collect();
        let status = BatchStatus { summary, running, waiting, stuck, interrupted };
        Some((status, batch.record.journal_length))
    }

    /// A batch that reads a checkout in place gets no worker but one that is started for it.
    fn is_abandoned(&self, id: &BatchId, plan: &Plan) -> bool {
        let is_local =
            plan.environments.iter().any(|it| matches!(it.source.origin, Origin::Local(_)));
        is_local && !self.workers.values().any(|worker| worker.serves(id))
    }

    fn running_run(&self, lease: &Lease, plan: &Plan) -> RunningRun {
        let run = plan.run_at(lease.attempt.run);
        let report = self.workers.get(&lease.worker).and_then(|worker| worker.report.as_ref());
        RunningRun {
            id: ResultId::of_run(&lease.attempt.batch, lease.attempt.run),
            task: plan.tasks[run.task].id.clone(),
            arm: (&plan.arms[run.arm]).into(),
            trial: run.round + 1,
            worker: lease.worker_name.clone(),
            phase: report.and_then(|r| r.held.get(&lease.attempt).copied()).unwrap_or(Phase::Setup),
            started_at: lease.started_at,
        }
    }

    fn wait(&self, id: &BatchId, plan: &Plan, run: Run, now: Now) -> Wait {
        let harness = &plan.arms[run.arm].harness;
        let passing = |reason: Option<String>| Wait {
            reasons: reason.into_iter().collect(),
            needs_a_person: false,
        };
        if let Some(check) = &self.batches[id].record.summary.awaits {
            return passing(Some(if self.knows(check) {
                format!("batch {check} grades the bases of its new tasks first")
            } else {
                format!(
                    "its base check, batch {check}, is not running; `resume` goes on without it"
                )
            }));
        }
        match self.holdup(&plan.arms[run.arm], now) {
            Some(Holdup::BackingOff) => {
                return passing(Some(format!(
                    "{harness} is backing off after a rate limit or an outage"
                )));
            }
            Some(Holdup::AtMost(most)) => {
                return passing(Some(format!("{harness} is at its maxConcurrent of {most}")));
            }
            None => {}
        }
        let (needs, mut reasons) = (plan.needs(run), Vec::new());
        for worker in self.workers.values() {
            let Some(name) = worker.report.as_ref().map(|report| &report.name) else { continue };
            reasons.push(match worker.fit(id, plan, run, &needs) {
                Ok(()) | Err(Unfit::NotProbed) => return passing(None),
                Err(Unfit::Absent) => continue,
                Err(Unfit::Closed(why)) => format!("worker {name} takes no work: {why}"),
                Err(Unfit::LacksLabel(label)) => format!("worker {name} lacks the label {label}"),
                Err(Unfit::LacksPreset(preset)) => {
                    format!("worker {name} has no preset {preset}; upgrade it")
                }
                Err(Unfit::UnknownPart(part)) => {
                    format!("worker {name} does not know the setting {part}; upgrade it")
                }
                Err(Unfit::Refuses(refusal)) => format!("worker {name} {refusal}"),
                Err(Unfit::Paused(why)) => format!("{harness} is paused on worker {name}: {why}"),
            });
        }
        if reasons.is_empty() {
            return passing(Some("no worker is connected".into()));
        }
        let is_resting = |worker: &super::fleet::Worker| {
            worker.link.is_some() && worker.report.as_ref().is_some_and(|report| report.slots == 0)
        };
        Wait { reasons, needs_a_person: !self.workers.values().any(is_resting) }
    }

    pub fn worker_statuses(&self) -> Vec<WorkerStatus> {
        let status = |(id, worker): (&WorkerId, &super::fleet::Worker)| {
            let report = worker.report.as_ref()?;
            let harnesses =
                report.paused_harnesses.iter().map(|(id, why)| format!("{id} is paused: {why}"));
            let batches = report
                .paused_batches
                .iter()
                .map(|(id, why)| format!("batch {id} is paused: {why}"));
            Some(WorkerStatus {
                id: id.clone(),
                name: report.name.clone(),
                labels: report.labels.clone(),
                slots: report.slots,
                busy: worker.busy_slots(),
                connected: worker.link.is_some(),
                notes: report
                    .closed_because
                    .iter()
                    .cloned()
                    .chain(harnesses)
                    .chain(batches)
                    .collect(),
            })
        };
        self.workers.iter().filter_map(status).collect()
    }

    /// The runs of open batches that are not running yet, and the attempts that are.
    pub fn load_figures(&self) -> (u32, u32) {
        let open = self.batches.values().filter(|batch| batch.is_open());
        let queued = open.map(|batch| {
            let summary = &batch.record.summary;
            summary.runs.saturating_sub(summary.counts.finished() + batch.attempts_running())
        });
        (queued.sum(), self.leases.len() as u32)
    }

    pub fn leased_to(&self, worker: &WorkerId) -> BTreeSet<AttemptId> {
        self.workers.get(worker).map(|worker| worker.leases.clone()).unwrap_or_default()
    }

    /// The running attempt whose result's id will start with `prefix`.
    pub fn running_attempt(&self, prefix: &str) -> Option<AttemptId> {
        let matches =
            |a: &&AttemptId| ResultId::of_run(&a.batch, a.run).as_str().starts_with(prefix);
        self.leases.keys().rfind(matches).cloned()
    }
}
