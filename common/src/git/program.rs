//! Runs `git`, and lets one repository read another's objects.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{durable, durable::if_found};

/// `git` for one git directory, with the user's credentials but without prompts or hooks.
pub fn git_command(git_dir: &Path) -> Command {
    let mut git = Command::new("git");
    // These are set when Thunderjar itself is started from a git hook.
    for name in [
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
        "GIT_NAMESPACE",
    ] {
        git.env_remove(name);
    }
    git.env("GIT_DIR", git_dir).env("GIT_TERMINAL_PROMPT", "0");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
    git.stdin(Stdio::null());
    git
}

/// Lets the repository at `git_dir` read the objects of `origin` in place.
pub fn borrow_objects(git_dir: &Path, origin: &Path) -> std::io::Result<()> {
    let folders = [origin.join("objects")].into_iter().chain(materialized_objects(origin));
    let lines: Vec<_> =
        folders.map(|folder| folder.into_os_string().into_encoded_bytes()).collect();
    // Other slots may be reading the list.
    durable::write(&git_dir.join("objects/info/alternates"), &lines.join(&b'\n'))?;
    if_found(fs::remove_file(git_dir.join("shallow")))?;
    if_found(fs::copy(origin.join("shallow"), git_dir.join("shallow"))).map(drop)
}

/// Where in a git directory the commits are that hold submodules and LFS files as ordinary files:
/// a bare repository.
pub const MATERIALIZED_REPOSITORY: &str = "thunderjar/filled";

/// The objects of that repository, if it exists.
pub fn materialized_objects(git_dir: &Path) -> Option<PathBuf> {
    Some(git_dir.join(MATERIALIZED_REPOSITORY).join("objects")).filter(|path| path.exists())
}
