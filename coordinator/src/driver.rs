//! The one thread that owns the scheduler. It handles a group of requests, commits their writes
//! together, and only then lets orders and replies out.

use std::{
    collections::HashMap,
    sync::{Arc, mpsc},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use thunderjar_common::{
    ids::{BatchId, BlobId},
    status::{BatchState, BatchStatus},
};
use tokio::sync::{mpsc::UnboundedSender, oneshot, watch};
use tonic::Status;

use crate::{
    metrics::Metrics,
    schedule::{LinkId, Now, Order, Scheduler},
    store::Store,
};

const TICK: Duration = Duration::from_millis(200);
const LARGEST_GROUP: usize = 512;

type Reply = Box<dyn FnOnce() + Send>;
type Job = Box<dyn FnOnce(&mut Core) -> Result<Reply> + Send>;

/// What a request may touch while it has its turn.
pub struct Core {
    pub scheduler: Scheduler,
    pub store: Arc<Store>,
    pub now: Now,
    /// Dropping a sender ends that worker's stream.
    pub links: HashMap<LinkId, UnboundedSender<Order>>,
    /// To be stored with the next commit.
    pub small_artifacts: HashMap<BlobId, Vec<u8>>,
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
        };
        for record in core.store.batches()? {
            if record.summary.state == BatchState::Open {
                core.load(&record.summary.id)?;
            }
        }
        for lease in core.store.leases()? {
            core.load(&lease.attempt.batch)?;
            core.scheduler.load_lease(lease, now);
        }
        Ok(core)
    }

    /// Makes sure that the scheduler knows the batch, if it is stored.
    pub fn load(&mut self, id: &BatchId) -> Result<()> {
        if !self.scheduler.knows(id)
            && let Some(record) = self.store.batch(id)?
        {
            self.scheduler.load(Arc::new(self.store.plan(id)?), record, &self.store.journal(id)?);
        }
        Ok(())
    }

    /// The batch's status, and the length of its journal.
    pub fn status(&mut self, id: &BatchId) -> Result<Option<(BatchStatus, u64)>> {
        if let Some(live) = self.scheduler.batch_status(id, self.now) {
            return Ok(Some(live));
        }
        Ok(self
            .store
            .batch(id)?
            .map(|record| (BatchStatus::at_rest(record.summary), record.journal_length)))
    }

    fn commit(&mut self, metrics: &Metrics) -> Result<()> {
        let effects = self.scheduler.take_effects(self.now);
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
            let replies = group.map(|job| job(&mut self)).collect::<Result<Vec<_>>>()?;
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
    /// The receiver fires if the store fails. sled cannot write after that, and the scheduler is
    /// ahead of the disk, so the process must restart.
    pub fn start(core: Core, metrics: Arc<Metrics>) -> (Self, oneshot::Receiver<Result<()>>) {
        let (jobs, queue) = mpsc::channel();
        let (notify, changes) = watch::channel(());
        let (ended, on_end) = oneshot::channel();
        std::thread::spawn(move || ended.send(core.run(&queue, &notify, &metrics)));
        (Self { jobs, changes }, on_end)
    }

    /// Runs `job` in its turn, and returns its answer once its writes are on disk. An error from
    /// `job` is a failure of the store and ends the driver; a refusal belongs inside `T`.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Core) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |core| {
            let value = job(core)?;
            Ok(Box::new(move || drop(reply.send(value))))
        });
        self.jobs.send(job).ok();
        answer.await.map_err(|_| {
            Status::unavailable("the coordinator cannot write to its store and is stopping")
        })
    }
}
