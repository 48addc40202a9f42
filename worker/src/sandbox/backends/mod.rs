//! The ways of confining a run, one to a file.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod closed_ports;
#[cfg(target_os = "linux")]
mod landlock;
mod unconfined;

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thunderjar_common::{network::NetworkKind, result::SandboxKind};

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

    /// How it keeps a session from the network, on this machine.
    fn seal(&self) -> Seal {
        Seal::None
    }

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
    /// What keeps the commands and the services from signalling each other in one wrapper, where the kernel can.
    pub separation: Option<Restriction>,
    /// Whether a granted path lies in `/tmp`, so that emptying the temporary folder takes it away.
    pub has_mounts_in_temp: bool,
    pub seal: Seal,
}

#[derive(Clone)]
pub enum Seal {
    /// These arguments of the wrapper give a session a network of its own.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only bubblewrap has it"))]
    Namespace(&'static [&'static str]),
    #[cfg(target_os = "linux")]
    ClosedPorts,
    None,
}

impl Seal {
    pub fn kind(&self) -> NetworkKind {
        match self {
            Self::Namespace(_) => NetworkKind::Sealed,
            #[cfg(target_os = "linux")]
            Self::ClosedPorts => NetworkKind::Restricted,
            Self::None => NetworkKind::Open,
        }
    }

    pub fn spawn(&self, mut launcher: Command) -> io::Result<Child> {
        match self {
            #[cfg(target_os = "linux")]
            Self::ClosedPorts => closed_ports::spawn(launcher),
            _ => launcher.spawn(),
        }
    }
}

impl Confinement {
    fn unwrapped(supervisor: &Path, restriction: Option<Restriction>, seal: Seal) -> Self {
        Self {
            wrapper: Vec::new(),
            supervisor: supervisor.into(),
            restriction,
            separation: None,
            has_mounts_in_temp: false,
            seal,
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
