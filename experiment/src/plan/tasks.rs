//! Freezes a task.

use crate::config::TASKS_FOLDER;
use anyhow::{Context, Result, bail, ensure};
use git2::{Delta, DiffFile, FileMode};
use thunderjar_common::{
    ids::{CommitId, TaskId},
    limits::TASK_TEXT_BYTES,
    measurement::Measurement,
    paths::{PathGlob, RepoPath},
    plan::{Asset, Task},
    syntax::Code,
    toolchains::{is_test_or_setting, manifest_with_test_settings},
};

use super::{Assets, Solution};
use crate::{
    checkout::Checkout,
    config::{TaskConfig, check_of},
    plan::PlanTemplate,
};

impl PlanTemplate<'_> {
    /// The task, and its solution's commit. `commit` is the experiment's, where it sets one.
    pub fn task(
        &mut self,
        id: &TaskId,
        config: &TaskConfig,
        commit: Option<&CommitId>,
    ) -> Result<(Task, Option<CommitId>)> {
        let Self { checkout, loaded, blank, assets, own_commands, .. } = self;
        let at = loaded.place_of_task(id, config);
        let environment =
            own_commands.get_index_of(&config.commands).context("the task is not in the config")?;
        let resolve = |key: &str, revision: &str| {
            checkout.resolve(revision).map_err(|error| at.key(key).error(error))
        };
        let commit = match (commit, &config.commit_hash) {
            (Some(commit), _) => commit.clone(),
            (None, Some(revision)) => resolve("commitHash", revision)?,
            (None, None) => checkout.resolve("HEAD")?,
        };
        let text = match &config.prompt_file {
            Some(path) => assets.text(path, TASK_TEXT_BYTES as u64)?.trim().to_owned(),
            None => config.prompt.clone().unwrap_or_default(),
        };
        ensure!(
            !text.trim().is_empty() && text.len() <= TASK_TEXT_BYTES && !text.contains('\0'),
            "task {id}: its text must have from 1 to {TASK_TEXT_BYTES} bytes and no NUL; put longer material in the repository"
        );
        let mut measurements = Vec::new();
        for (index, definition) in config.measurements.iter().enumerate() {
            let runner = loaded.config.test_runner_of(config);
            let check = check_of(definition, runner, &at.key("measurements").index(index), assets)?;
            measurements.push(Measurement { definition: definition.clone(), check });
        }
        let mut task = Task {
            id: id.clone(),
            text,
            commit,
            timeout: config.timeout.unwrap_or(loaded.config.timeouts.agent),
            measurements,
            protect: config.protect.clone(),
            restore_tests: config.restore_tests.unwrap_or(true),
            solution_tests: Vec::new(),
            solution_deletes: Vec::new(),
            environment,
            keep: [&loaded.config.keep[..], &config.keep].concat(),
            solution_manifests: Vec::new(),
            solution_sources: Vec::new(),
            inline_tests: Vec::new(),
            solution: None,
            limits: config.limits.or(loaded.config.limits),
        };
        let solution =
            config.solution.as_deref().map(|revision| resolve("solution", revision)).transpose()?;
        if let Some(commit) = &solution {
            let hidden = &blank.environments[environment].hidden;
            let solution = Solution::between(checkout, &task.commit, commit, hidden)?;
            task.solution = Some(assets.add_bytes(&solution.patch()?)?);
            if task.has_hidden_check() {
                take_solutions_tests(
                    checkout,
                    &solution,
                    config.hidden_files.as_deref(),
                    &mut task,
                    assets,
                )
                .map_err(|error| at.key("hiddenFiles").error(error))?;
            }
            for path in &config.inline_tests {
                let file = solution
                    .tree
                    .get_path(path.as_path())
                    .and_then(|it| checkout.repo.find_blob(it.id()));
                let code = file.ok().and_then(|it| Code::parse(path.as_path(), it.content()));
                let tests = code.map(|it| it.inline_tests()).filter(|it| !it.is_empty());
                let why = || {
                    format!("the solution has no Rust tests in {path}; correct it, or remove it")
                };
                let blob = assets.add_bytes(
                    tests.ok_or_else(|| at.key("inlineTests").error(why()))?.as_bytes(),
                )?;
                task.inline_tests.push(Asset { path: path.clone(), blob, executable: false });
            }
        } else if !config.inline_tests.is_empty() {
            return Err(at
                .key("inlineTests")
                .error("they come from the task's `solution`; give it one"));
        }
        Ok((task, solution))
    }
}

/// A fix may rightly change old tests, so the hidden checks get its version of them.
fn take_solutions_tests(
    Checkout { repo, .. }: &Checkout,
    solution: &Solution,
    listed: Option<&[PathGlob]>,
    task: &mut Task,
    assets: &mut Assets,
) -> Result<()> {
    let (protected, globs) =
        (PathGlob::set(&task.protect)?, listed.map(PathGlob::set).transpose()?);
    for delta in solution.diff.deltas() {
        let file = delta.new_file();
        let path = file.path().and_then(|path| path.to_str()?.parse::<RepoPath>().ok());
        let Some(path) = path.filter(|path| !path.as_path().starts_with(TASKS_FOLDER)) else {
            continue;
        };
        let is_test = match &globs {
            Some(globs) => path.as_path().ancestors().any(|it| globs.is_match(it)),
            None => task.restore_tests && is_test_or_setting(path.as_path()),
        };
        let bytes = |file: DiffFile| {
            repo.find_blob(file.id()).map(|it| it.content().to_vec()).unwrap_or_default()
        };
        let mut asset = |path| {
            let blob = assets.add_bytes(&bytes(delta.new_file()))?;
            anyhow::Ok(Asset { path, blob, executable: file.mode() == FileMode::BlobExecutable })
        };
        let is_file = matches!(file.mode(), FileMode::Blob | FileMode::BlobExecutable);
        if is_test || protected.is_match(path.as_path()) {
            match delta.status() {
                Delta::Deleted => task.solution_deletes.push(path),
                _ if is_file => task.solution_tests.push(asset(path)?),
                _ => {}
            }
        } else if is_test_or_setting(path.as_path()) && task.restore_tests {
            task.solution_sources.push(path);
        } else if let Some(manifest) = manifest_with_test_settings(path.as_path())
            && is_file
            && manifest
                .with_test_settings_of(&bytes(delta.new_file()), &bytes(delta.old_file()))
                .is_some()
        {
            task.solution_manifests.push(asset(path)?);
        }
    }
    let is_known = |glob: &&PathGlob| {
        let set = PathGlob::set([*glob]);
        solution
            .paths()
            .any(|path| set.as_ref().is_ok_and(|set| path.ancestors().any(|it| set.is_match(it))))
    };
    match listed.into_iter().flatten().find(|glob| !is_known(glob)) {
        Some(glob) => bail!(
            "the solution changes no file that matches {}; correct it, or remove it",
            glob.as_str()
        ),
        None => Ok(()),
    }
}
