//! `validate`.

use std::{collections::HashMap, fmt, io::Write, num::NonZeroU32};

use anyhow::{Result, anyhow};
use clap::Args;
use console::style;
use indexmap::IndexSet;
use serde::Serialize;
use thunderjar_common::{
    ids::{CommitId, ExperimentId, ResultId, TaskId},
    plan::{Given, GivenPatch},
    result::{Outcome, RunResult},
    words::{count, some_of},
};

use super::{Format, Venue};
use crate::{
    exit::Exit,
    plan::{Agentless, Groundwork, Solution, Subject, freeze_task, unstated_names},
    view::{progress::say, report::why, text::safe},
};

#[derive(Args)]
#[group(skip)]
pub struct Validate {
    /// Only these tasks (ids or globs)
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    task: Vec<String>,
    /// How often to grade each base and each solution
    #[arg(long, value_name = "N", default_value = "3", value_parser = crate::commands::parse_count::<NonZeroU32>)]
    trials: NonZeroU32,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Valid,
    /// The base fails, and there is no solution to try.
    BaseFails,
    AlreadyPassing,
    Unsolvable,
    Flaky,
    Error,
}

impl Standing {
    /// Also returns the run that shows it best.
    pub fn of<'a>(runs: &[&'a RunResult]) -> (Self, Option<&'a RunResult>) {
        let find = |subject, outcome| {
            runs.iter().copied().find(|run| {
                Subject::of(&run.variables.harness) == subject && run.outcome == outcome
            })
        };
        let [base, solution] = [Subject::Base, Subject::Solution]
            .map(|subject| (find(subject, Outcome::Pass), find(subject, Outcome::Fail)));
        match (runs.iter().copied().find(|run| !run.outcome.is_graded()), base, solution) {
            (run @ Some(_), ..) => (Self::Error, run),
            (_, (Some(_), run @ Some(_)), _) | (.., (Some(_), run @ Some(_))) => (Self::Flaky, run),
            (_, (run @ Some(_), _), _) => (Self::AlreadyPassing, run),
            (.., (_, run @ Some(_))) => (Self::Unsolvable, run),
            (_, (_, run), (None, _)) => (Self::BaseFails, run),
            _ => (Self::Valid, None),
        }
    }

    fn is_sound(self) -> bool {
        matches!(self, Self::Valid | Self::BaseFails)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Valid => "valid: the base fails and the solution passes",
            Self::BaseFails => {
                "the base fails; give a `solution` to show that the task can be passed"
            }
            Self::AlreadyPassing => "already passing: the untouched base passes",
            Self::Unsolvable => "unsolvable: the solution fails",
            Self::Flaky => "flaky: the same files both pass and fail",
            Self::Error => "it could not be graded",
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    task: TaskId,
    commit: CommitId,
    status: Standing,
    unstated_names: Vec<String>,
    /// The run that shows the status best.
    run: Option<ResultId>,
    detail: String,
}

