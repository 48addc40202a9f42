//! The scheduler's state and its events.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use thunderjar_common::{
    fleet::{Capabilities, WorkerReport},
    ids::{AttemptId, BatchId, Digest, HarnessId, UserName, WorkerId},
    plan::Plan,
    status::{BatchState, BatchSummary, Counts, Phase},
};

use super::{
    BatchRecord, Effects, Entry, Lease, LinkId, Now, Order, Refusal, Write,
    batch::Batch,
    dispatch::Throttle,
    fleet::{Link, Worker},
};

/// A gap between ticks that is longer than this means that the coordinator itself stood still.
const LONGEST_TICK: Duration = Duration::from_secs(1);

pub struct Scheduler {
    lost_after: Duration,
    last_tick: Instant,
    /// The open batches, and closed ones while they are in use.
    pub(super) batches: BTreeMap<BatchId, Batch>,
    pub(super) workers: BTreeMap<WorkerId, Worker>,
    /// The workers that may have a free slot.
    pub(super) vacancies: BTreeSet<WorkerId>,
    pub(super) leases: BTreeMap<AttemptId, Lease>,
    pub(super) throttles: HashMap<HarnessId, Throttle>,
    pub(super) dispatches: u64,
    pub(super) changed: BTreeSet<BatchId>,
    pub(super) effects: Effects,
}

impl Scheduler {
    pub fn new(lost_after: Duration, now: Now) -> Self {
        Self {
            lost_after,
            last_tick: now.steady,
            batches: BTreeMap::new(),
            workers: BTreeMap::new(),
            vacancies: BTreeSet::new(),
            leases: BTreeMap::new(),
            throttles: HashMap::new(),
            dispatches: 0,
            changed: BTreeSet::new(),
            effects: Effects::default(),
        }
    }

    pub fn knows(&self, batch: &BatchId) -> bool {
        self.batches.contains_key(batch)
    }

    /// Takes a stored batch back in. The owner does this before any event that names the batch.
    pub fn load(&mut self, plan: Arc<Plan>, record: BatchRecord, journal: &[Entry]) {
        self.batches.insert(record.summary.id.clone(), Batch::replay(plan, record, journal));
    }

    /// Takes a stored lease back in, after its batch. Its worker gets the full time to return.
    pub fn load_lease(&mut self, lease: Lease, now: Now) {
        self.workers.entry(lease.worker.clone()).or_insert_with(|| Worker::new(now.steady));
        self.hold(lease);
    }

    pub fn submit(&mut self, id: BatchId, plan: Arc<Plan>, now: Now) -> Result<(), Refusal> {
        if let Some(existing) = self.batches.get(&id) {
            let same = Digest::of(&existing.plan) == Digest::of(&plan);
            return if same { Ok(()) } else { Err(Refusal::OtherPlan(id)) };
        }
        let summary = BatchSummary {
            id: id.clone(),
            project: plan.project.clone(),
            experiment: plan.experiment.clone(),
            submitted_by: plan.submitted_by.clone(),
            submitted_at: now.wall,
            state: BatchState::Open,
            runs: plan.size(),
            counts: Counts::default(),
            spent_usd: None,
            budget_usd: plan.budget_usd,
            awaits: plan.awaits.clone(),
        };
        let adaptive = plan.settle_within.is_some();
        self.effects.writes.push(Write::Plan(id.clone(), plan.clone()));
        self.load(
            plan,
            BatchRecord { summary, finished_draws: 0, adaptive, journal_length: 0 },
            &[],
        );
        self.changed.insert(id);
        Ok(())
    }

    /// `user` is `None` where the cancel is forced.
    pub fn cancel(&mut self, id: &BatchId, user: Option<&UserName>) -> Result<(), Refusal> {
        let batch = self.batches.get_mut(id).ok_or_else(|| Refusal::UnknownBatch(id.clone()))?;
        let owner = &batch.plan.submitted_by;
        if user.is_some_and(|user| user != owner) {
            return Err(Refusal::NotOwner(id.clone(), owner.clone()));
        }
        if batch.is_open() {
            batch.record.summary.state = BatchState::Cancelled;
            self.changed.insert(id.clone());
        }
        for attempt in self.leases_of(id) {
            self.stop(&attempt);
        }
        Ok(())
    }

    /// Returns the length of the journal, from where a watcher sees only what follows.
    pub fn resume(
        &mut self,
        id: &BatchId,
        budget_usd: Option<f64>,
        now: Now,
    ) -> Result<u64, Refusal> {
        for attempt in self.leases_of(id) {
            let lease = &self.leases[&attempt];
            if lease.exclusive && self.workers[&lease.worker].link.is_none() {
                self.write_off(&attempt, now);
            }
        }
        let batch = self.batches.get_mut(id).ok_or_else(|| Refusal::UnknownBatch(id.clone()))?;
        let summary = &mut batch.record.summary;
        (summary.state, summary.awaits) = (BatchState::Open, None);
        summary.budget_usd = budget_usd.or(summary.budget_usd);
        Ok(self.journal(id, Entry::Resumed, None))
    }

