//! How a caller follows work that takes a while, and stops it.

use std::sync::Arc;

use thunderjar_common::{
    ids::{BatchId, CommitId},
    plan::Plan,
    result::RunResult,
    status::BatchStatus,
};
use tokio::sync::Notify;

use crate::mine::MiningPhase;

/// Text in an event may be a user's or an agent's.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Something that is allowed, but was probably not meant.
    Warning(&'a str),
    /// Runs are about to start. From here on, stop them with the [`Interrupter`], not by exiting.
    Starting,

    BaseCheckStarted,
    BaseCheckEnded {
        bases: &'a [RunResult],
        solutions: &'a [RunResult],
    },
    /// The batch with the agents is now followed.
    BatchStarted {
        id: &'a BatchId,
        plan: &'a Plan,
    },
    /// Of any batch that is followed, about once a second and on every change.
    Status(&'a BatchStatus),
    /// `done` of the batch's `runs` have a result. Base checks and other gradings send none.
    RunFinished {
        result: &'a RunResult,
        done: usize,
        runs: u32,
    },
    /// Runs go on, and the connection is tried again.
    CoordinatorOutOfReach,
    /// After an interrupt. Another one leaves without waiting for the runs to stop.
    Stopping,
    /// No more statuses of this batch follow.
    FollowingEnded,

    Validating {
        tasks: usize,
        runs: u32,
    },
    /// Each solution is graded once without each hunk of its code.
    TryingHunks(usize),
    Regrading {
        results: u32,
    },

    /// One more commit of the history has been read.
    CommitRead,
    CandidatesFound {
        commits: usize,
        candidates: usize,
    },
    Candidate {
        commit: &'a CommitId,
        subject: &'a str,
        phase: MiningPhase<'a>,
    },
}

#[derive(Clone, Default)]
pub struct Interrupter(Arc<Notify>);

impl Interrupter {
    /// Cancels the batch that is followed, or else the next one.
    pub fn interrupt(&self) {
        self.0.notify_one();
    }
}

pub struct Monitor {
    receive: Box<dyn Fn(Event)>,
    interrupter: Interrupter,
}

impl Monitor {
    pub fn new(receive: impl Fn(Event) + 'static, interrupter: Interrupter) -> Self {
        Self { receive: Box::new(receive), interrupter }
    }

    pub(crate) fn send(&self, event: Event) {
        (self.receive)(event);
    }

    pub(crate) async fn interrupted(&self) {
        self.interrupter.0.notified().await;
    }
}

/// It ignores every event, and is never interrupted.
impl Default for Monitor {
    fn default() -> Self {
        Self::new(|_| {}, Interrupter::default())
    }
}
