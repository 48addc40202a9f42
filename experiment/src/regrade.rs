//! Grades stored patches with today's measurements.

use std::collections::{HashMap, hash_map::Entry};

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::{BatchId, ExperimentId, PromptId, ResultId, TaskId},
    plan::{AgentStep, Arm, FixedRun, GivenPatch, Install, Plan},
    query::Selection,
    result::{FlagKind, Outcome, RunResult},
};

use super::{Session, result_files::ResultFiles};
use crate::{
    Event,
    client::{StoredResults, Unreadable, if_stored},
    plan::{Agentless, FixedPlan, PlanTemplate, Subject},
};

#[derive(Default)]
pub struct RegradeReport {
    pub regraded: usize,
    pub changed: Vec<GradeChange>,
    /// By reason. These keep their grade.
    pub skipped: IndexMap<&'static str, Vec<ResultId>>,
    /// So do these. Each comes with the run that could not grade it.
    pub errors: Vec<(ResultId, RunResult)>,
    /// And these, whose record, patch or plan is damaged in the store.
    pub damaged: Vec<ResultId>,
}

#[derive(Serialize)]
pub struct GradeChange {
    pub id: ResultId,
    pub task: TaskId,
    pub arm: ArmName,
    pub from: Outcome,
    pub to: Outcome,
}

impl Session {
    /// `experiment` is needless if only one has results.
    pub async fn regrade(
        &self,
        experiment: Option<&ExperimentId>,
        task: Option<TaskId>,
    ) -> Result<RegradeReport> {
        let experiment = self.client.stored_experiment(experiment).await?;
        let selection = Selection { task, ..Selection::of_experiment(experiment.clone()) };
        let StoredResults { sound: mut stored, damaged } = self.client.results(&selection).await?;
        stored.retain(|result| result.can_be_regraded() && !result.experiment_id.is_reserved());
        ensure!(
            !stored.is_empty() || !damaged.is_empty(),
            "no graded result matches; `list results` shows what is stored"
        );

        let mut report = RegradeReport { damaged, ..RegradeReport::default() };
        let mut template = PlanTemplate::new(&self.checkout, &self.loaded)?;
        let Some(fixed) =
            self.plan_regrading(&mut template, &experiment, &stored, &mut report).await?
        else {
            return Ok(report);
        };
        self.monitor.send(Event::Regrading { results: fixed.plan.size() });
        for (old, new) in self.grade(fixed, &mut template.assets).await? {
            report.add(old, new);
        }
        if self.is_here() {
            let files = ResultFiles::create(&self.checkout.root)?;
            self.client
                .results(&selection)
                .await?
                .sound
                .iter()
                .try_for_each(|result| files.save(result))?;
        }
        Ok(report)
    }

    async fn plan_regrading<'a>(
        &self,
        template: &mut PlanTemplate<'_>,
        experiment: &ExperimentId,
        stored: &'a [RunResult],
        report: &mut RegradeReport,
    ) -> Result<Option<FixedPlan<&'a RunResult>>> {
        let Self { checkout, loaded, .. } = self;
        let experiment = loaded.config.experiments.get(experiment);
        let short_circuit =
            experiment.and_then(|experiment| experiment.short_circuit).unwrap_or(true);

        let mut plan = Agentless::new(
            Plan { short_circuit, ..template.blank.clone() },
            ExperimentId::regrade(),
        );
        let (mut tasks, mut plans) = (HashMap::new(), HashMap::new());
        for result in stored {
            let mut skip =
                |reason| report.skipped.entry(reason).or_default().push(result.id.clone());
            let commit = checkout.resolve(result.variables.commit_hash.as_str());
            let has_flag = |kind| result.flags.iter().any(|flag| flag.kind == kind);
            let obstacles = [
                (has_flag(FlagKind::SecretMasked), "a secret was masked in the patch"),
                (has_flag(FlagKind::PatchIncomplete), "the patch was too large to store whole"),
                (
                    !loaded.config.tasks.contains_key(&result.task_id),
                    "the task is gone from the config",
                ),
                (commit.is_err(), "this repository lacks the commit"),
            ];
            if let Some((_, reason)) = obstacles.into_iter().find(|(applies, _)| *applies) {
                skip(reason);
                continue;
            }

            let (task, today) = match tasks.entry((&result.task_id, commit?)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let (id, commit) = place.key();
                    let (task, _) = template.task(id, &loaded.config.tasks[*id], Some(commit))?;
                    let alone = Plan {
                        tasks: vec![task.clone()],
                        arms: vec![Subject::Base.arm()?],
                        ..template.blank.clone()
                    };
                    place.insert((task, Fingerprint::of(&alone, 0, 0)))
                }
            };
            // With nothing new to learn, only work that the patch lacks could change the grade.
            let is_current = |then: &Fingerprint| then.grader == then.grader_after(today);
            if result.outcome.is_graded() && result.fingerprint.as_ref().is_some_and(is_current) {
                skip("neither the task nor its grader has changed");
                continue;
            }
            let patch = self.client.patch(result).await;
            let (patch, own_arm) = match (patch, self.arm_as_it_ran(result, &mut plans).await) {
                (Ok(patch), Ok(arm)) => (patch, arm),
                (Err(error), _) | (_, Err(error)) if error.is::<Unreadable>() => {
                    report.damaged.push(result.id.clone());
                    continue;
                }
                (Err(error), _) | (_, Err(error)) => return Err(error),
            };
            if patch.is_none() && result.diff.is_none_or(|diff| diff.files_changed > 0) {
                skip("the patch is not in this store");
                continue;
            }

            let install = match own_arm {
                Some(arm) => arm.install,
                None if result.variables.prompt == PromptId::repository_default() => {
                    Install::default()
                }
                None => {
                    skip("the files of its prompt are not in this store");
                    continue;
                }
            };
            let ArmName { model, harness, prompt, .. } = result.into();
            let arm =
                &Arm { model, harness, prompt, commit: None, install, agent: AgentStep::Nothing };
            // A TIMEOUT stays one, and half-done work might not even get through setup.
            let blob = patch
                .filter(|_| result.outcome != Outcome::Timeout)
                .map(|patch| template.assets.add_bytes(&patch))
                .transpose()?;
            let patch = blob.map(|blob| GivenPatch { blob, needs_setup: true });
            plan.add(task, arm, FixedRun { patch, regrades: Some(result.id.clone()) }, result);
        }
        plan.into_plan(checkout)
    }

    /// The config's prompt of that name may be gone, or hold other files by now. An imported result has no plan.
    async fn arm_as_it_ran<'a>(
        &self,
        result: &'a RunResult,
        arms_by_batch: &mut HashMap<&'a BatchId, Vec<Arm>>,
    ) -> Result<Option<Arm>> {
        let Some((batch, position)) = result.batch_id.as_ref().zip(result.position) else {
            return Ok(None);
        };
        if let Entry::Vacant(place) = arms_by_batch.entry(batch) {
            place.insert(
                if_stored(self.client.plan(batch).await)?.map(|plan| plan.arms).unwrap_or_default(),
            );
        }
        Ok(arms_by_batch[batch].get(position.arm as usize).cloned())
    }
}

impl RegradeReport {
    fn add(&mut self, old: &RunResult, new: RunResult) {
        let (id, from, to) = (old.id.clone(), old.outcome, new.outcome);
        if !to.is_graded() {
            return self.errors.push((id, new));
        }
        self.regraded += 1;
        if from != to && from != Outcome::Timeout {
            self.changed.push(GradeChange {
                id,
                task: old.task_id.clone(),
                arm: old.into(),
                from,
                to,
            });
        }
    }
}
