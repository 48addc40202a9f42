//! Holds a command to its run's limits. The supervisor looks a few times a second, which needs no
//! privilege, and misses a short peak.

use std::{fmt, time::Duration};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use sysinfo::{MemoryRefreshKind, System};
use thunderjar_common::plan::Limits;

use super::{platform, process_tree::ProcessTree};

pub(super) const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A machine is short of memory with less than this part of it left.
const RESERVE: u64 = 16;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunLimits {
    memory: Limit,
    pub(super) processes: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    Memory(u64),
    /// It holds only while the machine is short of memory.
    ShareOfMemory(u64),
    Processes(u32),
}

pub struct MachineMemory {
    pub total: u64,
    pub available: u64,
}

/// Of the container, where that has a limit.
pub fn machine_memory() -> Result<MachineMemory> {
    let mut system = System::new().context("cannot find out how much memory this machine has")?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let (total, available) = (system.total_memory(), system.available_memory());
    Ok(match system.cgroup_limits().filter(|limits| limits.total_memory < total) {
        Some(limits) => MachineMemory {
            total: limits.total_memory,
            available: available.min(limits.total_memory.saturating_sub(limits.rss)),
        },
        None => MachineMemory { total, available },
    })
}

/// One of the processes below a supervisor.
pub(super) struct Descendant {
    pub id: Pid,
    pub resident_bytes: u64,
}

impl RunLimits {
    /// `share` is the memory that falls to one slot.
    pub fn new(limits: Limits, share: u64) -> Self {
        Self {
            memory: limits.memory.map_or(Limit::ShareOfMemory(share), Limit::Memory),
            processes: limits.processes.unwrap_or(Limits::USUAL_PROCESSES),
        }
    }

    /// Too many processes end the command. Too much memory ends the largest process, as the kernel would.
    pub(super) fn enforce(self, command: Pid) -> Option<Limit> {
        let processes = platform::descendants();
        if processes.len() > self.processes as usize {
            ProcessTree::kill_command(command);
            return Some(Limit::Processes(self.processes));
        }
        let (Limit::Memory(most) | Limit::ShareOfMemory(most)) = self.memory else { return None };
        let is_short = || machine_memory().is_ok_and(|it| it.available < it.total / RESERVE);
        // The quick figure counts shared pages once for each process, and the exact one is slow.
        let exact = |it: &Descendant| platform::own_bytes(it.id).unwrap_or(it.resident_bytes);
        let is_over = processes.iter().map(|it| it.resident_bytes).sum::<u64>() > most
            && (matches!(self.memory, Limit::Memory(_)) || is_short())
            && processes.iter().map(exact).sum::<u64>() > most;
        let largest = processes.iter().max_by_key(|it| it.resident_bytes).filter(|_| is_over)?;
        kill_process(largest.id, Signal::KILL).ok();
        Some(self.memory)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Memory(bytes) => write!(
                f,
                "used more than {} of memory, so its largest process was killed; see `limits.memory`",
                ByteSize(bytes)
            ),
            Self::ShareOfMemory(bytes) => write!(
                f,
                "used more than its share of {} as the machine ran short of memory, so its largest process was killed; use fewer slots",
                ByteSize(bytes)
            ),
            Self::Processes(count) => {
                write!(f, "had more than {count} processes, and was ended; see `limits.processes`")
            }
        }
    }
}