    pub fn drain(&mut self, name_or_id: &str) -> Result<(), Refusal> {
        let mut found = false;
        for (id, worker) in self.workers.iter_mut().filter(|(_, worker)| worker.link.is_some()) {
            let named = worker.report.as_ref().is_some_and(|r| r.name.as_str() == name_or_id);
            if named || id.as_str() == name_or_id {
                worker.send(Order::Drain, &mut self.effects);
                found = true;
            }
        }
        if found { Ok(()) } else { Err(Refusal::UnknownWorker(name_or_id.to_owned())) }
    }

    /// Returns false if the stream is over: the worker is leaving, or has a newer one.
    pub fn report(
        &mut self,
        link_id: LinkId,
        capabilities: &Capabilities,
        report: WorkerReport,
        now: Now,
    ) -> bool {
        let id = report.worker.clone();
        let worker = self.workers.entry(id.clone()).or_insert_with(|| Worker::new(now.steady));
        let link = match &mut worker.link {
            Some(link) if link.id > link_id => return false,
            Some(link) if link.id == link_id => link,
            other => other.insert(Link::new(link_id, capabilities)),
        };
        link.starts_in_flight.retain(|_, sent| *sent > report.orders_seen && !report.leaving);
        let in_flight = &link.starts_in_flight;
        let is_absent = |attempt: &&AttemptId| {
            !report.held.contains_key(attempt) && !in_flight.contains_key(attempt)
        };
        let absent: Vec<_> = worker.leases.iter().filter(is_absent).cloned().collect();
        link.stops_sent.retain(|attempt| report.held.contains_key(attempt));
        link.spending_ended.retain(|attempt| report.held.contains_key(attempt));
        worker.last_heard = now.steady;
        let previous = worker.report.replace(report.clone());
        self.vacancies.insert(id.clone());

        for attempt in absent {
            let was_held = previous.as_ref().is_some_and(|last| last.held.contains_key(&attempt));
            if was_held || self.leases[&attempt].process != report.process {
                self.write_off(&attempt, now);
            } else {
                // It never arrived, so it was no attempt and uses up no retry.
                self.release(&attempt);
            }
        }
        for (attempt, _) in report.held.iter().filter(|(_, phase)| **phase != Phase::Deliver) {
            self.adopt(attempt, &report, now);
        }
        self.count_spending(&report);
        if report.leaving {
            self.disconnect(&id, link_id);
        }
        !report.leaving
    }

    pub fn disconnect(&mut self, id: &WorkerId, link: LinkId) {
        if let Some(worker) = self.workers.get_mut(id) {
            worker.link.take_if(|current| current.id == link);
        }
    }

    /// Writes off silent workers and forgets what is finished. Every write must be on disk before
    /// this is called, since a forgotten batch is loaded from there. Returns the streams to close.
    pub fn tick(&mut self, now: Now) -> Vec<LinkId> {
        self.batches.retain(|_, batch| batch.is_open() || batch.attempts_running() > 0);
        let gap = now.steady - std::mem::replace(&mut self.last_tick, now.steady);
        if gap > LONGEST_TICK {
            self.workers
                .values_mut()
                .for_each(|w| w.last_heard = now.steady.min(w.last_heard + gap));
        }
        let is_gone = |worker: &Worker| {
            let left = worker.link.is_none() && worker.leases.is_empty();
            left || now.steady - worker.last_heard > self.lost_after
        };
        let gone: Vec<_> = self.workers.extract_if(.., |_, worker| is_gone(worker)).collect();
        for attempt in gone.iter().flat_map(|(_, worker)| &worker.leases) {
            self.write_off(attempt, now);
        }
        gone.into_iter().filter_map(|(_, worker)| Some(worker.link?.id)).collect()
    }

    /// Dispatches what the events so far allow, and hands over what must now be done.
    pub fn take_effects(&mut self, now: Now) -> Effects {
        self.changed.extend(
            self.batches
                .iter_mut()
                .filter_map(|(id, batch)| batch.close_if_finished().then(|| id.clone())),
        );
        self.act_on_base_checks();
        self.dispatch(now);
        for batch in std::mem::take(&mut self.changed).iter().filter_map(|id| self.batches.get(id))
        {
            self.effects.writes.push(Write::Batch(batch.record.clone()));
        }
        std::mem::take(&mut self.effects)
    }

    /// A batch is submitted before its base check, so it is here whenever that ends.
    fn act_on_base_checks(&mut self) {
        let ruling = |(id, batch): (&BatchId, &Batch)| {
            let check = self
                .batches
                .get(batch.record.summary.awaits.as_ref().filter(|_| batch.is_open())?)?;
            (!check.is_open()).then(|| (id.clone(), check.bases_fail_and_patches_pass()))
        };
        for (id, may_start) in self.batches.iter().filter_map(ruling).collect::<Vec<_>>() {
            let Some(batch) = self.batches.get_mut(&id) else { continue };
            if may_start {
                batch.record.summary.awaits = None;
            } else {
                batch.record.summary.state = BatchState::Cancelled;
            }
            self.changed.insert(id);
        }
    }

    pub(super) fn leases_of(&self, batch: &BatchId) -> Vec<AttemptId> {
        self.leases.keys().filter(|attempt| attempt.batch == *batch).cloned().collect()
    }
}
