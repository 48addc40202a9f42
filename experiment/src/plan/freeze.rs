//! Builds the plans of one command.

use super::exit_codes::doubt_about_exit_codes;
use anyhow::Result;
use thunderjar_agents::{Preset, with_list_prices};
use thunderjar_common::{
    ids::CommitId,
    plan::{AgentStep, Arm, History, Plan},
};

use super::{
    Assets, PlanTemplate, RunSelection, harness_files::hash_own_files, history::check_history,
    materialize::materialize_bases, prompt_doubts::doubts_about_prompts, select::Selected,
};
use crate::{
    Event, Monitor,
    checkout::Checkout,
    config::{ArmConfig, LoadedConfig, harness_for},
};

/// The plans read the repository in place, until they are submitted to a fleet.
pub struct FrozenPlans {
    pub plans: Vec<Plan>,
    pub assets: Assets,
}

pub fn freeze(
    checkout: &Checkout,
    loaded: &LoadedConfig,
    selection: &RunSelection,
    monitor: &Monitor,
) -> Result<FrozenPlans> {
    let mut template = PlanTemplate::new(checkout, loaded)?;
    let mut plans = Vec::new();
    for selected in selection.select(loaded)? {
        let mut plan = template.plan(&selected)?;
        materialize_bases(checkout, &mut plan)?;
        let (repo, assets) = (&checkout.repo, &template.assets);
        let doubts = doubts_about_prompts(checkout, &plan, assets)?.into_iter();
        for doubt in doubts.chain(doubt_about_exit_codes(repo, &plan, assets)?) {
            monitor.send(Event::Warning(&doubt));
        }
        plans.push(plan);
    }
    Ok(FrozenPlans { plans, assets: template.assets })
}

impl PlanTemplate<'_> {
    pub fn arm(&mut self, ArmConfig { model, harness: id, prompt }: ArmConfig) -> Result<Arm> {
        let (mut harness, _) = harness_for(self.loaded, &id, &model)?;
        harness.own_files = hash_own_files(&harness);
        if harness.preset.is_some() || harness.reports_cost {
            harness.prices = with_list_prices(&harness.prices);
        }
        let install = self.install(&prompt, &harness)?;
        if let Some(preset) =
            Preset::of(&harness).filter(|_| self.prompts.has_instructions(&prompt))
        {
            harness.command = preset.reading_instructions(&harness.command);
        }
        Ok(Arm {
            model,
            harness: id,
            prompt,
            commit: None,
            install,
            agent: AgentStep::Harness(harness),
        })
    }

    fn plan(&mut self, selected: &Selected) -> Result<Plan> {
        let (checkout, loaded) = (self.checkout, self.loaded);
        let Selected { experiment, at, .. } = selected;
        let commits = commits(checkout, selected)?;
        let varying = if commits.len() > 1 {
            commits.iter().cloned().map(Some).collect()
        } else {
            vec![None]
        };
        let mut arms = Vec::new();
        for arm in loaded.arms_of(experiment, at)? {
            let arm = self.arm(arm)?;
            arms.extend(varying.iter().map(|commit| Arm { commit: commit.clone(), ..arm.clone() }));
        }
        let mut tasks = Vec::new();
        for id in &selected.tasks {
            let (task, solution) = self.task(id, &loaded.config.tasks[id], commits.first())?;
            let history = self.blank.environments[task.environment].history;
            for base in varying.iter().filter(|_| history == History::Full) {
                check_history(
                    checkout,
                    &task,
                    base.as_ref().unwrap_or(&task.commit),
                    solution.as_ref(),
                    &self.assets,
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
            ..self.blank.clone()
        };
        plan.check()?;
        Ok(plan)
    }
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
