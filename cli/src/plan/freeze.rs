//! Builds the plans of one command.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use console::style;
use git2::Oid;
use thunderjar_common::{
    ids::{CommitId, ExperimentId},
    paths::RepoPath,
    plan::{AgentStep, Arm, History, Origin, Plan, Source, Workspace},
};
use thunderjar_worker::harness::Preset;

use super::{
    Assets, Choice, history::check_history, prompt_doubts::doubts_about_prompts, prompts::Prompts,
    select::Selected, tasks::freeze_task,
};
use crate::{
    checkout::{Checkout, user_name},
    config::{CONFIG_FILES, Loaded, SCHEMA_FILE, TASKS_FOLDER, TYPES_FILE, harness_for},
    view::{progress::say, text::safe},
};

pub const RESULTS_FOLDER: &str = "bench/results";
const TEMPLATES_FOLDER: &str = "bench/templates";

/// The plans read the repository in place. `submit` gives them another source.
pub struct Frozen {
    pub plans: Vec<Plan>,
    pub assets: Assets,
}

pub fn freeze(checkout: &Checkout, loaded: &Loaded, choice: &Choice) -> Result<Frozen> {
    let mut assets = Assets::new(&checkout.root)?;
    let prompts = Prompts::new(loaded, &assets)?;
    let blank = blank_plan(checkout, loaded)?;
    let mut plans = Vec::new();
    for selected in choice.select(loaded)? {
        let plan = freeze_one(checkout, loaded, &selected, &prompts, blank.clone(), &mut assets)?;
        refuse_unsupported(checkout, &plan)?;
        for doubt in doubts_about_prompts(&checkout.repo, &plan, &assets)? {
            say(format!("{} {}", style("warning:").yellow().bold().for_stderr(), safe(&doubt)));
        }
        plans.push(plan);
    }
    Ok(Frozen { plans, assets })
}

fn freeze_one(
    checkout: &Checkout,
    loaded: &Loaded,
    selected: &Selected,
    prompts: &Prompts,
    blank: Plan,
    assets: &mut Assets,
) -> Result<Plan> {
    let Selected { experiment, at, .. } = selected;
    let commits = commits(checkout, selected)?;
    let varying =
        if commits.len() > 1 { commits.iter().cloned().map(Some).collect() } else { vec![None] };
    let mut arms = Vec::new();
    for arm in loaded.arms_of(experiment, at)? {
        let (mut harness, _) = harness_for(loaded, &arm.harness, &arm.model)?;
        let install = prompts.install(&arm.prompt, &harness, assets)?;
        if let Some(preset) = Preset::of(&harness).filter(|_| !install.files.is_empty()) {
            harness.command = preset.reading_instructions(&harness.command);
        }
        let arm = Arm {
            model: arm.model,
            harness: arm.harness,
            prompt: arm.prompt,
            commit: None,
            install,
            agent: AgentStep::Harness(harness),
        };
        arms.extend(varying.iter().map(|commit| Arm { commit: commit.clone(), ..arm.clone() }));
    }
    let mut tasks = Vec::new();
    for id in &selected.tasks {
        let (task, solution) = freeze_task(checkout, loaded, id, commits.first(), assets)?;
        for base in varying.iter().filter(|_| blank.workspace.history == History::Full) {
            check_history(
                checkout,
                &task,
                base.as_ref().unwrap_or(&task.commit),
                solution.as_ref(),
                assets,
            )?;
        }
        tasks.push(task);
    }
    let plan = Plan {
        experiment: selected.id.clone(),
        tasks,
        arms,
        trials: experiment.trials.map_or(1, u32::from),
        short_circuit: experiment.short_circuit.unwrap_or(true),
        budget_usd: experiment.budget_usd,
        ..blank
    };
    plan.check()?;
    Ok(plan)
}

/// What all plans of this checkout share. It has no tasks or arms yet.
pub fn blank_plan(checkout: &Checkout, loaded: &Loaded) -> Result<Plan> {
    let assets = Assets::new(&checkout.root)?;
    Ok(Plan {
        project: loaded.project(checkout)?,
        experiment: ExperimentId::adhoc(),
        submitted_by: user_name()?,
        source: Source { origin: Origin::Local(checkout.git_dir.clone()), bundle: None },
        workspace: workspace(loaded, Prompts::new(loaded, &assets)?.sources(&assets)?)?,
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
    })
}

/// Empty where the experiment leaves the commit to its tasks.
fn commits(
    checkout: &Checkout,
    Selected { experiment, at, .. }: &Selected,
) -> Result<Vec<CommitId>> {
    let single = experiment.commit_hash.iter().map(|revision| (revision, at.key("commitHash")));
    let several = experiment
        .variables
        .commits
        .iter()
        .flatten()
        .enumerate()
        .map(|(index, revision)| (revision, at.key("variables.commits").index(index)));
    let mut commits = Vec::new();
    for (revision, at) in single.chain(several) {
        let commit = checkout.resolve(revision).map_err(|error| at.error(error))?;
        if commits.contains(&commit) {
            return Err(at.error("this is the same commit as an earlier one; remove it"));
        }
        commits.push(commit);
    }
    Ok(commits)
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

/// Workers check every commit in full. This spares the user a batch in the usual cases.
fn refuse_unsupported(checkout: &Checkout, plan: &Plan) -> Result<()> {
    let repo = &checkout.repo;
    for commit in plan.commits() {
        let id = Oid::from_str(commit.as_str())?;
        let tree = repo.find_commit(id)?.tree()?;
        let attributes =
            tree.get_name(".gitattributes").and_then(|entry| repo.find_blob(entry.id()).ok());
        let has_filter = attributes
            .is_some_and(|blob| String::from_utf8_lossy(blob.content()).contains("filter="));
        if has_filter || tree.get_name(".gitmodules").is_some() {
            thunderjar_worker::refuse_unsupported(
                &git2::Repository::open_bare(&checkout.git_dir)?,
                id,
                &plan.workspace.hidden,
            )?;
        }
    }
    Ok(())
}
