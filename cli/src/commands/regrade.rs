//! `regrade`.

use std::{
    collections::{HashMap, hash_map::Entry},
    io::Write,
};

use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;
use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::{ExperimentId, ResultId, TaskId},
    plan::{AgentStep, Arm, Given, GivenPatch, Plan},
    result::{FlagKind, Outcome, RunResult},
    words::{count, some_of},
};

use super::{Format, Venue, options::stored_experiment, result_files::ResultFiles};
use crate::{
    client::{Selection, parse},
    config::harness_for,
    exit::Exit,
    plan::{Agentless, Assets, Groundwork, Subject, freeze_task},
    view::{progress::say, report::why, text::safe},
};

#[derive(Args)]
#[group(skip)]
pub struct Regrade {
    /// The experiment whose results to grade again; needless if only one has results
    #[arg(long, value_name = "ID")]
    experiment: Option<ExperimentId>,
    /// Only this task's results
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Report {
    regraded: usize,
    changed: Vec<Change>,
    /// By reason. These keep their grade.
    skipped: indexmap::IndexMap<&'static str, Vec<ResultId>>,
    /// So do these.
    errors: Vec<Failure>,
}

#[derive(Serialize)]
struct Change {
    id: ResultId,
    task: TaskId,
    arm: ArmName,
    from: Outcome,
    to: Outcome,
}

#[derive(Serialize)]
struct Failure {
    id: ResultId,
    run: ResultId,
    detail: String,
}

impl Regrade {
    pub async fn run(self, mut venue: Venue<'_>) -> Result<Exit> {
        let experiment = stored_experiment(&venue.client, self.experiment.as_ref()).await?;
        let selection = Selection {
            experiment: Some(experiment.clone()),
            task: self.task.clone(),
            batches: Vec::new(),
        };
        let mut stored: Vec<RunResult> = Vec::new();
        venue
            .client
            .results(&selection, false, |json| parse(json).map(|result| stored.push(result)))
            .await?;
        stored.retain(|result| result.outcome.is_graded() && !result.experiment_id.is_reserved());
        ensure!(
            !stored.is_empty(),
            "no graded result matches; `list results` shows what is stored"
        );

        let mut report = Report::default();
        if let Some((plan, mut assets)) =
            Self::plan(&venue, &experiment, &stored, &mut report).await?
        {
            say(format!("Grading {} again.", count(plan.size(), "result")));
            let regradings = venue.grade(plan.clone(), &mut assets).await?;
            report.add(&plan, &stored, &regradings);
            if venue.is_here() {
                let files = ResultFiles::create(&venue.checkout.root)?;
                venue
                    .client
                    .results(&selection, false, |json| Ok(files.save(&parse(json)?)?))
                    .await?;
            }
        }
        self.format.print(&report, |out| report.write(out))?;
        Ok(if report.errors.is_empty() { Exit::Done } else { Exit::StoppedShort })
    }

    async fn plan(
        venue: &Venue<'_>,
        experiment: &ExperimentId,
        stored: &[RunResult],
        report: &mut Report,
    ) -> Result<Option<(Plan, Assets)>> {
        let Venue { checkout, loaded, .. } = venue;
        let experiment = loaded.config.experiments.get(experiment);
        let short_circuit =
            experiment.and_then(|experiment| experiment.short_circuit).unwrap_or(true);
        let Groundwork { blank, prompts, mut assets } = Groundwork::lay(checkout, loaded)?;
        let mut plan =
            Agentless::new(Plan { short_circuit, ..blank.clone() }, ExperimentId::regrade());
        let (mut tasks, mut arms) = (HashMap::new(), HashMap::new());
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
                    let (task, _) = freeze_task(
                        checkout,
                        loaded,
                        id,
                        Some(commit),
                        &blank.workspace.hidden,
                        &mut assets,
                    )?;
                    let alone = Plan {
                        tasks: vec![task.clone()],
                        arms: vec![Subject::Base.arm()?],
                        ..blank.clone()
                    };
                    place.insert((task, Fingerprint::of(&alone, 0, 0)))
                }
            };
            // With nothing new to learn, only work that the patch lacks could change the grade.
            let is_current =
                |then: &Fingerprint| then.task == today.task && then.grader == today.grader;
            if result.fingerprint.as_ref().is_some_and(is_current) {
                skip("neither the task nor its grader has changed");
                continue;
            }
            let patch = venue.client.whole_artifact(result.artifacts.patch.as_ref()).await?;
            if patch.is_none() && result.diff.is_none_or(|diff| diff.files_changed > 0) {
                skip("the patch is not in this store");
                continue;
            }

