//! The one way in which a process of a run is started.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use thunderjar_common::{plan::ExtraPaths, result::SandboxKind};

use super::{
    Policy, Process,
    grants::{Access, Grants},
    machine::{Machine, grant_program},
    platform,
    supervisor::{Request, SUPERVISOR_ARGUMENT},
    toolchains::SOUGHT_IN_PARENTS,
};

pub type Environment = BTreeMap<String, String>;

/// A way of confining processes that has been shown to work on this machine.
pub struct Sandbox {
    pub(super) kind: SandboxKind,
    pub(super) machine: Machine,
    pub(super) policy: Policy,
    pub(super) supervisor: PathBuf,
}

/// What one attempt needs beyond what the machine gives every run.
pub struct Needs<'a> {
    pub writable: Vec<PathBuf>,
    /// The one of `writable` that stands in for `/tmp`, where the sandbox can do that.
    pub temp: PathBuf,
    pub extra: &'a ExtraPaths,
    /// Programs and scripts that the plan's commands start by absolute path.
    pub programs: Vec<PathBuf>,
    /// The repository that the plan names, if it is on this machine.
    pub origin: Option<&'a Path>,
}

/// The confinement of one attempt.
pub struct Cell {
    launcher: Vec<std::ffi::OsString>,
    landlock: Option<platform::LandlockRules>,
}

pub struct Job<'a> {
    /// For `sh -c`.
    pub command: &'a str,
    pub folder: &'a Path,
    /// All of it: nothing else is inherited.
    pub environment: &'a Environment,
    /// Without a file, standard input is at its end.
    pub input: Option<&'a Path>,
    /// Whether standard error is told apart from standard output.
    pub split_streams: bool,
    /// Whether what the command leaves running lives on, until the [`Process`] is dropped.
    pub keeps_services: bool,
}

impl Sandbox {
    pub fn kind(&self) -> SandboxKind {
        self.kind
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The allow-listed part of the worker's environment.
    pub fn environment(&self) -> &Environment {
        &self.machine.environment
    }

    /// The user's real HOME.
    pub fn home(&self) -> Option<&Path> {
        self.machine.home.as_deref()
    }

    /// Where a run would find this program.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.environment().get("PATH"), "/").ok()
    }

    /// Tools look for settings in every folder above the worktree. Landlock lets them see such a
    /// file but not read it, which cargo, for one, takes as fatal.
    pub fn stumbling_block_above(&self, folder: &Path) -> Option<PathBuf> {
        let above = folder.ancestors().filter(|_| self.kind == SandboxKind::Landlock);
        above
            .flat_map(|folder| SOUGHT_IN_PARENTS.iter().map(|name| folder.join(name)))
            .find(|path| path.exists())
    }

    pub fn expand_home(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .ok()
            .zip(self.home())
            .map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
    }

    pub fn cell(&self, needs: &Needs) -> Result<Cell> {
        let grants = self.grants(needs)?;
        let mut launcher = match self.kind {
            SandboxKind::Bubblewrap => {
                platform::bubblewrap(&grants, &needs.temp, &self.supervisor)?
            }
            _ => vec![self.supervisor.clone().into()],
        };
        launcher.push(SUPERVISOR_ARGUMENT.into());
        let landlock =
            (self.kind == SandboxKind::Landlock).then(|| platform::LandlockRules::new(&grants));
        Ok(Cell { launcher, landlock })
    }

    fn grants(&self, needs: &Needs) -> Result<Grants> {
        let mut grants = self.machine.grants.clone();
        let is_allowed = |program: &&PathBuf| {
            program.canonicalize().is_ok_and(|real| self.policy.check_path(&real).is_ok())
        };
        let programs = || needs.programs.iter().filter(is_allowed);
        programs().for_each(|program| grant_program(&mut grants, self.home(), program));
        self.policy.checkouts.iter().for_each(|checkout| grants.revoke(checkout));
        if let Some(origin) = needs.origin.and_then(|origin| origin.canonicalize().ok()) {
            self.policy.check_path(&origin)?;
            grants.revoke(&origin);
        }
        // Of a checkout, a run gets the one script that its command names.
        programs()
            .filter(|program| program.is_file())
            .for_each(|program| grants.set(program, Access::Read));
        for (paths, access) in
            [(&needs.extra.read, Access::Read), (&needs.extra.write, Access::Write)]
        {
            for path in paths.iter().map(|path| self.expand_home(path)) {
                // A fleet's machines differ, so a path may be missing from some.
                let Ok(real) = path.canonicalize() else { continue };
                self.policy.check_path(&real)?;
                grants.set(path, access);
            }
        }
        self.policy.sealed.iter().for_each(|sealed| grants.revoke(sealed));
        needs.writable.iter().for_each(|path| grants.set(path, Access::Write));
        Ok(grants)
    }
}

impl Cell {
    /// `idle` is an earlier process of this cell, whose command has ended by itself.
    pub fn spawn(&self, job: &Job, idle: Option<Process>) -> Result<Process> {
        let request = Request {
            command: job.command.to_owned(),
            folder: job.folder.to_owned(),
            environment: job.environment.clone(),
            input: job.input.map(Path::to_owned),
            split_streams: job.split_streams,
            keeps_services: job.keeps_services,
            landlock: self.landlock.clone(),
        };
        let mut process = idle.map_or_else(|| self.launch(), Ok)?;
        process.start(&request).map(|()| process)
    }

    fn launch(&self) -> Result<Process> {
        let mut launcher = Command::new(&self.launcher[0]);
        launcher.args(&self.launcher[1..]).env_clear().current_dir("/");
        let is_direct = self.launcher.len() == 2;
        if !is_direct {
            // Ctrl-C must reach the worker alone. The supervisor starts a session for itself.
            std::os::unix::process::CommandExt::process_group(&mut launcher, 0);
        }
        Process::launch(launcher).context("cannot start the sandbox")
    }
}
