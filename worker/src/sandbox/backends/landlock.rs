//! Confinement by Landlock, which needs nothing installed and no namespaces.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow};
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde::{Deserialize, Serialize};
use thunderjar_common::result::SandboxKind;

use super::{Backend, Confinement, Mount, Restriction, Seal, closed_ports};
use crate::sandbox::grants::{Access, Grants};

/// Older kernels cannot stop a truncation, or refuse every move between folders.
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

pub struct Landlock;

impl Backend for Landlock {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Landlock
    }

    fn confine(
        &self,
        grants: &Grants,
        _: &Path,
        _: &[Mount],
        supervisor: &Path,
    ) -> Result<Confinement> {
        let rules = Rules { files: Some(FileRules::new(grants)) };
        Ok(Confinement::unwrapped(supervisor, Some(Restriction::Landlock(rules)), self.seal()))
    }

    fn seal(&self) -> Seal {
        if closed_ports::are_supported() { Seal::ClosedPorts } else { Seal::None }
    }

    fn shows_closed_files(&self) -> bool {
        true
    }
}

/// A command that is bound by any cannot trace or, from Linux 6.12, signal what it did not start.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rules {
    files: Option<FileRules>,
}

fn signal_scope() -> Result<RulesetCreated> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    Ok(required.scope(Scope::Signal)?.create()?)
}

impl Rules {
    /// `None` where the kernel cannot enforce them.
    pub fn for_signals_alone() -> Option<Self> {
        static WORKS: LazyLock<bool> = LazyLock::new(|| signal_scope().is_ok());
        WORKS.then_some(Self { files: None })
    }

    /// Landlock binds the calling thread and its children. A thread of its own does the spawning,
    /// so the supervisor stays outside, where the command cannot signal it.
    pub fn spawn(&self, mut command: Command) -> Result<Child> {
        let confined = || {
            match &self.files {
                Some(files) => files.restrict_this_thread()?,
                None => _ = signal_scope()?.restrict_self()?,
            }
            Ok(command.spawn()?)
        };
        std::thread::scope(|scope| scope.spawn(confined).join())
            .map_err(|_| anyhow!("the confining thread panicked"))?
    }
}

/// Landlock can only allow, so a folder with something closed in it is listed part by part.
#[derive(Clone, Default, Serialize, Deserialize)]
struct FileRules {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    list: Vec<PathBuf>,
}

impl FileRules {
    fn new(grants: &Grants) -> Self {
        let changes: Vec<_> = grants.rules().collect();
        let mut rules = Self::default();
        for &(path, access) in &changes {
            rules.allow(path, access, &changes);
        }
        rules
    }

    fn allow(&mut self, path: &Path, access: Access, changes: &[(&Path, Access)]) {
        let within =
            changes.iter().filter(|(inner, less)| *less < access && inner.starts_with(path));
        let Some(least) = within.map(|(_, less)| *less).min() else {
            match access {
                Access::Read => self.read.push(path.into()),
                Access::Write => self.write.push(path.into()),
                Access::None | Access::Names => {}
            }
            return;
        };
        // The right to list reaches into what is closed. In /etc, names give nothing away.
        if least == Access::Names || path.starts_with("/etc") {
            self.list.push(path.into());
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        {
            let child = entry.path();
            if changes.iter().all(|(ruled, _)| *ruled != child) {
                self.allow(&child, access, changes);
            }
        }
    }

    fn restrict_this_thread(&self) -> Result<()> {
        if rustix::process::geteuid().is_root() {
            drop_capabilities();
        }
        let all = AccessFs::from_all(NEWEST);
        let devices = AccessFs::MakeBlock | AccessFs::MakeChar;
        // Semaphores are files here. Without the right to list, runs do not find each other's.
        let shared_memory = AccessFs::from_file(OLDEST) | AccessFs::MakeReg | AccessFs::RemoveFile;
        let read = AccessFs::from_read(NEWEST);
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(OLDEST))
            .context("it needs Linux 6.2 or later, with Landlock turned on")?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(all)?
            .scope(Scope::Signal)?
            .create()?
            .add_rules(path_beneath_rules(&self.read, read))?
            .add_rules(path_beneath_rules(["/proc"], read))?
            .add_rules(path_beneath_rules(&self.list, BitFlags::from(AccessFs::ReadDir)))?
            .add_rules(path_beneath_rules(&self.write, all & !devices))?
            .add_rules(path_beneath_rules(DEVICES, AccessFs::from_file(NEWEST)))?
            .add_rules(path_beneath_rules(["/dev/shm"], shared_memory))?
            .restrict_self()?;
        Ok(())
    }
}

/// Root keeps what installers and `runuser` need, and loses modules, raw devices and the like.
fn drop_capabilities() {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::KILL;
    for (_, capability) in
        CapabilitySet::all().iter_names().filter(|(_, capability)| !kept.contains(*capability))
    {
        // This fails for one that the kernel does not know, and in a container that has few.
        remove_capability_from_bounding_set(capability).ok();
    }
}
