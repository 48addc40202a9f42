//! Builds the plans of one command.

use anyhow::Result;
use thunderjar_agents::Preset;
use thunderjar_common::{
    ids::CommitId,
    plan::{AgentStep, Arm, History, Plan},
};

use super::{
    Assets, Choice, Groundwork, harness_files::hash_own_files, history::check_history,
    materialize::materialize_bases, prompt_doubts::doubts_about_prompts, prompts::Prompts,
    select::Selected, tasks::freeze_task,
};
use crate::{
    checkout::Checkout,
    config::{Loaded, harness_for},
    view::progress::warn,
};

/// The plans read the repository in place. `submit` gives them another source.
pub struct Frozen {
    pub plans: Vec<Plan>,
    pub assets: Assets,
}

pub fn freeze(checkout: &Checkout, loaded: &Loaded, choice: &Choice) -> Result<Frozen> {
    let Groundwork { blank, prompts, mut assets } = Groundwork::lay(checkout, loaded)?;
    let mut plans = Vec::new();
    for selected in choice.select(loaded)? {
        let mut plan =
            freeze_one(checkout, loaded, &selected, &prompts, blank.clone(), &mut assets)?;
        materialize_bases(checkout, &mut plan)?;
        for doubt in doubts_about_prompts(&checkout.repo, &plan, &assets)? {
            warn(&doubt);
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
        harness.own_files = hash_own_files(&harness);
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
        let (task, solution) =
            freeze_task(checkout, loaded, id, commits.first(), &blank.workspace.hidden, assets)?;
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
