//! A file system that holds only what is granted, in user, process, IPC and network namespaces.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use thunderjar_common::result::SandboxKind;

use super::{Backend, Confinement, IN_MEMORY, Mount, Restriction, Seal, landlock::Rules};
use crate::sandbox::grants::{Access, Grants};

const SUPERVISOR: &str = "/.thunderjar";
/// Root becomes `nobody`: PostgreSQL refuses to run as root, and `tar` would try to set owners.
const NOBODY: &str = "65534";

pub struct Bubblewrap;

impl Backend for Bubblewrap {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Bubblewrap
    }

    fn confine(
        &self,
        grants: &Grants,
        temp: &Path,
        mounts: &[Mount],
        supervisor: &Path,
    ) -> Result<Confinement> {
        Ok(Confinement {
            wrapper: command_line(grants, temp, mounts, supervisor)?,
            has_mounts_in_temp: mount_points(grants).any(|path| path.starts_with("/tmp")),
            supervisor: SUPERVISOR.into(),
            restriction: None,
            separation: Rules::for_signals_alone().map(Restriction::Landlock),
            seal: self.seal(),
        })
    }

    /// Tests look up the machine's name, and that of the real one may need a name server.
    fn seal(&self) -> Seal {
        Seal::Namespace(&["--unshare-net", "--unshare-uts", "--hostname", "localhost"])
    }

    fn can_mount(&self) -> bool {
        true
    }
}

fn mount_points(grants: &Grants) -> impl Iterator<Item = &Path> {
    let links = grants.loose_links().map(|(link, _)| link.as_path());
    grants.rules().map(|(path, _)| path).chain(links)
}

/// The supervisor becomes process 1: when it ends, the kernel ends the rest.
fn command_line(
    grants: &Grants,
    temp: &Path,
    mounts: &[Mount],
    supervisor: &Path,
) -> Result<Vec<OsString>> {
    let program = which::which("bwrap").ok().context("bwrap is not on PATH")?;
    let mut line: Vec<OsString> = vec![program.into()];
    let mut add = |words: &[&dyn AsRef<OsStr>]| line.extend(words.iter().map(OsString::from));
    add(&[
        &"--unshare-user",
        &"--unshare-pid",
        &"--unshare-ipc",
        &"--as-pid-1",
        &"--cap-drop",
        &"ALL",
    ]);
    if rustix::process::geteuid().is_root() {
        add(&[&"--uid", &NOBODY, &"--gid", &NOBODY]);
    }
    // These come first, since a granted path may lie in any of them.
    add(&[&"--bind", &temp, &"/tmp", &"--dev", &"/dev", &"--tmpfs", &"/var/tmp"]);
    // Mount points are never made in a folder that a run could swap for a link.
    let top_in_writable = |path: &Path| {
        let within =
            |shared| Some((shared, path.strip_prefix(shared).ok()?.parent()?.iter().next()?));
        let (shared, top) = ["/tmp"].into_iter().chain(IN_MEMORY).find_map(within)?;
        Some(Path::new(shared).join(top))
    };
    let mut empty_folders: BTreeSet<PathBuf> =
        mount_points(grants).filter_map(top_in_writable).collect();
    empty_folders.iter().for_each(|folder| add(&[&"--tmpfs", folder]));
    for (path, access) in grants.rules() {
        match access {
            Access::Read => add(&[&"--ro-bind", &path, &path]),
            Access::Write => add(&[&"--bind", &path, &path]),
            _ if path.is_dir() => add(&[&"--tmpfs", &path]),
            _ => add(&[&"--ro-bind", &"/dev/null", &path]),
        }
        empty_folders.retain(|covered| !covered.starts_with(path));
        empty_folders.extend((access < Access::Read && path.is_dir()).then(|| path.into()));
    }
    for (link, target) in grants.loose_links() {
        add(&[&"--symlink", target, link]);
    }
    for Mount { real, seen, is_writable } in mounts {
        add(&[if *is_writable { &"--bind" } else { &"--ro-bind" }, real, seen]);
    }
    add(&[&"--proc", &"/proc", &"--ro-bind", &supervisor, &SUPERVISOR]);
    // Else an agent could move the folders above its worktree, and have another one graded.
    empty_folders.iter().for_each(|folder| add(&[&"--remount-ro", folder]));
    add(&[&"--remount-ro", &"/"]);
    Ok(line)
}
