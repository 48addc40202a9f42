//! What the worker holds, shared between its stream and its attempts.

use std::{
    collections::BTreeMap,
    fs::File,
    sync::{Arc, Mutex, MutexGuard},
};

use thunderjar_common::{
    fleet::Need,
    ids::{AttemptId, CommitId},
    status::Phase,
};
use tokio::sync::watch;

use super::health::Health;
use crate::{attempt::Observer, network::Spending, sandbox::StopFlag, workspace::Slot};

pub struct Held {
    pub phase: Phase,
    pub stop: StopFlag,
    pub log: Option<Arc<File>>,
    pub spending: Spending,
}

#[derive(Default)]
pub struct WorkerState {
    pub held: BTreeMap<AttemptId, Held>,
    pub idle: Vec<Slot>,
    /// The disk is low even with every idle slot emptied.
    pub has_nothing_to_free: bool,
    pub health: Health,
    /// For each probe so far, why a run cannot have it, if it cannot.
    pub refusals: BTreeMap<Need, Option<String>>,
    pub draining: bool,
    /// Why the coordinator will not have this worker.
    pub rejected: Option<String>,
}

impl WorkerState {
    /// Prefers a slot that already holds the commit, then one that holds nothing of value.
    pub fn take_slot(&mut self, commit: &CommitId) -> Option<Slot> {
        let merit = |slot: &Slot| {
            let has_snapshot = slot.snapshots.entries().any(|entry| entry.commit == *commit);
            (slot.warm_for.as_ref() == Some(commit), has_snapshot, slot.warm_for.is_none())
        };
        let best = (0..self.idle.len()).rev().max_by_key(|&index| merit(&self.idle[index]))?;
        Some(self.idle.remove(best))
    }

    pub fn is_executing(&self) -> bool {
        self.held.values().any(|held| held.phase != Phase::Deliver)
    }
}

#[derive(Default)]
pub struct SharedState {
    state: Mutex<WorkerState>,
    changes: watch::Sender<()>,
}

impl SharedState {
    pub fn read(&self) -> MutexGuard<'_, WorkerState> {
        self.state.lock().expect("no holder panics")
    }

    /// Changes the state and wakes all who wait on it.
    pub fn update<T>(&self, change: impl FnOnce(&mut WorkerState) -> T) -> T {
        let value = change(&mut self.read());
        self.changes.send_replace(());
        value
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub async fn wait_for<T>(&self, mut find: impl FnMut(&mut WorkerState) -> Option<T>) -> T {
        let mut changes = self.changes();
        loop {
            if let Some(found) = find(&mut self.read()) {
                return found;
            }
            changes.changed().await.ok();
        }
    }
}

/// An attempt that the worker holds, for as long as this lives.
pub struct AttemptHandle {
    pub state: Arc<SharedState>,
    pub attempt: AttemptId,
    stop: StopFlag,
    spending: Spending,
}

impl AttemptHandle {
    /// `None` if the attempt is already held.
    pub fn issue(shared: &Arc<SharedState>, attempt: AttemptId, phase: Phase) -> Option<Self> {
        let (stop, changes) = (StopFlag::default(), shared.changes.clone());
        let spending = Spending::new(move || changes.send_replace(()));
        shared.update(|state| {
            let std::collections::btree_map::Entry::Vacant(place) =
                state.held.entry(attempt.clone())
            else {
                return None;
            };
            place.insert(Held { phase, stop: stop.clone(), log: None, spending: spending.clone() });
            Some(Self { state: shared.clone(), attempt, stop, spending })
        })
    }
}

impl Observer for AttemptHandle {
    /// The next report carries it. Sending one for each phase would only slow short runs.
    fn phase(&self, phase: Phase) {
        self.state
            .read()
            .held
            .get_mut(&self.attempt)
            .into_iter()
            .for_each(|held| held.phase = phase);
    }

    fn log(&self, file: Arc<File>) {
        self.state
            .read()
            .held
            .get_mut(&self.attempt)
            .into_iter()
            .for_each(|held| held.log = Some(file.clone()));
    }

    fn stop_flag(&self) -> StopFlag {
        self.stop.clone()
    }

    fn spending(&self) -> Spending {
        self.spending.clone()
    }
}

impl Drop for AttemptHandle {
    fn drop(&mut self) {
        self.state.update(|state| state.held.remove(&self.attempt));
    }
}
