//! The one thread that owns the scheduler. It handles a group of requests, commits their writes
//! together, and only then lets orders and replies out.

use std::{
    collections::HashMap,
    sync::{Arc, mpsc},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use thunderjar_common::{
    ids::{BatchId, BlobId, ResultId, UserName},
    result::Outcome,
    status::{BatchState, BatchStatus, BatchSummary},
};
use tokio::sync::{mpsc::UnboundedSender, oneshot, watch};
use tonic::Status;

use crate::{
    metrics::Metrics,
    schedule::{BatchRecord, LinkId, Now, Order, Refusal, Scheduler, Write},
    store::Store,
};

const TICK: Duration = Duration::from_millis(200);
const LARGEST_GROUP: usize = 512;

type Reply = Box<dyn FnOnce() + Send>;
type Job = Box<dyn FnOnce(&mut Core) -> Reply + Send>;

/// What a request may touch while it has its turn.
pub struct Core {
    pub scheduler: Scheduler,
    pub store: Arc<Store>,
    pub now: Now,
    /// Dropping a sender ends that worker's stream.
    pub links: HashMap<LinkId, UnboundedSender<Order>>,
    /// To be stored with the next commit.
    pub small_artifacts: HashMap<BlobId, Vec<u8>>,
    /// The batches that could not be loaded, and why.
    unreadable: HashMap<BatchId, String>,
    /// Of those, the ones to store as cancelled with the next commit.
    abandoned: Vec<BatchRecord>,
}

fn now() -> Now {
    Now { wall: SystemTime::now(), steady: Instant::now() }
}

impl Core {
    pub fn recover(store: Arc<Store>, lost_after: Duration) -> Result<Self> {
        let now = now();
        let mut core = Self {
            scheduler: Scheduler::new(lost_after, now),
            store,
            now,
            links: HashMap::new(),
            small_artifacts: HashMap::new(),
            unreadable: HashMap::new(),
            abandoned: Vec::new(),
        };
        for record in core.store.batches()? {
            if record.summary.state == BatchState::Open {
                core.load(&record.summary.id).ok();
            }
        }
        for lease in core.store.leases()? {
            if core.load(&lease.attempt.batch).is_ok() {
                core.scheduler.load_lease(lease, now);
            }
        }
        Ok(core)
    }

    /// Makes sure that the scheduler knows the batch, if it is stored.
    pub fn load(&mut self, id: &BatchId) -> Result<(), Refusal> {
        if self.scheduler.knows(id) {
            return Ok(());
        }
        let Err(error) = self.read(id) else {
            self.unreadable.remove(id);
            return Ok(());
        };
        let why = format!("{error:#}");
        if self.unreadable.insert(id.clone(), why.clone()).is_none() {
            tracing::error!(batch = %id, "cannot read the batch, and going on without it: {why}");
        }
        Err(Refusal::UnreadableBatch(id.clone(), why))
    }

    fn read(&mut self, id: &BatchId) -> Result<()> {
        if let Some(record) = self.store.batch(id)? {
            self.scheduler.load(Arc::new(self.store.plan(id)?), record, &self.store.journal(id)?);
        }
        Ok(())
    }

    fn record(&self, id: &BatchId) -> Result<BatchRecord, Refusal> {
        let record = self
            .store
            .batch(id)
            .map_err(|error| Refusal::UnreadableBatch(id.clone(), format!("{error:#}")))?;
        record.ok_or_else(|| Refusal::UnknownBatch(id.clone()))
    }

    /// `user` is `None` where the cancel is forced, which also closes a batch that cannot be loaded.
    pub fn cancel(&mut self, id: &BatchId, user: Option<&UserName>) -> Result<(), Refusal> {
        match (self.load(id), user) {
            (Ok(()), _) => self.scheduler.cancel(id, user),
            (refused, Some(_)) => refused,
            (Err(_), None) => {
                let mut record = self.record(id)?;
                if record.summary.state == BatchState::Open {
                    record.summary.state = BatchState::Cancelled;
                    self.abandoned.push(record);
                }
                Ok(())
            }
        }
    }

    /// The batch's status, and the length of its journal.
    pub fn status(&mut self, id: &BatchId) -> Result<(BatchStatus, u64), Refusal> {
        match self.scheduler.batch_status(id, self.now) {
            Some(live) => Ok(live),
            None => {
                self.record(id).map(|record| (self.at_rest(record.summary), record.journal_length))
            }
        }
    }

    /// The status of a batch that the scheduler does not hold.
    pub fn at_rest(&self, summary: BatchSummary) -> BatchStatus {
        let why = self.unreadable.get(&summary.id).filter(|_| summary.state == BatchState::Open);
        let refusal = why.map(|why| Refusal::UnreadableBatch(summary.id.clone(), why.clone()));
        let waiting = refusal.iter().map(ToString::to_string).collect();
        BatchStatus {
            summary,
            running: Vec::new(),
            waiting,
            stuck: refusal.is_some(),
            interrupted: false,
        }
    }

    fn follow_regrade(&mut self, id: &ResultId, outcome: Outcome) -> Result<()> {
        // A TIMEOUT stays one.
        let changed =
            self.store.row(id)?.filter(|row| ![outcome, Outcome::Timeout].contains(&row.outcome));
        if let Some((batch, position)) = changed.and_then(|row| row.batch.zip(row.position))
            && self.load(&batch).is_ok()
        {
            self.scheduler.follow_regrade(&batch, position, outcome);
        }
        Ok(())
    }

    fn commit(&mut self, metrics: &Metrics) -> Result<()> {
        let mut effects = self.scheduler.take_effects(self.now);
        let mut has_regrades = false;
        for write in &effects.writes {
            if let Write::Regrade(id, regrading) = write {
                self.follow_regrade(id, regrading.outcome)?;
                has_regrades = true;
            }
        }
        if has_regrades {
            let more = self.scheduler.take_effects(self.now);
            effects.writes.extend(more.writes);
            effects.orders.extend(more.orders);
        }
        effects.writes.extend(self.abandoned.drain(..).map(Write::Batch));
        self.store.write(&effects.writes, std::mem::take(&mut self.small_artifacts))?;
        metrics.observe(&effects.writes);
        for (link, order) in effects.orders {
            if let Some(stream) = self.links.get(&link) {
                // If the stream has broken, the worker's next report shows what it missed.
                stream.send(order).ok();
            }
        }
        Ok(())
    }

    fn run(
        mut self,
        jobs: &mpsc::Receiver<Job>,
        changes: &watch::Sender<()>,
        metrics: &Metrics,
    ) -> Result<()> {
        let mut next_tick = Instant::now() + TICK;
        loop {
            let first = match jobs.recv_timeout(next_tick.saturating_duration_since(Instant::now()))
            {
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                received => received.ok(),
            };
            self.now = now();
            if self.now.steady >= next_tick {
                next_tick = self.now.steady + TICK;
                for link in self.scheduler.tick(self.now) {
                    self.links.remove(&link);
                }
                metrics.sample(&self.scheduler);
            }
            let group = first.into_iter().chain(jobs.try_iter()).take(LARGEST_GROUP);
            let replies: Vec<_> = group.map(|job| job(&mut self)).collect();
            self.commit(metrics)?;
            replies.into_iter().for_each(|reply| reply());
            changes.send_replace(());
        }
    }
}

#[derive(Clone)]
pub struct Driver {
    jobs: mpsc::Sender<Job>,
    /// Fires after every commit.
    pub changes: watch::Receiver<()>,
}

impl Driver {
    /// The receiver fires if the store fails. The scheduler is then ahead of the disk, so the
    /// process must restart.
    pub fn start(core: Core, metrics: Arc<Metrics>) -> (Self, oneshot::Receiver<Result<()>>) {
        let (jobs, queue) = mpsc::channel();
        let (notify, changes) = watch::channel(());
        let (ended, on_end) = oneshot::channel();
        std::thread::spawn(move || ended.send(core.run(&queue, &notify, &metrics)));
        (Self { jobs, changes }, on_end)
    }

    /// Runs `job` in its turn, and returns its answer once its writes are on disk. Every worker waits
    /// meanwhile, so a job does nothing but schedule.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Core) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |core| {
            let value = job(core);
            Box::new(move || drop(reply.send(value)))
        });
        self.jobs.send(job).ok();
        answer.await.map_err(|_| {
            Status::unavailable("the coordinator cannot write to its store and is stopping")
        })
    }
}
