//! All the processes below a supervisor.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use rustix::{
    io::retry_on_intr,
    process::{
        Pid, Signal, WaitOptions, WaitStatus, kill_process, kill_process_group, wait, waitpid,
    },
};

use super::{messages::CommandExit, platform};

#[derive(Clone, Default)]
pub struct ProcessTree {
    /// The services' supervisor, until it is reaped and its id may become another process's.
    spared: Arc<Mutex<Option<Pid>>>,
}

impl ProcessTree {
    fn spared(&self) -> MutexGuard<'_, Option<Pid>> {
        self.spared.lock().expect("no holder panics")
    }

    /// This child, and what is below it, outlives the commands.
    pub fn spare(&self, child: Pid) {
        *self.spared() = Some(child);
    }

    pub fn wait_for_spared(&self) {
        if let Some(child) = self.spared().take() {
            retry_on_intr(|| waitpid(Some(child), WaitOptions::empty())).ok();
        }
    }

    /// An error means that there is no child.
    fn reap_one(&self, options: WaitOptions) -> rustix::io::Result<Option<(Pid, WaitStatus)>> {
        let reaped = retry_on_intr(|| wait(options))?;
        self.spared().take_if(|spared| reaped.is_some_and(|(pid, _)| pid == *spared));
        Ok(reaped)
    }

    /// Reaps the children that have ended. Returns whether any is left.
    pub fn reap(&self) -> bool {
        loop {
            match self.reap_one(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                left => return left.is_ok(),
            }
        }
    }

    /// Reaps orphans until `command` itself has ended.
    pub fn wait_for(&self, command: Pid) -> CommandExit {
        while let Ok(Some((pid, status))) = self.reap_one(WaitOptions::empty()) {
            if pid == command {
                let code = status.exit_status().map(|code| CommandExit::Code(code as u8));
                return code
                    .unwrap_or(CommandExit::Signal(status.terminating_signal().unwrap_or(0)));
            }
        }
        CommandExit::Signal(Signal::KILL.as_raw())
    }

    /// It may have left its process group.
    pub fn kill_command(command: Pid) {
        kill_process_group(command, Signal::KILL).ok();
        kill_process(command, Signal::KILL).ok();
    }

    /// Signals what `command` has left. A killed parent hands us its children, so this goes on
    /// until there are none. Nothing else reaps meanwhile, so each living descendant has an
    /// ancestor among the children that are listed.
    pub fn end(&self, command: Pid, signal: Signal, patience: Option<Duration>) {
        if !platform::ADOPTS_ORPHANS {
            kill_process_group(command, signal).ok();
        }
        let (started, mut told) = (Instant::now(), Vec::new());
        while self.reap() && patience.is_none_or(|patience| started.elapsed() < patience) {
            let (mut children, spared) = (platform::children(), *self.spared());
            children.retain(|&child| Some(child) != spared);
            if children.is_empty() && spared.is_some() {
                return;
            }
            for child in children {
                if signal == Signal::KILL || !told.contains(&child) {
                    kill_process(child, signal).ok();
                    told.push(child);
                }
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