            let arm = match arms.entry(ArmName::from(result)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let ArmName { model, harness, prompt, .. } = place.key().clone();
                    // The harness only decides what a prompt's `instructions` are called, so it may be gone.
                    let (definition, _) = harness_for(loaded, &harness, &model).unwrap_or_default();
                    let install = prompts.install(&prompt, &definition, &mut assets)?;
                    place.insert(Arm {
                        model,
                        harness,
                        prompt,
                        commit: None,
                        install,
                        agent: AgentStep::Nothing,
                    })
                }
            };
            // A TIMEOUT stays one, and half-done work might not even get through setup.
            let blob = patch
                .filter(|_| result.outcome != Outcome::Timeout)
                .map(|patch| assets.add_bytes(&patch))
                .transpose()?;
            let patch = blob.map(|blob| GivenPatch { blob, needs_setup: true });
            plan.add(task, arm, Given { patch, regrades: Some(result.id.clone()) });
        }
        Ok(plan.into_plan(checkout)?.map(|plan| (plan, assets)))
    }
}

impl Report {
    fn add(&mut self, plan: &Plan, stored: &[RunResult], regradings: &[RunResult]) {
        let Some(batch) = regradings.first().and_then(|run| run.batch_id.as_ref()) else { return };
        let by_id: HashMap<_, _> =
            stored.iter().chain(regradings).map(|run| (&run.id, run)).collect();
        let pairs = plan.given.iter().flatten().filter_map(|(&index, given)| {
            Some((
                *by_id.get(given.regrades.as_ref()?)?,
                *by_id.get(&ResultId::of_run(batch, index))?,
            ))
        });
        for (old, new) in pairs {
            let (id, from, to) = (old.id.clone(), old.outcome, new.outcome);
            if !to.is_graded() {
                self.errors.push(Failure { id, run: new.id.clone(), detail: why(new) });
                continue;
            }
            self.regraded += 1;
            if from != to && from != Outcome::Timeout {
                self.changed.push(Change {
                    id,
                    task: old.task_id.clone(),
                    arm: old.into(),
                    from,
                    to,
                });
            }
        }
    }

    fn write(&self, out: &mut impl Write) -> std::io::Result<()> {
        for Change { id, task, arm, from, to } in &self.changed {
            writeln!(out, "{}", safe(&format!("{from} → {to}  {task}  {arm}  {id}")))?;
        }
        if self.changed.iter().any(|change| change.from == Outcome::Pass) {
            writeln!(
                out,
                "A patch lacks what its agent did in ignored files, which can also cost it a pass."
            )?;
        }
        for Failure { id, run, detail } in &self.errors {
            writeln!(out, "{id} keeps its grade, since run {run} ended in ERROR:{detail}")?;
        }
        for (reason, ids) in &self.skipped {
            writeln!(
                out,
                "Skipped {}, as {reason}: {}.",
                count(ids.len(), "result"),
                some_of(ids, 5)
            )?;
        }
        writeln!(
            out,
            "Regraded {}; {} changed. Each keeps its earlier grades, which `show` lists.",
            count(self.regraded, "result"),
            self.changed.len()
        )
    }
}
