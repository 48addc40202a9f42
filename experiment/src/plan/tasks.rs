//! Freezes a task.

use anyhow::{Context, Result, ensure};
use git2::{Delta, FileMode};
use thunderjar_common::{
    ids::{CommitId, TaskId},
    limits::TASK_TEXT_BYTES,
    measurement::Measurement,
    paths::{PathGlob, RepoPath},
    plan::{Asset, Task},
    toolchains::is_test_or_setting,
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
        };
        let solution =
            config.solution.as_deref().map(|revision| resolve("solution", revision)).transpose()?;
        let has_hidden_check = task
            .measurements
            .iter()
            .any(|measurement| !measurement.check.hidden_files().is_empty());
        if let Some(solution) = solution.as_ref().filter(|_| has_hidden_check) {
            take_solutions_tests(
                checkout,
                &blank.environments[environment].hidden,
                solution,
                &mut task,
                assets,
            )?;
        }
        Ok((task, solution))
    }
}

/// A fix may rightly change old tests, so the hidden checks get its version of them.
fn take_solutions_tests(
    checkout: &Checkout,
    hidden: &[RepoPath],
    solution: &CommitId,
    task: &mut Task,
    assets: &mut Assets,
) -> Result<()> {
    let Solution { diff, .. } = Solution::between(checkout, &task.commit, solution, hidden)?;
    let protected = PathGlob::set(&task.protect)?;
    for delta in diff.deltas() {
        let file = delta.new_file();
        let Some(path) = file.path().and_then(|path| path.to_str()?.parse::<RepoPath>().ok())
        else {
            continue;
        };
        let is_graders = protected.is_match(path.as_path())
            || task.restore_tests && is_test_or_setting(path.as_path());
        match (delta.status(), file.mode()) {
            _ if !is_graders || path.as_path().starts_with(crate::config::TASKS_FOLDER) => {}
            (Delta::Deleted, _) => task.solution_deletes.push(path),
            (_, mode @ (FileMode::Blob | FileMode::BlobExecutable)) => {
                let blob = assets.add_bytes(checkout.repo.find_blob(file.id())?.content())?;
                task.solution_tests.push(Asset {
                    path,
                    blob,
                    executable: mode == FileMode::BlobExecutable,
                });
            }
            _ => {}
        }
    }
    Ok(())
}
