//! Asks a CLI for its version.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use thunderjar_common::{
    pattern::pattern, plan::ExtraPaths, process::Ending, shell::quote, words::clip,
};

use crate::sandbox::{Sandbox, run_once};

pub const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// Away from the worktree, where it could leave files.
pub fn version_command(program: &Path) -> String {
    format!("cd \"$TMPDIR\" && {} --version", quote(&program.to_string_lossy()))
}

/// A warning may come first, so the last line that has a version counts.
fn version_in(output: &str) -> Option<String> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^| )v?(\d+\.\d+[\w.+-]*)"));
    output.lines().rev().find_map(|line| Some(VERSION.captures(line)?[1].to_owned()))
}

/// Some CLIs take seconds to answer, so `ask` runs once for each build of a program.
pub fn remembered_version(program: &Path, ask: impl FnOnce() -> Option<String>) -> Option<String> {
    static KNOWN: Mutex<BTreeMap<(PathBuf, i64, SystemTime), String>> = Mutex::new(BTreeMap::new());
    let known = || KNOWN.lock().expect("no holder panics");
    let real = program.canonicalize().ok()?;
    let metadata = real.metadata().ok()?;
    // npm gives every file the same time of modification.
    let changed = std::os::unix::fs::MetadataExt::ctime(&metadata);
    let build = (real, changed, metadata.modified().ok()?);
    if let Some(version) = known().get(&build) {
        return Some(version.clone());
    }
    let version = version_in(&ask()?)?;
    known().insert(build, version.clone());
    Some(version)
}

/// Starts the program as a run would, so this also shows that it works in the sandbox.
pub fn installed_version(program: &Path, sandbox: &Sandbox, extra: &ExtraPaths) -> Result<String> {
    let (ending, output) =
        run_once(sandbox, &version_command(program), None, extra, vec![program.to_owned()])?;
    ensure!(ending == Ending::Exited(0), "--version failed: {}", clip(output.trim(), 300));
    version_in(&output).context("--version printed no version")
}
