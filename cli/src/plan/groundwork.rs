//! What all plans of a checkout share.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use thunderjar_common::{
    ids::ExperimentId,
    paths::RepoPath,
    plan::{Origin, Plan, Source, Workspace},
};

use super::{Assets, prompts::Prompts};
use crate::{
    checkout::{Checkout, user_name},
    config::{CONFIG_FILES, Loaded, SCHEMA_FILE, TASKS_FOLDER, TYPES_FILE},
};

pub const RESULTS_FOLDER: &str = "bench/results";
const TEMPLATES_FOLDER: &str = "bench/templates";

pub struct Groundwork<'a> {
    /// It has no tasks or arms yet.
    pub blank: Plan,
    pub prompts: Prompts<'a>,
    pub assets: Assets,
}

impl<'a> Groundwork<'a> {
    pub fn lay(checkout: &Checkout, loaded: &'a Loaded) -> Result<Self> {
        let assets = Assets::new(&checkout.root)?;
        let prompts = Prompts::new(loaded, &assets)?;
        let blank = Plan {
            project: loaded.project(checkout)?,
            experiment: ExperimentId::adhoc(),
            submitted_by: user_name()?,
            source: Source {
                origin: Origin::Local(checkout.git_dir.clone()),
                bundle: None,
                materialized: Default::default(),
            },
            workspace: workspace(loaded, prompts.sources(&assets)?)?,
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
            given: None,
            awaits: None,
        };
        Ok(Self { blank, prompts, assets })
    }
}

fn workspace(loaded: &Loaded, prompt_sources: Vec<RepoPath>) -> Result<Workspace> {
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
    Ok(Workspace {
        setup: config.commands.setup.clone(),
        before_run: config.commands.before_run.clone(),
        after_run: config.commands.after_run.clone(),
        history: config.history,
        hidden: hidden.into_iter().collect(),
        cache: config.cache.clone(),
        env: config.env.clone(),
        pass_env: config.pass_env.clone(),
        setup_pass_env: config.setup_pass_env.clone(),
        sandbox: config.sandbox.clone(),
        timeouts: config.timeouts,
    })
}
