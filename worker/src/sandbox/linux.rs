//! Finds a command's descendants, including those that start a session of their own.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::{BufRead, BufReader},
};

use anyhow::Result;
use rustix::process::{DumpableBehavior, Pid, getpid, set_child_subreaper, set_dumpable_behavior};

use super::limits::Descendant;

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
    resident_pages: u64,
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
            resident_pages: fields.nth(19)?.parse().ok()?,
        })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read)
}

pub fn children() -> Vec<Pid> {
    let children = processes().filter(|process| process.parent == getpid().as_raw_pid());
    children.filter_map(|child| Pid::from_raw(child.id)).collect()
}

pub fn descendants() -> Vec<Descendant> {
    let mut by_parent: HashMap<_, Vec<_>> = HashMap::new();
    processes().for_each(|process| by_parent.entry(process.parent).or_default().push(process));
    let (mut found, mut parents) = (Vec::new(), vec![getpid().as_raw_pid()]);
    while let Some(parent) = parents.pop() {
        for Process { id, resident_pages, .. } in by_parent.remove(&parent).unwrap_or_default() {
            parents.push(id);
            let resident_bytes = resident_pages * rustix::param::page_size() as u64;
            found.extend(Pid::from_raw(id).map(|id| Descendant { id, resident_bytes }));
        }
    }
    found
}

/// The memory of a process that the kernel cannot take back, with shared pages split among their users.
pub fn own_bytes(process: Pid) -> Option<u64> {
    let sums = fs::read_to_string(format!("/proc/{}/smaps_rollup", process.as_raw_pid())).ok()?;
    let kib = |name: &str| {
        let line = sums.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    };
    Some((kib("Pss_Anon:")? + kib("Pss_Shmem:")?) << 10)
}

/// The TCP ports that anything listens on, in this network.
pub fn listening_ports() -> BTreeSet<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(fs::File::open);
    let port_of = |line: String| {
        let mut fields = line.split_whitespace();
        let port = u16::from_str_radix(fields.nth(1)?.rsplit(':').next()?, 16).ok();
        port.filter(|_| fields.nth(1) == Some("0A"))
    };
    // The listeners come first.
    let lines = tables.map(|table| BufReader::new(table).lines().map_while(Result::ok).skip(1));
    lines.flat_map(|lines| lines.map_while(port_of)).collect()
}

/// How many packets in this network found no way out, or no name server on its loopback.
pub fn stray_packets() -> u64 {
    let table = fs::read_to_string("/proc/net/snmp").unwrap_or_default();
    let lines = Vec::from_iter(table.lines().map(str::split_whitespace));
    let counters =
        lines.as_chunks().0.iter().cloned().flat_map(|[names, values]| names.zip(values));
    let stray = counters.filter(|(name, _)| ["OutNoRoutes", "NoPorts"].contains(name));
    stray.filter_map(|(_, value)| value.parse::<u64>().ok()).sum()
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
