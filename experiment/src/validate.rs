//! Checks that each task's base fails and its solution passes.

use crate::hunks::{HunkFindings, TakenApart};
use std::{collections::HashMap, fmt, num::NonZeroU32};
use thunderjar_common::{
    measurement::{Check, Measurement},
    plan::Task,
};

use anyhow::{Result, anyhow};
use indexmap::IndexSet;
use serde::Serialize;
use thunderjar_common::{
    ids::{CommitId, TaskId},
    plan::{FixedRun, GivenPatch},
    result::{Outcome, RunResult},
};

use super::Session;
use crate::{
    Event,
    plan::{Agentless, PlanTemplate, Solution, Subject, unstated_names},
};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ValidationStatus {
    Valid,
    /// The base fails, and there is no solution to try.
    BaseFails,
    AlreadyPassing,
    Unsolvable,
    Flaky,
    Error,
}

impl ValidationStatus {
    /// Also returns the run that shows it best.
    pub(crate) fn of<'a>(runs: &[(Subject, &'a RunResult)]) -> (Self, Option<&'a RunResult>) {
        let find = |subject, outcome| {
            let found =
                runs.iter().find(|(graded, run)| *graded == subject && run.outcome == outcome);
            found.map(|&(_, run)| run)
        };
        let [base, solution] = [Subject::Base, Subject::Solution]
            .map(|subject| (find(subject, Outcome::Pass), find(subject, Outcome::Fail)));
        match (
            runs.iter().map(|&(_, run)| run).find(|run| !run.outcome.is_graded()),
            base,
            solution,
        ) {
            (run @ Some(_), ..) => (Self::Error, run),
            (_, (Some(_), run @ Some(_)), _) | (.., (Some(_), run @ Some(_))) => (Self::Flaky, run),
            (_, (run @ Some(_), _), _) => (Self::AlreadyPassing, run),
            (.., (_, run @ Some(_))) => (Self::Unsolvable, run),
            (_, (_, run), (None, _)) => (Self::BaseFails, run),
            _ => (Self::Valid, None),
        }
    }

    pub fn is_sound(self) -> bool {
        matches!(self, Self::Valid | Self::BaseFails)
    }
}

impl fmt::Display for ValidationStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Valid => "valid: the base fails and the solution passes",
            Self::BaseFails => {
                "the base fails; give a `solution` to show that the task can be passed"
            }
            Self::AlreadyPassing => "already passing: the untouched base passes",
            Self::Unsolvable => {
                "unsolvable: the solution fails (tests reach only what `network` allows)"
            }
            Self::Flaky => "flaky: the same files both pass and fail",
            Self::Error => "it could not be graded",
        })
    }
}

pub struct Validation {
    pub task: TaskId,
    pub commit: CommitId,
    pub status: ValidationStatus,
    /// Those that its hidden tests need, and its text never gives.
    pub unstated_names: Vec<String>,
    /// Empty unless it is valid.
    pub hunks: HunkFindings,
    /// The run that shows the status best.
    pub run: Option<RunResult>,
}

