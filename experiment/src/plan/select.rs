//! Which experiments are to run.

use std::{collections::HashSet, num::NonZeroU32};

use anyhow::{Context, Result, anyhow, bail};
use thunderjar_common::{
    ids::{ExperimentId, HarnessId, ModelId, PromptId, TaskId},
    words::some_of,
};

use crate::config::{CONFIG_FILES, ExperimentConfig, KeyPath, LoadedConfig, suggestion};

/// With nothing set, the config's only experiment.
#[derive(Clone, Default)]
pub struct RunSelection {
    pub experiment: Option<ExperimentId>,
    /// Ids or globs. Without an experiment, every experiment that has such a task is taken.
    pub tasks: Vec<String>,
    /// In place of an experiment: these harnesses, with each of the models and prompts below.
    pub harnesses: Vec<HarnessId>,
    pub models: Vec<ModelId>,
    pub prompts: Vec<PromptId>,
    pub trials: Option<NonZeroU32>,
}

pub struct Selected {
    pub id: ExperimentId,
    pub experiment: ExperimentConfig,
    pub at: KeyPath,
    pub tasks: Vec<TaskId>,
}

impl RunSelection {
    pub fn of_experiment(id: ExperimentId) -> Self {
        Self { experiment: Some(id), ..Self::default() }
    }

    pub(super) fn select(&self, loaded: &LoadedConfig) -> Result<Vec<Selected>> {
        let mut wanted = HashSet::new();
        for pattern in &self.tasks {
            wanted.extend(loaded.tasks_matching(pattern).map_err(|why| anyhow!("--task: {why}"))?);
        }
        let mut selected = Vec::new();
        for (id, mut experiment, at) in self.candidates(loaded)? {
            experiment.trials = self.trials.or(experiment.trials);
            let tasks = loaded.tasks_of(&experiment, &at)?.into_iter();
            let tasks: Vec<_> =
                tasks.filter(|task| wanted.is_empty() || wanted.contains(task)).cloned().collect();
            if !tasks.is_empty() {
                selected.push(Selected { id, experiment, at, tasks });
            }
        }
        if selected.is_empty() {
            let which = self.experiment.as_ref().map_or("no experiment has".to_owned(), |id| {
                format!("experiment {id} does not have")
            });
            bail!("{which} that task; add it there, or run it alone with --harness");
        }
        Ok(selected)
    }

    fn candidates(
        &self,
        loaded: &LoadedConfig,
    ) -> Result<Vec<(ExperimentId, ExperimentConfig, KeyPath)>> {
        fn given<T: Clone>(values: &[T]) -> Option<Vec<T>> {
            (!values.is_empty()).then(|| values.to_vec())
        }
        if !self.harnesses.is_empty() {
            let mut experiment = ExperimentConfig::default();
            let axes = &mut experiment.variables;
            (axes.harnesses, axes.models, axes.prompts) =
                (given(&self.harnesses), given(&self.models), given(&self.prompts));
            return Ok(vec![(ExperimentId::adhoc(), experiment, KeyPath::command_line())]);
        }
        let all = &loaded.config.experiments;
        let ids = match self.experiment.as_ref() {
            Some(id) => vec![id],
            None if !CONFIG_FILES.iter().any(|name| loaded.root.join(name).exists()) => {
                bail!(
                    "there is no config in {}; run `thunderjar init`, or name the agents, as in --harness claude-code,aider",
                    loaded.root.display()
                )
            }
            None if all.is_empty() => {
                bail!(
                    "the config has no experiments; add one, or name the agents, as in --harness claude-code,aider"
                )
            }
            None if all.len() == 1 || !self.tasks.is_empty() => all.keys().collect(),
            None => bail!("name the experiment to run: {}", some_of(all.keys(), 20)),
        };
        let find = |id: &ExperimentId| {
            let experiment = all.get(id).with_context(|| {
                format!(
                    "unknown experiment {:?}; {}",
                    id.as_str(),
                    suggestion(id.as_str(), all.keys())
                )
            })?;
            Ok((id.clone(), experiment.clone(), loaded.at.key("experiments").key(id)))
        };
        ids.into_iter().map(find).collect()
    }
}
