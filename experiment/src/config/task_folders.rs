//! Tasks that are folders: `bench/tasks/<id>/` with `prompt.md` and `check.sh`.

use std::fs;

use anyhow::{Result, bail};
use thunderjar_common::{
    durable::if_found,
    ids::TaskId,
    measurement::{Definition, MeasurementKind},
    paths::RepoPath,
};

use super::{KeyPath, LoadedConfig, TaskConfig, load::read_toml, model::CheckOptions};

pub const TASKS_FOLDER: &str = "bench/tasks";
pub const CHECK_FILE: &str = "check.sh";
pub const TEXT_FILE: &str = "prompt.md";
/// Optional. It names the tests that must pass, one a line.
pub const MUST_PASS_FILE: &str = "must-pass.txt";
/// Optional. It takes a task's keys.
pub const SETTINGS_FILE: &str = "task.toml";

pub fn add_to(loaded: &mut LoadedConfig) -> Result<()> {
    let entries = if_found(fs::read_dir(loaded.root.join(TASKS_FOLDER)))?.into_iter().flatten();
    let mut names = entries
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect::<Result<Vec<_>>>()?;
    names.sort();
    for name in names {
        let folder: RepoPath = format!("{TASKS_FOLDER}/{name}").parse()?;
        let inside = |file: &str| loaded.root.join(folder.as_path()).join(file);
        let in_config =
            name.parse::<TaskId>().is_ok_and(|id| loaded.config.tasks.contains_key(&id));
        match (inside(TEXT_FILE).is_file(), inside(CHECK_FILE).is_file()) {
            (true, true) if in_config => bail!(
                "task {name} is both in the config and in {folder}; keep one, and put a folder's other keys in its {SETTINGS_FILE}"
            ),
            (true, true) => {}
            (true, false) if !in_config => bail!(
                "{folder} has no {CHECK_FILE}; add a script that exits 0 once the task is done"
            ),
            (false, true) if !in_config => {
                bail!("{folder} has no {TEXT_FILE}; add the text that the agent gets")
            }
            _ => continue,
        }
        let at = KeyPath::root(format!("{folder}/{SETTINGS_FILE}"));
        let settings = if inside(SETTINGS_FILE).exists() {
            at.parse(read_toml(&inside(SETTINGS_FILE), &at)?)?
        } else {
            TaskConfig::default()
        };
        loaded.config.tasks.insert(name.parse()?, task_in_folder(folder, settings)?);
    }
    Ok(())
}

/// Completes the settings of a task folder with the files that every such folder has.
pub fn task_in_folder(folder: RepoPath, mut task: TaskConfig) -> Result<TaskConfig> {
    task.prompt_file.get_or_insert(format!("{folder}/{TEXT_FILE}").parse()?);
    let CheckOptions { report, known_failures, timeout } = std::mem::take(&mut task.check);
    task.measurements.push(Definition {
        report,
        known_failures,
        timeout,
        path: Some(format!("{folder}/{CHECK_FILE}").parse()?),
        ..Definition::bare(MeasurementKind::Check)
    });
    task.folder = Some(folder);
    Ok(task)
}
