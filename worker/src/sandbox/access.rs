//! What a run may use of this machine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use thunderjar_agents::Credentials;
use thunderjar_common::{
    fleet::Need,
    network::NetworkKind,
    plan::{ExtraPaths, Harness, Variables},
    process::EnvVars,
    result::SandboxKind,
    toolchains::{MirrorFile, PackageName, sought_in_parents},
};

use super::{
    Mount, Policy, Reach,
    backends::Backend,
    grants::{Access, Grants},
    machine::{Machine, grant_program},
};
use crate::sandbox::SandboxSession;

/// A way of confining processes that has been shown to work on this machine.
pub struct Sandbox {
    pub(super) backend: &'static dyn Backend,
    pub(super) machine: Machine,
    pub(super) policy: Policy,
    pub(super) supervisor: PathBuf,
    /// Why each better one did not work.
    pub(super) failures: Vec<String>,
}

/// What one attempt needs beyond what the machine gives every run.
pub struct Needs<'a> {
    pub writable: Vec<PathBuf>,
    /// What a run sees at other paths. It needs a sandbox that [`Sandbox::can_mount`].
    pub mounts: Vec<Mount>,
    /// The folder that stands in for `/tmp`, where the sandbox can do that.
    pub temp: PathBuf,
    pub extra: &'a ExtraPaths,
    /// Programs and scripts that the plan's commands start by absolute path.
    pub programs: Vec<PathBuf>,
    /// The repository that the plan names, if it is on this machine.
    pub origin: Option<&'a Path>,
    /// The installed copies of the project, from [`Sandbox::copies_of`].
    pub copies: Vec<PathBuf>,
    pub reach: Reach,
}

impl Sandbox {
    pub fn kind(&self) -> SandboxKind {
        self.backend.kind()
    }

    /// What it can do for a run that does not ask for the open network.
    pub fn network(&self) -> NetworkKind {
        self.backend.seal().kind()
    }

    pub fn failures(&self) -> &[String] {
        &self.failures
    }

    /// Where these packages are installed within a run's reach, unless `extra` grants just that.
    pub fn copies_of(&self, packages: &[PackageName], extra: &ExtraPaths) -> Vec<PathBuf> {
        let copies = self.machine.package_folders.copies_of(packages, &self.machine.grants);
        let granted =
            Vec::from_iter(extra.read.iter().chain(&extra.write).map(|it| self.expand_home(it)));
        let is_granted = |copy: &PathBuf| granted.iter().any(|path| copy.starts_with(path));
        copies
            .into_iter()
            .filter(|copy| self.kind() != SandboxKind::None && !is_granted(copy))
            .collect()
    }

    pub fn can_mount(&self) -> bool {
        self.backend.can_mount()
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The allow-listed part of the worker's environment.
    pub fn variables(&self) -> &EnvVars {
        &self.machine.variables
    }

    pub fn mirrors(&self) -> &[MirrorFile] {
        &self.machine.mirrors
    }

    /// Those of its variables that only the first `setup` gets with their passwords.
    pub fn mirror_logins(&self) -> &EnvVars {
        &self.machine.mirror_logins
    }

    /// The user's real HOME.
    pub fn home(&self) -> Option<&Path> {
        self.machine.home.as_deref()
    }

    /// Where a run would find this program.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        which::which_in(name, self.variables().get("PATH"), "/").ok()
    }

    /// Why a run cannot have this here, as words that follow the worker's name.
    pub fn refusal_of(&self, need: &Need) -> Option<String> {
        let refused = match need {
            Need::Program(name) => {
                return self
                    .find_program(name)
                    .is_none()
                    .then(|| format!("has no {name} on its PATH"));
            }
            Need::Variable(name) => self.policy.check_variable(name),
            Need::Path(path) => {
                self.policy.check_path(&self.expand_home(path).canonicalize().ok()?)
            }
        };
        refused.err().map(|error| format!("refuses the run: {error}"))
    }

    /// Tools look for settings in every folder above the worktree. Landlock lets them see such a
    /// file but not read it, which cargo, for one, takes as fatal.
    pub fn unreadable_parent_config(&self, folder: &Path) -> Option<PathBuf> {
        let above = folder.ancestors().filter(|_| self.backend.shows_closed_files());
        above
            .flat_map(|folder| sought_in_parents().map(|name| folder.join(name)))
            .find(|path| path.exists())
    }

    pub fn expand_home(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .ok()
            .zip(self.home())
            .map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
    }

    pub fn credentials(&self, harness: &Harness, shared: &Variables) -> Option<Credentials> {
        Credentials::gather(harness, shared, self.home(), self.policy.project.as_deref(), |name| {
            self.policy.check_variable(name).is_ok()
        })
    }

    /// Nothing is started until its first command.
    pub fn session(&self, needs: &Needs) -> Result<SandboxSession> {
        self.backend
            .confine(&self.grants(needs)?, &needs.temp, &needs.mounts, &self.supervisor)
            .map(|confinement| SandboxSession::new(confinement, needs.reach))
    }

    fn grants(&self, needs: &Needs) -> Result<Grants> {
        let mut grants = self.machine.grants.clone();
        let is_allowed = |program: &&PathBuf| {
            program.canonicalize().is_ok_and(|real| self.policy.check_path(&real).is_ok())
        };
        let programs = || needs.programs.iter().filter(is_allowed);
        programs().for_each(|program| grant_program(&mut grants, self.home(), program));
        for copy in needs.copies.iter().filter_map(|copy| copy.canonicalize().ok()) {
            if grants.access_to(&copy) > Access::Names {
                grants.revoke(&copy);
                grants.set(copy, Access::Names);
            }
        }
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
