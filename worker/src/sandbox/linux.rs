//! Finds a command's descendants, including those that start a session of their own.

use std::fs;

use anyhow::Result;
use rustix::process::{DumpableBehavior, Pid, getpid, set_child_subreaper, set_dumpable_behavior};

pub const ADOPTS_ORPHANS: bool = true;

pub fn adopt_orphans() -> Result<()> {
    // Keeps the command from tracing its supervisor or borrowing its descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub fn children() -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name before the last `)` may hold anything. The state and the parent follow it.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        (fields.split_whitespace().nth(1)?.parse() == Ok(getpid().as_raw_pid())).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// Changes when the machine restarts, after which files that were never synced are in doubt.
pub fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}
