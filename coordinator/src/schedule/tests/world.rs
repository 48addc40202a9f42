use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use serde_json::json;
use thunderjar_common::{
    fleet::{Capabilities, ProbeAnswer, WorkerReport},
    ids::{AttemptId, BatchId},
    plan::{AgentStep, Environment, Harness, Install, Origin, Plan},
    result::{ErrorKind, Execution, Outcome, RunError},
    status::Phase,
};

use crate::schedule::*;

pub const LOST_AFTER: Duration = Duration::from_secs(20);

pub fn plan(tasks: usize, harnesses: &[&str], trials: u32) -> Plan {
    let task = |number| {
        json!({
            "id": format!("t{number}"), "text": "", "commit": format!("c{number}"), "timeout": Duration::ZERO, "measurements": [],
            "protect": [], "restoreTests": true, "solutionTests": [], "solutionDeletes": [], "environment": 0,
        })
    };
    let arm = |name| json!({ "model": "m", "harness": name, "prompt": "p", "install": Install::default(), "agent": AgentStep::Harness(Harness::default()) });
    serde_json::from_value(json!({
        "project": "p", "experiment": "e", "submittedBy": "u", "environments": [Environment::of(Origin::Bundle.into())],
        "tasks": (0..tasks).map(task).collect::<Vec<_>>(), "arms": harnesses.iter().map(arm).collect::<Vec<_>>(),
        "trials": trials, "seed": 1, "shortCircuit": true, "requires": [], "storedTrials": [], "fixedRuns": {},
    }))
    .unwrap()
}

pub fn execution(outcome: Result<Outcome, ErrorKind>) -> Execution {
    let mut execution = Execution::begun(SystemTime::UNIX_EPOCH);
    execution.usage.cost_usd = Some(1.0);
    match outcome {
        Ok(outcome) => execution.outcome = outcome,
        Err(kind) => execution.end_in_error(RunError::new(kind, "")),
    }
    execution
}

/// Only what was written, as the store would keep it.
#[derive(Default)]
pub struct Disk {
    pub plans: BTreeMap<BatchId, Arc<Plan>>,
    pub records: BTreeMap<BatchId, BatchRecord>,
    pub leases: BTreeMap<AttemptId, Lease>,
    pub journals: BTreeMap<BatchId, Vec<Entry>>,
}

pub struct SimulatedWorker {
    /// Its `held` is filled in when it is sent.
    pub report: WorkerReport,
    pub capabilities: Capabilities,
    pub link: Option<LinkId>,
    /// Under way on the stream, in each direction.
    pub orders: VecDeque<Order>,
    pub reports: VecDeque<WorkerReport>,
    pub running: BTreeSet<AttemptId>,
    pub stopped: BTreeSet<AttemptId>,
    pub outbox: BTreeMap<AttemptId, Execution>,
}

pub struct World {
    pub scheduler: Scheduler,
    pub disk: Disk,
    pub workers: Vec<SimulatedWorker>,
    pub now: Now,
    /// Every attempt that a worker began, in order.
    pub launches: Vec<AttemptId>,
    links: u64,
}

impl World {
    pub fn new(slots: &[u32]) -> Self {
        let worker = |(number, &slots)| SimulatedWorker {
            report: WorkerReport::idle(
                format!("w{number}").parse().unwrap(),
                format!("w{number}").parse().unwrap(),
                slots,
            ),
            capabilities: Capabilities::with([]),
            link: None,
            orders: VecDeque::new(),
            reports: VecDeque::new(),
            running: BTreeSet::new(),
            stopped: BTreeSet::new(),
            outbox: BTreeMap::new(),
        };
        let now = Now { wall: SystemTime::UNIX_EPOCH, steady: Instant::now() };
        let workers = slots.iter().enumerate().map(worker).collect();
        Self {
            scheduler: Scheduler::new(LOST_AFTER, now),
            disk: Disk::default(),
            workers,
            now,
            launches: Vec::new(),
            links: 0,
        }
    }

    pub fn load(&mut self, id: &BatchId) {
        if !self.scheduler.knows(id) {
            let journal = self.disk.journals.get(id).map_or(&[][..], Vec::as_slice);
            self.scheduler.load(
                self.disk.plans[id].clone(),
                self.disk.records[id].clone(),
                journal,
            );
        }
    }

    pub fn commit(&mut self) {
        let effects = self.scheduler.take_effects(self.now);
        for write in effects.writes {
            match write {
                Write::Plan(id, plan) => drop(self.disk.plans.insert(id, plan)),
                Write::Batch(record) => {
                    drop(self.disk.records.insert(record.summary.id.clone(), record))
                }
                Write::Lease(lease) => drop(self.disk.leases.insert(lease.attempt.clone(), lease)),
                Write::Release(attempt) => drop(self.disk.leases.remove(&attempt)),
                Write::Regrade(..) => unreachable!("no plan here regrades"),
                Write::Journal { batch, index, entry, .. } => {
                    let journal = self.disk.journals.entry(batch).or_default();
                    assert_eq!(index, journal.len() as u64, "a journal entry would be overwritten");
                    journal.push(entry);
                }
            }
        }
        for (link, order) in effects.orders {
            self.workers
                .iter_mut()
                .filter(|worker| worker.link == Some(link))
                .for_each(|worker| worker.orders.push_back(order.clone()));
        }
    }

