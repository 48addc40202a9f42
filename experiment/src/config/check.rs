//! Checks a config's references, and expands an experiment's tasks and arms.

use std::{collections::HashSet, hash::Hash, time::Duration};

use anyhow::Result;
use indexmap::IndexSet;
use thunderjar_agents::Preset;
use thunderjar_common::{
    ids::{BlobId, ModelId, PresetName, PromptId, TaskId},
    limits::RUNS_PER_BATCH,
    paths::RepoPath,
    plan::Asset,
    quantities,
};

use super::{
    ArmConfig, ExperimentConfig, Files, KeyPath, LoadedConfig, SETTINGS_FILE, TaskConfig, check_of,
    harness_for, suggestion,
};

/// Lets definitions be checked without reading the files of tasks that may never run.
struct Unread;

impl Files for Unread {
    fn template(&mut self, path: &RepoPath) -> Result<Asset> {
        Ok(Asset { path: path.clone(), blob: BlobId::of(&[]), executable: false })
    }

    fn beside_script(&mut self, _: &RepoPath) -> Result<Vec<Asset>> {
        Ok(Vec::new())
    }
}

fn check_dollars(amount: Option<f64>, at: KeyPath) -> Result<()> {
    amount.map_or(Ok(()), quantities::check_dollars).map_err(|error| at.error(error))
}

pub(super) fn check_deadline(deadline: Option<Duration>, at: KeyPath) -> Result<()> {
    deadline.map_or(Ok(()), quantities::check_deadline).map_err(|error| at.error(error))
}

/// An axis that is given must have something on it, and nothing twice.
fn axis<'a, T: Eq + Hash>(values: Option<&'a Vec<T>>, at: &KeyPath) -> Result<Option<&'a [T]>> {
    let Some(values) = values else { return Ok(None) };
    if values.is_empty() {
        return Err(
            at.error("this list is empty, so there would be no runs; add to it or remove it")
        );
    }
    let mut seen = HashSet::new();
    match values.iter().position(|value| !seen.insert(value)) {
        Some(index) => {
            Err(at.index(index).error("this stands twice; to repeat runs, set `trials`"))
        }
        None => Ok(Some(values)),
    }
}

impl LoadedConfig {
    pub(super) fn check(&self) -> Result<()> {
        let config = &self.config;
        for (phase, deadline) in config.timeouts.by_phase() {
            check_deadline(Some(deadline), self.at.key("timeouts").key(phase))?;
        }
        config.limits.check().map_err(|error| self.at.key("limits").error(error))?;
        config.tasks.iter().try_for_each(|(id, task)| self.check_task(id, task))?;
        for (id, prompt) in &config.prompts {
            if prompt.apply.is_none() && prompt.instructions.is_none() && prompt.from.is_none() {
                return Err(self
                    .at
                    .key("prompts")
                    .key(id)
                    .error("give `apply`, `instructions` or `from`"));
            }
        }
        for (id, harness) in &config.commands.harnesses {
            if let Some(name) = harness.preset.as_ref().map(PresetName::as_str)
                && Preset::named(name).is_none()
            {
                let hint = suggestion(name, Preset::all().map(|preset| preset.id));
                let at = self.at.key("commands.harnesses").key(id).key("preset");
                return Err(at.error(format!("unknown value {name:?}; {hint}")));
            }
            check_dollars(
                harness.assumed_cost_usd,
                self.at.key("commands.harnesses").key(id).key("assumedCostUsd"),
            )?;
        }
        for (model, price) in &config.prices {
            let parts =
                [Some(price.input), Some(price.output), price.cache_read, price.cache_write];
            let at = self.at.key("prices").key(model);
            parts.into_iter().try_for_each(|part| check_dollars(part, at.clone()))?;
        }
        for (key, paths) in
            [("sandbox.read", &config.sandbox.read), ("sandbox.write", &config.sandbox.write)]
        {
            if let Some(index) =
                paths.iter().position(|path| !path.is_absolute() && !path.starts_with("~"))
            {
                return Err(self
                    .at
                    .key(key)
                    .index(index)
                    .error("give a path on the worker that starts with / or ~/"));
            }
        }
        for (id, experiment) in &config.experiments {
            let at = self.at.key("experiments").key(id);
            if id.is_reserved() {
                return Err(
                    at.error("Thunderjar stores its own runs under this id; choose another")
                );
            }
            check_dollars(experiment.budget_usd, at.key("budgetUsd"))?;
            // Between `init` and `mine` there are none, which only a run must refuse.
            if !config.tasks.is_empty()
                || experiment.task_id.is_some()
                || experiment.task_ids.is_some()
            {
                self.tasks_of(experiment, &at)?;
            }
            self.arms_of(experiment, &at)?;
        }
        Ok(())
    }

