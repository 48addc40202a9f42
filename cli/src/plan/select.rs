//! Which experiments a command line asks for.

use std::{collections::HashSet, num::NonZeroU32};

use anyhow::{Context, Result, anyhow, bail};
use thunderjar_common::{
    ids::{ExperimentId, HarnessId, ModelId, PromptId, TaskId},
    words::some_of,
};

use crate::config::{CONFIG_FILES, Experiment, KeyPath, Loaded, suggestion};

#[derive(Clone, Default, clap::Args)]
pub struct Choice {
    /// The experiment to run; needless if the config has only one
    #[arg(conflicts_with_all = ["harness", "model", "prompt"])]
    experiment: Option<ExperimentId>,
    /// As other commands spell it.
    #[arg(long = "experiment", hide = true, conflicts_with_all = ["experiment", "harness", "model", "prompt"])]
    experiment_by_option: Option<ExperimentId>,
    /// Only these tasks (ids or globs). Alone, it runs every experiment that has them
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    task: Vec<String>,
    /// Run these harnesses with no experiment; the results are stored as `adhoc`.
    /// Built in: claude-code, opencode, aider, cursor, codex, gemini
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    harness: Vec<HarnessId>,
    /// The models for --harness
    #[arg(long, value_name = "M,N", value_delimiter = ',', requires = "harness")]
    model: Vec<ModelId>,
    /// The prompts for --harness
    #[arg(long, value_name = "P,Q", value_delimiter = ',', requires = "harness")]
    prompt: Vec<PromptId>,
    /// How often each arm runs each task
    #[arg(long, value_name = "N", value_parser = crate::commands::parse_count::<NonZeroU32>)]
    pub trials: Option<NonZeroU32>,
}

pub struct Selected {
    pub id: ExperimentId,
    pub experiment: Experiment,
    pub at: KeyPath,
    pub tasks: Vec<TaskId>,
}

impl Choice {
    pub fn of_experiment(id: ExperimentId) -> Self {
        Self { experiment: Some(id), ..Self::default() }
    }

    fn named(&self) -> Option<&ExperimentId> {
        self.experiment.as_ref().or(self.experiment_by_option.as_ref())
    }

    pub fn select(&self, loaded: &Loaded) -> Result<Vec<Selected>> {
        let mut wanted = HashSet::new();
        for pattern in &self.task {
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
            let which = self.named().map_or("no experiment has".to_owned(), |id| {
                format!("experiment {id} does not have")
            });
            bail!("{which} that task; add it there, or run it alone with --harness");
        }
        Ok(selected)
    }

    fn candidates(&self, loaded: &Loaded) -> Result<Vec<(ExperimentId, Experiment, KeyPath)>> {
        fn given<T: Clone>(values: &[T]) -> Option<Vec<T>> {
            (!values.is_empty()).then(|| values.to_vec())
        }
        if !self.harness.is_empty() {
            let mut experiment = Experiment::default();
            let axes = &mut experiment.variables;
            (axes.harnesses, axes.models, axes.prompts) =
                (given(&self.harness), given(&self.model), given(&self.prompt));
            return Ok(vec![(ExperimentId::adhoc(), experiment, KeyPath::command_line())]);
        }
        let all = &loaded.config.experiments;
        let ids = match self.named() {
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
            None if all.len() == 1 || !self.task.is_empty() => all.keys().collect(),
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