    pub fn submit(&mut self, id: &str, plan: Plan) -> BatchId {
        self.scheduler.submit(id.parse().unwrap(), Arc::new(plan), self.now).unwrap();
        self.commit();
        id.parse().unwrap()
    }

    /// Whatever was not committed is gone, and so are the streams.
    pub fn restart_coordinator(&mut self) {
        self.scheduler = Scheduler::new(LOST_AFTER, self.now);
        self.disk.plans.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| self.load(id));
        self.disk
            .leases
            .values()
            .for_each(|lease| self.scheduler.load_lease(lease.clone(), self.now));
        (0..self.workers.len()).for_each(|worker| self.cut(worker, false));
    }

    pub fn cut(&mut self, worker: usize, coordinator_notices: bool) {
        let worker = &mut self.workers[worker];
        if let Some(link) = worker.link.take().filter(|_| coordinator_notices) {
            self.scheduler.disconnect(&worker.report.worker, link);
        }
        worker.orders.clear();
        worker.reports.clear();
        worker.report.orders_seen = 0;
    }

    pub fn pass(&mut self, time: Duration) {
        for _ in 0..time.as_secs() {
            self.now.steady += Duration::from_secs(1);
            let closed = self.scheduler.tick(self.now);
            for worker in 0..self.workers.len() {
                if self.workers[worker].link.is_some_and(|link| closed.contains(&link)) {
                    self.cut(worker, false);
                }
            }
            self.commit();
        }
    }

    /// Dials first, if it must.
    pub fn send_report(&mut self, worker: usize) {
        self.links += 1;
        let worker = &mut self.workers[worker];
        worker.link.get_or_insert(LinkId(self.links));
        let running = worker.running.iter().map(|attempt| (attempt.clone(), Phase::Agent));
        let held = running
            .chain(worker.outbox.keys().map(|attempt| (attempt.clone(), Phase::Deliver)))
            .collect();
        worker.reports.push_back(WorkerReport { held, ..worker.report.clone() });
    }

    pub fn receive_report(&mut self, worker: usize) {
        if let (Some(report), Some(link)) =
            (self.workers[worker].reports.pop_front(), self.workers[worker].link)
        {
            report.held.keys().for_each(|attempt| self.load(&attempt.batch));
            assert!(self.scheduler.report(
                link,
                &self.workers[worker].capabilities,
                report,
                self.now
            ));
        }
    }

    pub fn receive_order(&mut self, worker: usize) {
        let worker = &mut self.workers[worker];
        let Some(order) = worker.orders.pop_front() else { return };
        worker.report.orders_seen += 1;
        match order {
            Order::EndSpending(_) => unreachable!("these workers report no spending"),
            Order::Start(attempt, ..) => {
                self.launches.push(attempt.clone());
                worker.running.insert(attempt);
            }
            Order::Stop(attempt) => drop(worker.stopped.insert(attempt)),
            Order::Probe(need) => {
                worker
                    .report
                    .answers
                    .push(ProbeAnswer { need, refusal: Some("has no x on its PATH".into()) });
            }
            Order::Drain | Order::TakeNewId => {}
        }
    }

    pub fn finish(
        &mut self,
        worker: usize,
        attempt: &AttemptId,
        outcome: Result<Outcome, ErrorKind>,
    ) {
        let worker = &mut self.workers[worker];
        assert!(worker.running.remove(attempt));
        let outcome =
            if worker.stopped.contains(attempt) { Ok(Outcome::Cancelled) } else { outcome };
        worker.outbox.insert(attempt.clone(), execution(outcome));
    }

    /// The worker forgets the result only if the answer reaches it.
    pub fn deliver(&mut self, worker: usize, attempt: &AttemptId, is_answered: bool) {
        self.load(&attempt.batch);
        self.scheduler
            .deliver(attempt, self.workers[worker].outbox[attempt].clone(), self.now)
            .unwrap();
        if is_answered {
            self.commit();
            self.workers[worker].outbox.remove(attempt);
        }
    }

    /// Lets every message arrive, and the answers to them, with nothing going wrong.
    pub fn settle(&mut self) {
        for worker in (0..self.workers.len()).cycle().take(3 * self.workers.len()) {
            for attempt in self.workers[worker].outbox.keys().cloned().collect::<Vec<_>>() {
                self.deliver(worker, &attempt, true);
            }
            self.send_report(worker);
            while !self.workers[worker].reports.is_empty() {
                self.receive_report(worker);
            }
            self.commit();
            while !self.workers[worker].orders.is_empty() {
                self.receive_order(worker);
            }
        }
    }

    pub fn running(&self) -> Vec<(usize, AttemptId)> {
        self.workers
            .iter()
            .enumerate()
            .flat_map(|(index, worker)| {
                worker.running.iter().map(move |attempt| (index, attempt.clone()))
            })
            .collect()
    }

    pub fn finish_all(&mut self, outcome: Result<Outcome, ErrorKind>) {
        self.running().iter().for_each(|(worker, attempt)| self.finish(*worker, attempt, outcome));
        self.settle();
    }

    pub fn attempts(&self, batch: &BatchId) -> impl Iterator<Item = &AttemptRecord> {
        self.disk.journals.get(batch).into_iter().flatten().filter_map(|entry| match entry {
            Entry::Attempt(attempt) => Some(attempt),
            Entry::Resumed | Entry::Regraded(..) => None,
        })
    }
}
