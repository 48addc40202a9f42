//! Stands in for `linux.rs` elsewhere, with process groups in place of a reaper.

use anyhow::Result;
use rustix::process::Pid;

pub const ADOPTS_ORPHANS: bool = false;

pub fn adopt_orphans() -> Result<()> {
    Ok(())
}

pub fn children() -> Vec<Pid> {
    Vec::new()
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
