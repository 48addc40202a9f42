//! A file system that holds only what is granted, in user, process and IPC namespaces.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::sandbox::grants::{Access, Grants};

const SUPERVISOR: &str = "/.thunderjar";
/// Root becomes `nobody`: PostgreSQL refuses to run as root, and `tar` would try to set owners.
const NOBODY: &str = "65534";

/// The command line, up to and including the supervisor, which is process 1: when it ends, the
/// kernel ends the rest.
pub fn bubblewrap(grants: &Grants, temp: &Path, supervisor: &Path) -> Result<Vec<OsString>> {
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
    add(&[&"--bind", &temp, &"/tmp"]);
    // Mount points are never made in a folder that a run could swap for a link.
    let paths = grants
        .rules()
        .map(|(path, _)| path)
        .chain(grants.loose_links().map(|(link, _)| link.as_path()));
    let below_temp = paths.filter(|path| path.starts_with("/tmp") && path.iter().count() > 3);
    for folder in
        below_temp.map(|path| path.iter().take(3).collect()).collect::<BTreeSet<PathBuf>>()
    {
        add(&[&"--tmpfs", &folder]);
    }
    for (path, access) in grants.rules() {
        match access {
            Access::Read => add(&[&"--ro-bind", &path, &path]),
            Access::Write => add(&[&"--bind", &path, &path]),
            Access::None if path.is_dir() => add(&[&"--tmpfs", &path]),
            Access::None => add(&[&"--ro-bind", &"/dev/null", &path]),
        }
    }
    for (link, target) in grants.loose_links() {
        add(&[&"--symlink", target, link]);
    }
    add(&[&"--proc", &"/proc", &"--dev", &"/dev", &"--ro-bind", &supervisor, &SUPERVISOR]);
    add(&[&"--remount-ro", &"/", &SUPERVISOR]);
    Ok(line)
}
