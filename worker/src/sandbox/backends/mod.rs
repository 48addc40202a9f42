//! The ways of confining a run, one to a file.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
mod unconfined;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thunderjar_common::result::SandboxKind;

use super::grants::Grants;

/// Those of this system, the best first.
pub const BACKENDS: &[&dyn Backend] = &[
    #[cfg(target_os = "linux")]
    &bubblewrap::Bubblewrap,
    #[cfg(target_os = "linux")]
    &landlock::Landlock,
    &unconfined::Unconfined,
];

/// Where a session has files that last as long as it does, if it has a file system of its own.
pub const IN_MEMORY: [&str; 2] = ["/dev/shm", "/var/tmp"];

/// A file or folder that a run sees at another path.
pub struct Mount {
    pub real: PathBuf,
    pub seen: PathBuf,
    pub is_writable: bool,
}

pub trait Backend: Sync {
    fn kind(&self) -> SandboxKind;

    /// How to hold a session to `grants`. `temp` stands in for `/tmp`, where that can be done.
    fn confine(
        &self,
        grants: &Grants,
        temp: &Path,
        mounts: &[Mount],
        supervisor: &Path,
    ) -> Result<Confinement>;

    /// Whether it can be given any [`Mount`].
    fn can_mount(&self) -> bool {
        false
    }

    /// Whether a run can tell that a file exists which it may not read.
    fn shows_closed_files(&self) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct Confinement {
    /// What stands before the supervisor on its command line, and makes the session's namespaces.
    pub wrapper: Vec<OsString>,
    /// The supervisor's program, as it is seen from inside.
    pub supervisor: OsString,
    /// For each command.
    pub restriction: Option<Restriction>,
    /// What keeps the commands and the services from signalling each other, if the services are to
    /// share the wrapper. Without it they get a supervisor beside the session's.
    pub separation: Option<Restriction>,
    /// Whether a granted path lies in `/tmp`, so that emptying the temporary folder takes it away.
    pub has_mounts_in_temp: bool,
}

impl Confinement {
    fn unwrapped(supervisor: &Path, restriction: Option<Restriction>) -> Self {
        Self {
            wrapper: Vec::new(),
            supervisor: supervisor.into(),
            restriction,
            separation: None,
            has_mounts_in_temp: false,
        }
    }
}

/// What the supervisor binds a command to, as it starts it.
#[derive(Clone, Serialize, Deserialize)]
pub enum Restriction {
    #[cfg(target_os = "linux")]
    Landlock(landlock::Rules),
}

impl Restriction {
    pub fn spawn(&self, command: Command) -> Result<Child> {
        match *self {
            #[cfg(target_os = "linux")]
            Self::Landlock(ref rules) => rules.spawn(command),
        }
    }
}
