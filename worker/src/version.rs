//! Asks a CLI for its version.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use thunderjar_common::{
    pattern::pattern, plan::ExtraPaths, process::Ending, shell::quote, words::clip,
};

use crate::sandbox::{Job, Needs, Reach, Sandbox, StopFlag};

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
    let scratch = tempfile::tempdir()?;
    let [home, temp] = ["home", "tmp"].map(|name| scratch.path().join(name));
    [&home, &temp].into_iter().try_for_each(fs::create_dir)?;
    let mut variables = sandbox.variables().clone();
    for (name, folder) in [("HOME", &home), ("TMPDIR", &temp)] {
        variables.insert(name.into(), folder.to_string_lossy().into_owned());
    }
    let writable = vec![home.clone(), temp.clone()];
    let programs = vec![program.to_owned()];
    let mut session = sandbox.session(&Needs {
        writable,
        mounts: Vec::new(),
        temp,
        extra,
        programs,
        origin: None,
        copies: Vec::new(),
        reach: Reach::Sealed,
    })?;
    let mut output = Vec::new();
    let job = Job { command: version_command(program), folder: home, variables, ..Job::default() };
    let ending = session.start(job)?.wait(VERSION_TIMEOUT, &StopFlag::default(), &mut output)?;
    let output = String::from_utf8_lossy(&output);
    ensure!(ending == Ending::Exited(0), "--version failed: {}", clip(output.trim(), 300));
    version_in(&output).context("--version printed no version")
}
