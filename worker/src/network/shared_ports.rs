//! Keeps a fixed port from changing a grade, where runs share the machine's network.
//!
//! While a run is graded, this watches for any new listener on a port that is no slot's own. It may be
//! the tests' or a neighbour's, so the run is graded again with no other under way, and the
//! project's later runs are graded so from the start.

use std::{
    collections::{BTreeSet, HashSet},
    sync::{Condvar, Mutex, MutexGuard, OnceLock, mpsc},
    thread,
    time::Duration,
};

use thunderjar_common::ids::ProjectId;

use crate::{
    sandbox::{StopFlag, listening_ports},
    steps::Stopped,
    workspace::Ports,
};

const POLL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct SharedPorts {
    /// Those that listened before any run did.
    usual: OnceLock<BTreeSet<u16>>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    together: usize,
    waiting_to_be_alone: usize,
    is_one_alone: bool,
    listening_projects: HashSet<ProjectId>,
}

/// A run's place on the network, for as long as this lives.
pub struct Turn<'a> {
    ports: &'a SharedPorts,
    project: &'a ProjectId,
    stop: StopFlag,
    /// `None` while it waits.
    is_alone: Option<bool>,
}

impl SharedPorts {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    /// Waits while another run is alone, or waits to be.
    pub fn join<'a>(&'a self, project: &'a ProjectId, stop: StopFlag) -> Result<Turn<'a>, Stopped> {
        self.usual.get_or_init(listening_ports);
        let mut state =
            self.wait_until(&stop, |it| !it.is_one_alone && it.waiting_to_be_alone == 0)?;
        state.together += 1;
        Ok(Turn { ports: self, project, stop, is_alone: Some(false) })
    }

    fn wait_until(
        &self,
        stop: &StopFlag,
        is_met: fn(&State) -> bool,
    ) -> Result<MutexGuard<'_, State>, Stopped> {
        let mut state = self.state();
        while !is_met(&state) {
            if stop.is_raised() {
                return Err(Stopped);
            }
            state = self.changed.wait_timeout(state, POLL * 10).expect("no holder panics").0;
        }
        Ok(state)
    }

    /// Does `work`, and returns whether any new listener was there meanwhile.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> (T, bool) {
        thread::scope(|scope| {
            let (working, ended) = mpsc::channel::<()>();
            let watcher = scope.spawn(move || {
                while !self.has_new_listener() {
                    if ended.recv_timeout(POLL) != Err(mpsc::RecvTimeoutError::Timeout) {
                        return self.has_new_listener();
                    }
                }
                true
            });
            let done = work();
            drop(working);
            (done, watcher.join().expect("it does not panic"))
        })
    }

    pub fn has_new_listener(&self) -> bool {
        let listening = listening_ports();
        let is_usual = |port: &u16| self.usual.get().is_some_and(|usual| usual.contains(port));
        listening.iter().any(|port| !is_usual(port) && !Ports::is_slots_own(*port, &listening))
    }
}

impl Turn<'_> {
    pub fn is_alone(&self) -> bool {
        self.is_alone == Some(true)
    }

    pub fn is_known_to_listen(&self) -> bool {
        self.ports.state().listening_projects.contains(self.project)
    }

    /// The run's own processes must have ended, since it gives way to others first.
    pub fn go_alone(&mut self) -> Result<(), Stopped> {
        if self.is_alone() {
            return Ok(());
        }
        {
            let mut state = self.ports.state();
            state.listening_projects.insert(self.project.clone());
            state.waiting_to_be_alone += 1;
        }
        self.leave();
        let free = self.ports.wait_until(&self.stop, |it| !it.is_one_alone && it.together == 0);
        let waited = free.map(|mut state| state.is_one_alone = true);
        self.ports.state().waiting_to_be_alone -= 1;
        self.is_alone = waited.is_ok().then_some(true);
        waited
    }

    fn leave(&mut self) {
        match self.is_alone.take() {
            Some(true) => self.ports.state().is_one_alone = false,
            Some(false) => self.ports.state().together -= 1,
            None => {}
        }
        self.ports.changed.notify_all();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}