    pub fn place_of_task(&self, id: &TaskId, task: &TaskConfig) -> KeyPath {
        match task.folder.as_ref() {
            Some(folder) => KeyPath::root(format!("{folder}/{SETTINGS_FILE}")),
            None => self.at.key("tasks").key(id),
        }
    }

    fn check_task(&self, id: &TaskId, task: &TaskConfig) -> Result<()> {
        let at = self.place_of_task(id, task);
        if task.prompt.is_some() == task.prompt_file.is_some() {
            return Err(at.error("give either `prompt` or `promptFile`"));
        }
        if task.check != Default::default() {
            return Err(at
                .key("check")
                .error("this is for task folders; use a measurement of type \"check\""));
        }
        if task.measurements.is_empty() {
            return Err(at.error("without `measurements` every run would pass; add one"));
        }
        check_deadline(task.timeout, at.key("timeout"))?;
        task.limits.check().map_err(|error| at.key("limits").error(error))?;
        let runner = self.config.test_runner_of(task);
        for (index, definition) in task.measurements.iter().enumerate() {
            check_of(definition, runner, &at.key("measurements").index(index), &mut Unread)?;
        }
        Ok(())
    }

    /// The tasks that an id or a glob names, or why there are none.
    pub fn tasks_matching(&self, pattern: &str) -> Result<Vec<&TaskId>, String> {
        let tasks = &self.config.tasks;
        if let Some((id, _)) =
            pattern.parse::<TaskId>().ok().and_then(|id| tasks.get_key_value(&id))
        {
            return Ok(vec![id]);
        }
        let glob =
            globset::Glob::new(pattern).map_err(|error| error.to_string())?.compile_matcher();
        let found: Vec<_> = tasks.keys().filter(|id| glob.is_match(id.as_str())).collect();
        if found.is_empty() {
            return Err(format!(
                "no task matches {pattern:?}; {}",
                suggestion(pattern, tasks.keys())
            ));
        }
        Ok(found)
    }

    /// Every task, where the experiment names none.
    pub fn tasks_of(
        &self,
        experiment: &ExperimentConfig,
        at: &KeyPath,
    ) -> Result<IndexSet<&TaskId>> {
        let patterns: Vec<_> = match (
            &experiment.task_id,
            axis(experiment.task_ids.as_ref(), &at.key("taskIds"))?,
        ) {
            (Some(_), Some(_)) => return Err(at.error("give either `taskId` or `taskIds`")),
            (Some(id), None) => vec![(id, at.key("taskId"))],
            (None, Some(ids)) => ids
                .iter()
                .enumerate()
                .map(|(index, id)| (id, at.key("taskIds").index(index)))
                .collect(),
            (None, None) if self.config.tasks.is_empty() => {
                return Err(at.error("there are no tasks; `thunderjar mine` finds some, or add a folder bench/tasks/<id>/ with prompt.md and check.sh"));
            }
            (None, None) => return Ok(self.config.tasks.keys().collect()),
        };
        let mut tasks = IndexSet::new();
        for (pattern, at) in patterns {
            tasks.extend(self.tasks_matching(pattern).map_err(|why| at.error(why))?);
        }
        Ok(tasks)
    }

