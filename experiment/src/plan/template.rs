//! What all plans of a checkout share.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use indexmap::IndexSet;
use thunderjar_common::{
    ids::{ExperimentId, PromptId},
    paths::RepoPath,
    plan::{Environment, Harness, Install, Origin, Plan},
};

use super::{Assets, prompts::Prompts};
use crate::{
    checkout::{Checkout, user_name},
    config::{CONFIG_FILES, LoadedConfig, SCHEMA_FILE, TASKS_FOLDER, TYPES_FILE, TaskCommands},
};

pub const RESULTS_FOLDER: &str = "bench/results";
const TEMPLATES_FOLDER: &str = "bench/templates";

pub struct PlanTemplate<'a> {
    pub checkout: &'a Checkout,
    pub loaded: &'a LoadedConfig,
    /// It has the environment of every task, and no tasks or arms yet.
    pub blank: Plan,
    pub assets: Assets,
    pub(super) prompts: Prompts<'a>,
    /// For each of those environments, the commands that make it differ from the first.
    pub(super) own_commands: IndexSet<TaskCommands>,
}

impl<'a> PlanTemplate<'a> {
    pub fn new(checkout: &'a Checkout, loaded: &'a LoadedConfig) -> Result<Self> {
        let assets = Assets::new(&checkout.root)?;
        let prompts = Prompts::new(checkout, loaded, &assets)?;
        let shared = shared_environment(checkout, loaded, prompts.sources(&assets)?)?;
        let of_tasks = loaded.config.tasks.values().map(|task| task.commands.clone());
        let own_commands: IndexSet<_> =
            [TaskCommands::default()].into_iter().chain(of_tasks).collect();
        let environment = |own: &TaskCommands| {
            let shared = shared.clone();
            Environment {
                setup: own.setup.clone().or(shared.setup),
                before_run: own.before_run.clone().or(shared.before_run),
                after_run: own.after_run.clone().or(shared.after_run),
                ..shared
            }
        };
        let blank = Plan {
            project: loaded.project(checkout)?,
            experiment: ExperimentId::adhoc(),
            submitted_by: user_name()?,
            environments: own_commands.iter().map(environment).collect(),
            tasks: Vec::new(),
            arms: Vec::new(),
            trials: 1,
            // 53 bits, so that any JSON reader keeps it exact.
            seed: rand::random::<u64>() >> 11,
            short_circuit: true,
            requires: loaded.config.requires.clone(),
            stored_trials: Vec::new(),
            budget_usd: None,
            settle_within: None,
            fixed_runs: BTreeMap::new(),
            awaits: None,
            grades_once: false,
        };
        Ok(Self { checkout, loaded, blank, assets, prompts, own_commands })
    }

    /// The files that no worktree has. They are the same in every environment.
    pub fn hidden(&self) -> &[RepoPath] {
        &self.blank.environments[0].hidden
    }

    /// How `prompt` gets into a worktree of this harness.
    pub fn install(&mut self, prompt: &PromptId, harness: &Harness) -> Result<Install> {
        self.prompts.install(prompt, harness, &self.blank.environments[0].hidden, &mut self.assets)
    }
}

fn shared_environment(
    checkout: &Checkout,
    loaded: &LoadedConfig,
    prompt_sources: Vec<RepoPath>,
) -> Result<Environment> {
    let config = &loaded.config;
    let fixed = CONFIG_FILES
        .iter()
        .chain(&[TASKS_FOLDER, TEMPLATES_FOLDER, RESULTS_FOLDER, TYPES_FILE, SCHEMA_FILE])
        .map(|path| path.parse());
    let mut hidden: BTreeSet<RepoPath> = fixed.collect::<Result<_, _>>()?;
    hidden.extend(prompt_sources.into_iter().chain(config.hide.iter().cloned()));
    // A config may also import the application's own files, which must stay.
    let is_the_configs = |path: &&RepoPath| {
        path.as_path().starts_with("bench") || path.as_str().contains("thunderjar")
    };
    hidden.extend(loaded.imports.iter().filter(is_the_configs).cloned());
    for task in config.tasks.values() {
        hidden.extend(task.prompt_file.clone());
        hidden.extend(
            task.measurements.iter().filter_map(|definition| definition.hidden_source()).cloned(),
        );
    }
    let folders: HashSet<_> = hidden.iter().map(|path| path.as_path().to_owned()).collect();
    hidden
        .retain(|path| !path.as_path().ancestors().skip(1).any(|folder| folders.contains(folder)));
    Ok(Environment {
        source: Origin::Local(checkout.git_dir.clone()).into(),
        setup: config.commands.setup.clone(),
        before_run: config.commands.before_run.clone(),
        after_run: config.commands.after_run.clone(),
        history: config.history,
        hidden: hidden.into_iter().collect(),
        hide: config.hide.clone(),
        cache: config.cache.clone(),
        env: config.env.clone(),
        pass_env: config.pass_env.clone(),
        setup_pass_env: config.setup_pass_env.clone(),
        sandbox: config.sandbox.clone(),
        timeouts: config.timeouts,
        network: config.network.clone(),
    })
}
