//! Stands in for `linux.rs` elsewhere, with process groups in place of a reaper.

use std::collections::BTreeSet;

use anyhow::Result;
use rustix::process::Pid;

use super::limits::Descendant;

pub const ADOPTS_ORPHANS: bool = false;

pub fn adopt_orphans() -> Result<()> {
    Ok(())
}

pub fn children() -> Vec<Pid> {
    Vec::new()
}

pub fn descendants() -> Vec<Descendant> {
    Vec::new()
}

pub fn own_bytes(_: Pid) -> Option<u64> {
    None
}

pub fn listening_ports() -> BTreeSet<u16> {
    BTreeSet::new()
}

pub fn stray_packets() -> u64 {
    0
}

pub fn has_stopped_process(_: Pid) -> bool {
    false
}

pub fn memory_kills() -> Option<u64> {
    None
}

pub fn boot_id() -> Option<String> {
    None
}
