//! A slot's folders as its runs see them.

use std::{fs, io, path::PathBuf};

use super::{Area, Slot};
use crate::sandbox::{Mount, Sandbox};

/// Short, plain and the same in every slot, so that nothing in a test depends on it.
const ROOT: &str = "/sandbox";
const USERS_FILE: &str = "passwd";
const SYSTEM_USERS: &str = "/etc/passwd";
/// Who root is in a sandbox that can mount.
const NOBODY: u32 = 65534;

pub struct RunPaths {
    real: [PathBuf; 4],
    /// Set where the sandbox can mount.
    users: Option<PathBuf>,
}

impl RunPaths {
    pub fn new(slot: &Slot, sandbox: &Sandbox) -> io::Result<Self> {
        let users = sandbox.can_mount().then(|| slot.private(USERS_FILE));
        let paths = Self { real: Area::ALL.map(|area| slot.area(area)), users };
        if let Some(file) = &paths.users {
            let users = paths.users_with_home();
            if !fs::read_to_string(file).is_ok_and(|written| written == users) {
                fs::write(file, users)?;
            }
        }
        Ok(paths)
    }

    pub fn are_real(&self) -> bool {
        self.users.is_none()
    }

    pub fn of(&self, area: Area) -> PathBuf {
        match area {
            _ if self.are_real() => self.real[area as usize].clone(),
            Area::Temp => "/tmp".into(),
            _ => [ROOT, area.name()].iter().collect(),
        }
    }

    /// Those that a run gets at their own path.
    pub fn writable(&self) -> Vec<PathBuf> {
        if self.are_real() { self.real.to_vec() } else { Vec::new() }
    }

    pub fn mounts(&self) -> Vec<Mount> {
        let Some(users) = self.users.clone() else { return Vec::new() };
        let mount = |area: Area| Mount {
            real: self.real[area as usize].clone(),
            seen: self.of(area),
            is_writable: true,
        };
        let mut mounts = Vec::from([Area::Work, Area::Home, Area::Exchange].map(mount));
        if fs::exists(SYSTEM_USERS).unwrap_or(false) {
            mounts.push(Mount { real: users, seen: SYSTEM_USERS.into(), is_writable: false });
        }
        mounts
    }

    /// Java, ssh and others take the home from this file, and not from `$HOME`.
    fn users_with_home(&self) -> String {
        let (user, group) = match rustix::process::geteuid().as_raw() {
            0 => (NOBODY, NOBODY),
            user => (user, rustix::process::getegid().as_raw()),
        };
        let all = fs::read_to_string(SYSTEM_USERS).unwrap_or_default();
        let (own, others): (Vec<_>, Vec<_>) =
            all.lines().partition(|line| line.split(':').nth(2) == Some(&user.to_string()));
        let name = own.first().and_then(|line| line.split(':').next()).unwrap_or("developer");
        let home = self.of(Area::Home);
        format!("{}\n{name}:x:{user}:{group}::{}:/bin/sh\n", others.join("\n"), home.display())
    }
}
