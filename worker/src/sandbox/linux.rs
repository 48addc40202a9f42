//! Finds a command's descendants, including those that start a session of their own.

use std::{collections::HashMap, fs};

use anyhow::Result;
use rustix::process::{DumpableBehavior, Pid, getpid, set_child_subreaper, set_dumpable_behavior};

pub const ADOPTS_ORPHANS: bool = true;

pub fn adopt_orphans() -> Result<()> {
    // Keeps the command from tracing its supervisor or borrowing its descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

struct Process {
    id: i32,
    parent: i32,
    is_stopped: bool,
}

fn processes() -> impl Iterator<Item = Process> {
    let read = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name before the last `)` may hold anything. The state and the parent follow it.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut fields = fields.split_whitespace();
        Some(Process {
            id,
            is_stopped: fields.next()? == "T",
            parent: fields.next()?.parse().ok()?,
        })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read)
}

pub fn children() -> Vec<Pid> {
    let children = processes().filter(|process| process.parent == getpid().as_raw_pid());
    children.filter_map(|child| Pid::from_raw(child.id)).collect()
}

/// Whether a signal has stopped `command`, or a process below it.
pub fn has_stopped_process(command: Pid) -> bool {
    let all: HashMap<_, _> = processes().map(|process| (process.id, process)).collect();
    all.values().filter(|process| process.is_stopped).any(|stopped| {
        let line = std::iter::successors(Some(stopped), |process| all.get(&process.parent));
        line.take(all.len()).any(|process| process.id == command.as_raw_pid())
    })
}

/// How many processes the kernel has killed for want of memory, on the whole machine.
pub fn memory_kills() -> Option<u64> {
    let counters = fs::read_to_string("/proc/vmstat").ok()?;
    counters.lines().find_map(|line| line.strip_prefix("oom_kill "))?.parse().ok()
}

/// Changes when the machine restarts, after which files that were never synced are in doubt.
pub fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}
