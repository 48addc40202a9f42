//! Stands in for the `linux` module elsewhere: no sandbox, and process groups in place of a reaper.

use std::{
    ffi::OsString,
    path::Path,
    process::{Child, Command},
};

use anyhow::{Result, bail};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::grants::Grants;

pub const ADOPTS_ORPHANS: bool = false;

pub fn adopt_orphans() -> Result<()> {
    Ok(())
}

pub fn children() -> Vec<Pid> {
    Vec::new()
}

pub fn boot_id() -> Option<String> {
    None
}

pub fn bubblewrap(_: &Grants, _: &Path, _: &Path) -> Result<Vec<OsString>> {
    bail!("it needs Linux")
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LandlockRules {}

impl LandlockRules {
    pub fn new(_: &Grants) -> Self {
        Self {}
    }

    pub fn spawn(&self, _: Command) -> Result<Child> {
        bail!("it needs Linux")
    }
}