impl Session {
    /// Grades the base and the solution of each task `trials` times. `tasks` are ids or globs, and
    /// none stands for all.
    pub async fn validate(&self, tasks: &[String], trials: NonZeroU32) -> Result<Vec<Validation>> {
        let checkout = &self.checkout;
        let mut template = PlanTemplate::new(checkout, &self.loaded)?;
        let hidden = template.hidden().to_vec();
        let mut plan = Agentless::for_validation(&template.blank);
        let (mut validations, mut solved) = (Vec::new(), Vec::new());
        for (id, commit) in self.bases(tasks)? {
            let (task, solution) =
                template.task(&id, &self.loaded.config.tasks[&id], Some(&commit))?;
            let solution = solution
                .map(|solution| Solution::between(checkout, &commit, &solution, &hidden))
                .transpose()?;
            let mut subjects = vec![(Subject::Base, None)];
            let patch = task.solution.clone().map(|blob| GivenPatch { blob, needs_setup: true });
            subjects.extend(patch.map(|patch| (Subject::Solution, Some(patch))));
            for (subject, patch) in
                subjects.iter().flat_map(|run| std::iter::repeat_n(run, trials.get() as usize))
            {
                let fixed = FixedRun { patch: patch.clone(), regrades: None };
                plan.add(&task, &subject.arm()?, fixed, (validations.len(), *subject));
            }
            let unstated_names =
                unstated_names(checkout, &task, solution.as_ref(), &hidden, &template.assets)?;
            validations.push(Validation {
                task: id,
                commit,
                status: ValidationStatus::Error,
                unstated_names,
                hunks: HunkFindings::default(),
                run: None,
            });
            solved.push(solution.map(|solution| (task, solution)));
        }
        let fixed = plan
            .into_plan(checkout)?
            .ok_or_else(|| anyhow!("there are no tasks; `thunderjar mine` finds some"))?;
        self.monitor.send(Event::Validating { tasks: validations.len(), runs: fixed.plan.size() });

        let graded = self.grade(fixed, &mut template.assets).await?;
        for (validation, runs) in validations.iter_mut().zip(by_task(&graded)) {
            let (status, run) = ValidationStatus::of(&runs);
            (validation.status, validation.run) = (status, run.cloned());
        }
        let valid = validations
            .iter_mut()
            .zip(solved)
            .filter(|(it, _)| it.status == ValidationStatus::Valid);
        let (valid, solved): (Vec<_>, Vec<_>) =
            valid.filter_map(|(it, solved)| Some((it, solved?))).unzip();
        for (validation, hunks) in
            valid.into_iter().zip(self.take_apart(&solved, &mut template).await?)
        {
            validation.hunks = hunks;
        }
        Ok(validations)
    }

    /// Where a task runs the whole suite, that is asked only about the hunks which its own tests do not miss.
    async fn take_apart(
        &self,
        solved: &[(Task, Solution<'_>)],
        template: &mut PlanTemplate<'_>,
    ) -> Result<Vec<HunkFindings>> {
        let mut own_tests = Vec::new();
        for (task, _) in solved {
            let runner = self.loaded.config.test_runner_of(&self.loaded.config.tasks[&task.id]);
            let lists_tests = |it: &Measurement| matches!(&it.check, Check::Script { suite: Some(suite), .. } if suite.must_pass.is_some() && suite.known_failures.is_empty());
            let runner = runner.filter(|_| task.measurements.iter().any(lists_tests));
            own_tests
                .push(runner.map(|it| template.with_own_tests(task, it)).transpose()?.flatten());
        }
        let (mut first, mut second) = (Vec::new(), Vec::new());
        for ((task, solution), own) in solved.iter().zip(&own_tests) {
            let hunks = solution.hunks_of_code()?;
            let early = if own.is_some() { hunks.clone() } else { Vec::new() };
            first.push(TakenApart {
                task: own.as_ref().unwrap_or(task),
                solution,
                hunks: early,
                whole: None,
            });
            second.push(TakenApart { task, solution, hunks, whole: None });
        }
        self.monitor.send(Event::TryingHunks(second.iter().map(|it| it.hunks.len()).sum()));
        let early = self.try_without_hunks(&first, true, template).await?;
        for ((late, tried), found) in second.iter_mut().zip(&first).zip(early) {
            late.hunks.retain(|it| {
                !tried.hunks.contains(it)
                    || found.untested.contains(it)
                    || found.unproven.contains(it)
            });
        }
        self.try_without_hunks(&second, true, template).await
    }

    /// Each chosen task, on every commit that an experiment would run it on.
    fn bases(&self, patterns: &[String]) -> Result<IndexSet<(TaskId, CommitId)>> {
        let Self { checkout, loaded, .. } = self;
        let mut chosen = IndexSet::<&TaskId>::from_iter(
            loaded.config.tasks.keys().filter(|_| patterns.is_empty()),
        );
        for pattern in patterns {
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
                    commit.map_err(|error| {
                        loaded.place_of_task(id, &loaded.config.tasks[id]).error(error)
                    })?,
                ));
            }
        }
        Ok(bases)
    }
}

/// Sorts runs by the index of the task that they were added for.
pub(crate) fn by_task(graded: &[((usize, Subject), RunResult)]) -> Vec<Vec<(Subject, &RunResult)>> {
    let mut runs = Vec::new();
    for ((task, subject), run) in graded {
        runs.resize_with(runs.len().max(task + 1), Vec::new);
        runs[*task].push((*subject, run));
    }
    runs
}
