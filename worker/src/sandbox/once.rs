//! Runs one short command as a run would, but outside any slot.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use thunderjar_common::{plan::ExtraPaths, process::Ending};

use super::{Job, Needs, Reach, Sandbox, StopFlag};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Returns how it ended, and its output. It starts in `folder`, or else in its empty HOME.
pub fn run_once(
    sandbox: &Sandbox,
    command: &str,
    folder: Option<&Path>,
    extra: &ExtraPaths,
    programs: Vec<PathBuf>,
) -> Result<(Ending, String)> {
    let scratch = tempfile::tempdir()?;
    let [home, temp] = ["home", "tmp"].map(|name| scratch.path().join(name));
    [&home, &temp].into_iter().try_for_each(fs::create_dir)?;
    let mut variables = sandbox.variables().clone();
    for (name, folder) in [("HOME", &home), ("TMPDIR", &temp)] {
        variables.insert(name.into(), folder.to_string_lossy().into_owned());
    }
    let folder = folder.unwrap_or(&home).to_owned();
    let writable = vec![home, temp.clone(), folder.clone()];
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
    let job = Job { command: command.to_owned(), folder, variables, ..Job::default() };
    let ending = session.start(job)?.wait(TIMEOUT, &StopFlag::default(), &mut output)?;
    Ok((ending, String::from_utf8_lossy_owned(output)))
}

/// Whether `command` succeeds in `folder`, and writes nothing into its HOME.
pub fn try_in_folder(sandbox: &Sandbox, folder: &Path, command: &str) -> Result<bool> {
    let command = format!("(\n{command}\n) && test -z \"$(ls -A ~)\"");
    Ok(run_once(sandbox, &command, Some(folder), &ExtraPaths::default(), Vec::new())?.0
        == Ending::Exited(0))
}