impl Validate {
    pub async fn run(self, mut venue: Venue<'_>) -> Result<Exit> {
        let (checkout, loaded) = (venue.checkout, &venue.loaded);
        let Groundwork { blank, mut assets, .. } = Groundwork::lay(checkout, loaded)?;
        let hidden = blank.workspace.hidden.clone();
        let (mut plan, mut tasks) = (Agentless::new(blank, ExperimentId::validation()), Vec::new());
        for (id, commit) in self.bases(&venue)? {
            let (task, solution) =
                freeze_task(checkout, loaded, &id, Some(&commit), &hidden, &mut assets)?;
            let solution = solution
                .map(|solution| Solution::between(checkout, &commit, &solution, &hidden))
                .transpose()?;
            let mut subjects = vec![(Subject::Base, None)];
            if let Some(solution) = &solution {
                let blob = assets.add_bytes(&solution.patch()?)?;
                subjects.push((
                    Subject::Solution,
                    Some(GivenPatch { blob, needs_setup: solution.may_add_dependency() }),
                ));
            }
            for (subject, patch) in
                subjects.iter().flat_map(|run| std::iter::repeat_n(run, self.trials.get() as usize))
            {
                plan.add(&task, &subject.arm()?, Given { patch: patch.clone(), regrades: None });
            }
            tasks.push((
                id,
                commit,
                unstated_names(checkout, &task, solution.as_ref(), &hidden, &assets)?,
            ));
        }
        let plan = plan
            .into_plan(checkout)?
            .ok_or_else(|| anyhow!("there are no tasks; `thunderjar mine` finds some"))?;
        say(format!("Validating {} in {}.", count(tasks.len(), "task"), count(plan.size(), "run")));
        let results = venue.grade(plan, &mut assets).await?;

        let mut runs = HashMap::<_, Vec<_>>::new();
        results.iter().for_each(|run| {
            runs.entry((&run.task_id, &run.variables.commit_hash)).or_default().push(run)
        });
        let report = |(task, commit, unstated_names): (TaskId, CommitId, _)| {
            let (status, run) =
                Standing::of(runs.get(&(&task, &commit)).map_or(&[], Vec::as_slice));
            let detail = run.map(why).unwrap_or_default();
            Report {
                task,
                commit,
                status,
                unstated_names,
                run: run.map(|run| run.id.clone()),
                detail,
            }
        };
        let reports: Vec<_> = tasks.into_iter().map(report).collect();
        self.format.print(&reports, |out| write_reports(out, &reports))?;
        let exit = |report: &Report| match report.status {
            Standing::Error => Exit::StoppedShort,
            status if status.is_sound() => Exit::Done,
            _ => Exit::GateFailed,
        };
        Ok(reports.iter().map(exit).max().unwrap_or(Exit::Done))
    }

    /// Each chosen task, on every commit that an experiment would run it on.
    fn bases(
        &self,
        Venue { checkout, loaded, .. }: &Venue,
    ) -> Result<IndexSet<(TaskId, CommitId)>> {
        let mut chosen = IndexSet::<&TaskId>::from_iter(
            loaded.config.tasks.keys().filter(|_| self.task.is_empty()),
        );
        for pattern in &self.task {
            chosen.extend(loaded.tasks_matching(pattern).map_err(|why| anyhow!("--task: {why}"))?);
        }

        let mut revisions = HashMap::<_, Vec<_>>::new();
        for experiment in loaded.config.experiments.values() {
            let own = Vec::from_iter(
                experiment
                    .commit_hash
                    .iter()
                    .chain(experiment.variables.commits.iter().flatten())
                    .map(Some),
            );
            for task in loaded.tasks_of(experiment, &loaded.at)? {
                revisions.entry(task).or_default().extend(if own.is_empty() {
                    &[None]
                } else {
                    &own[..]
                });
            }
        }
        let mut bases = IndexSet::new();
        for id in chosen {
            for revision in revisions.remove(id).unwrap_or(vec![None]) {
                let revision = revision.or(loaded.config.tasks[id].commit_hash.as_ref());
                let commit = checkout.resolve(revision.map_or("HEAD", String::as_str));
                bases.insert((
                    id.clone(),
                    commit.map_err(|error| loaded.place_of_task(id).error(error))?,
                ));
            }
        }
        Ok(bases)
    }
}

fn write_reports(out: &mut impl Write, reports: &[Report]) -> std::io::Result<()> {
    for Report { task, commit, status, unstated_names, run, detail } in reports {
        let mark = if status.is_sound() { style("✓").green() } else { style("✗").red() };
        let run = run.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        writeln!(
            out,
            "{mark} {} at {}: {status}{run}{detail}",
            safe(task.as_str()),
            commit.short()
        )?;
        if !unstated_names.is_empty() {
            writeln!(
                out,
                "  {} its hidden tests need names that its text never gives: {}",
                style("!").yellow(),
                some_of(unstated_names, 10)
            )?;
        }
    }
    let sound = reports.iter().filter(|report| report.status.is_sound()).count();
    writeln!(
        out,
        "\n{sound} of {} can be used. `show ID --log` has a run's output.",
        count(reports.len(), "task")
    )
}