    /// The listed arms, or models × harnesses × prompts. Commits multiply these later.
    pub fn arms_of(&self, experiment: &ExperimentConfig, at: &KeyPath) -> Result<Vec<ArmConfig>> {
        let (axes, in_axes) = (&experiment.variables, at.key("variables"));
        if axis(axes.commits.as_ref(), &in_axes.key("commits"))?.is_some()
            && experiment.commit_hash.is_some()
        {
            return Err(at.error("give either `commitHash` or `variables.commits`"));
        }
        let listed = axis(experiment.arms.as_ref(), &at.key("arms"))?;
        let arms = match listed {
            Some(_)
                if axes.models.is_some() || axes.harnesses.is_some() || axes.prompts.is_some() =>
            {
                return Err(at.error(
                    "give either `arms`, or models, harnesses and prompts under `variables`",
                ));
            }
            Some(arms) => arms.to_vec(),
            None => self.cross_product(experiment, &in_axes)?,
        };
        let place = |index: usize, one: &str, many: &str| {
            if listed.is_some() { at.key("arms").index(index).key(one) } else { in_axes.key(many) }
        };
        let mut deaf_to_models = HashSet::new();
        for (index, arm) in arms.iter().enumerate() {
            self.check_prompt(&arm.prompt)
                .map_err(|why| place(index, "prompt", "prompts").error(why))?;
            let (_, uses_model) = harness_for(self, &arm.harness, &arm.model)
                .map_err(|why| place(index, "harness", "harnesses").error(why))?;
            if !uses_model && !deaf_to_models.insert((&arm.harness, &arm.prompt)) {
                let why = format!(
                    "harness {} never uses the model, so these arms would be the same; put {{model}} in its command",
                    arm.harness
                );
                return Err(place(index, "model", "models").error(why));
            }
        }
        Ok(arms)
    }

    fn cross_product(&self, experiment: &ExperimentConfig, at: &KeyPath) -> Result<Vec<ArmConfig>> {
        let axes = &experiment.variables;
        let defaults = ([ModelId::harness_default()], [PromptId::repository_default()]);
        let all_harnesses: Vec<_> = self.config.commands.harnesses.keys().cloned().collect();
        let models = axis(axes.models.as_ref(), &at.key("models"))?.unwrap_or(&defaults.0);
        let harnesses =
            axis(axes.harnesses.as_ref(), &at.key("harnesses"))?.unwrap_or(&all_harnesses);
        let prompts = axis(axes.prompts.as_ref(), &at.key("prompts"))?.unwrap_or(&defaults.1);
        if harnesses.is_empty() {
            return Err(at.error("name the `harnesses` to run"));
        }
        let size = [harnesses.len(), prompts.len()]
            .iter()
            .fold(models.len() as u64, |size, &axis| size.saturating_mul(axis as u64));
        if size > RUNS_PER_BATCH {
            return Err(at.error(format!(
                "this makes {size} arms, and a batch may have {RUNS_PER_BATCH} runs; shorten a list"
            )));
        }
        let pairs =
            models.iter().flat_map(|model| harnesses.iter().map(move |harness| (model, harness)));
        let triples = pairs.flat_map(|(model, harness)| {
            prompts.iter().map(move |prompt| (model, harness, prompt))
        });
        Ok(triples
            .map(|(model, harness, prompt)| ArmConfig {
                model: model.clone(),
                harness: harness.clone(),
                prompt: prompt.clone(),
            })
            .collect())
    }

    fn check_prompt(&self, id: &PromptId) -> Result<(), String> {
        let built_in = [PromptId::repository_default(), PromptId::none(), PromptId::current()];
        let known = || self.config.prompts.keys().chain(&built_in);
        if known().any(|known| known == id) {
            return Ok(());
        }
        Err(format!("unknown prompt {:?}; {}", id.as_str(), suggestion(id.as_str(), known())))
    }
}
