//! The runs that show a draft to be a task. Its own tests decide first, since the whole suite takes long.

use std::time::Duration;

use anyhow::Result;
use thunderjar_common::{
    measurement::Check,
    plan::{FixedRun, GivenPatch, Task},
    result::{Outcome, RunResult},
};

use super::{
    MiningPhase,
    draft::Draft,
    reasons::{Proof, Rejection, proof_in},
};
use crate::{
    Event, Session,
    hunks::TakenApart,
    plan::{Agentless, PlanTemplate, Subject, is_named_as_test},
    validate::{ValidationStatus, by_task},
};

/// Each costs a build, and `validate` tries them all.
const MOST_HUNKS: usize = 4;

pub struct Trying<'a> {
    pub session: &'a Session,
    pub template: PlanTemplate<'a>,
    pub trials: usize,
    /// The longest that a solution's own tests, and its whole suite, have taken to pass.
    pub slowest: [Option<Duration>; 2],
}

/// A draft whose base fails tests that its solution passes.
pub struct Promising<'a> {
    pub draft: Draft<'a>,
    /// `None` if only the whole suite could show it.
    own_tests: Option<Task>,
    proof: Proof,
    pub untested_hunks: usize,
}

pub type Tried<'a, T> = Vec<Result<T, (Draft<'a>, Rejection)>>;

impl<'a> Trying<'a> {
    fn announce(&self, draft: &Draft, phase: MiningPhase) {
        let (commit, subject) = (&draft.candidate.solution, &draft.candidate.subject);
        self.session.monitor.send(Event::Candidate { commit, subject, phase });
    }

    /// Grades each task once for each of its subjects.
    async fn grade(
        &mut self,
        tasks: Vec<(Task, Vec<Subject>)>,
        slowest: Option<Duration>,
    ) -> Result<Vec<((usize, Subject), RunResult)>> {
        let mut plan = Agentless::for_every_check(&self.template.blank);
        for (index, (mut task, subjects)) in tasks.into_iter().enumerate() {
            self.limit_time(&mut task, slowest);
            for subject in subjects {
                // No agent could know of a package that only the hidden tests need.
                let patch = task.solution.clone().filter(|_| subject == Subject::Solution);
                let patch = patch.map(|blob| GivenPatch { blob, needs_setup: false });
                plan.add(
                    &task,
                    &subject.arm()?,
                    FixedRun { patch, regrades: None },
                    (index, subject),
                );
            }
        }
        match plan.into_plan(&self.session.checkout)? {
            Some(fixed) => self.session.grade(fixed, &mut self.template.assets).await,
            None => Ok(Vec::new()),
        }
    }

    /// A check that takes far longer than the `slowest` before it has hung.
    fn limit_time(&self, task: &mut Task, slowest: Option<Duration>) {
        let longest = self.session.loaded.config.timeouts.measurement;
        let deadline = slowest.map(|it| longest.min(5 * it + Duration::from_mins(1)));
        task.measurements
            .iter_mut()
            .for_each(|it| it.definition.timeout = it.definition.timeout.or(deadline));
    }

    fn note_time(slowest: &mut Option<Duration>, run: &RunResult) {
        *slowest = (*slowest).max(run.timings.measure_seconds.map(Duration::from_secs_f64));
    }

    /// Its results name the tests that passed.
    fn with_whole_suite(&mut self, draft: &Draft) -> Result<Task> {
        let mut task = draft.freeze(&mut self.template)?;
        for measurement in &mut task.measurements {
            if let Check::Script { suite: Some(suite), .. } = &mut measurement.check {
                suite.lists_passed = true;
            }
        }
        Ok(task)
    }

    pub async fn own_tests(&mut self, wave: Vec<Draft<'a>>) -> Result<Tried<'a, Promising<'a>>> {
        let mut pending = Vec::new();
        for draft in wave {
            let task = draft.freeze(&mut self.template)?;
            let runner = self.session.loaded.config.commands.test_runner.as_deref();
            pending.push((
                draft,
                runner.map(|it| self.template.with_own_tests(&task, it)).transpose()?.flatten(),
            ));
        }
        let mut tried = Vec::new();
        while !pending.is_empty() {
            let subjects = [
                [Subject::Base].repeat(self.trials),
                [Subject::Solution].repeat(self.trials.max(2) - 1),
            ]
            .concat();
            let mut tasks = Vec::new();
            for (draft, own) in &pending {
                self.announce(
                    draft,
                    if own.is_some() { MiningPhase::OwnTests } else { MiningPhase::WholeSuite },
                );
                tasks.push((
                    own.clone().map_or_else(|| self.with_whole_suite(draft), Ok)?,
                    subjects.clone(),
                ));
            }
            let slowest = self.slowest[usize::from(pending.iter().any(|(_, own)| own.is_none()))];
            let graded = self.grade(tasks, slowest).await?;
            for ((draft, mut own_tests), runs) in
                std::mem::take(&mut pending).into_iter().zip(by_task(&graded))
            {
                match proof_in(&draft.freeze(&mut self.template)?, &runs) {
                    Ok(proof) => {
                        Self::note_time(
                            &mut self.slowest[usize::from(own_tests.is_none())],
                            &proof.solution,
                        );
                        own_tests.iter_mut().for_each(|it| self.limit_time(it, self.slowest[0]));
                        tried.push(Ok(Promising { draft, own_tests, proof, untested_hunks: 0 }));
                    }
                    Err(rejection)
                        if own_tests.is_some_and(|it| are_only_fixtures(&it, &rejection)) =>
                    {
                        pending.push((draft, None))
                    }
                    Err(rejection) => tried.push(Err((draft, rejection))),
                }
            }
        }
        Ok(tried)
    }

    pub async fn count_untested_hunks(&mut self, wave: &mut [Promising<'a>]) -> Result<()> {
        let mut chosen = Vec::new();
        for (index, Promising { draft, own_tests, proof, .. }) in wave.iter().enumerate() {
            let mut hunks = draft.solution.hunks_of_code()?;
            // The base has shown what the only one does.
            if let Some(task) = own_tests.as_ref().filter(|_| hunks.len() > 1) {
                self.announce(draft, MiningPhase::Hunks);
                hunks.truncate(MOST_HUNKS);
                chosen.push((
                    index,
                    TakenApart {
                        task,
                        solution: &draft.solution,
                        hunks,
                        whole: Some(&proof.solution),
                    },
                ));
            }
        }
        let (places, tasks): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
        let findings = self.session.try_without_hunks(&tasks, false, &mut self.template).await?;
        places
            .into_iter()
            .zip(findings)
            .for_each(|(index, it)| wave[index].untested_hunks = it.untested.len());
        Ok(())
    }

    /// Two runs with the solution show which tests must pass. Without a report, the second is of the base.
    pub async fn whole_suite(&mut self, wave: Vec<Promising<'a>>) -> Result<Tried<'a, Draft<'a>>> {
        let mut tasks = Vec::new();
        for Promising { draft, .. } in &wave {
            self.announce(draft, MiningPhase::WholeSuite);
            tasks.push((
                self.with_whole_suite(draft)?,
                [Subject::Solution].repeat(1 + usize::from(draft.has_report())),
            ));
        }
        let graded = self.grade(tasks, self.slowest[1]).await?;
        let (mut tried, mut unproven) = (Vec::new(), Vec::new());
        for (Promising { mut draft, own_tests, proof, .. }, runs) in
            wave.into_iter().zip(by_task(&graded))
        {
            let reports = Vec::from_iter(
                runs.iter().filter_map(|(_, run)| run.measurements.last()?.tests.as_ref()),
            );
            let is_excused = match reports[..] {
                [first, second] => {
                    draft.learn(&self.session.checkout.repo, first, second)?
                        && !draft.known_failures.is_empty()
                }
                _ => false,
            };
            let is_required = |id| draft.must_pass.contains(id);
            match ValidationStatus::of(&runs) {
                (status, Some(run)) if !is_excused && run.outcome != Outcome::Pass => {
                    tried.push(Err((draft, Rejection::of(status, run))));
                    continue;
                }
                _ if own_tests.is_some() && proof.mended.iter().any(is_required) => {
                    tried.push(Ok(draft))
                }
                _ => unproven.push(draft),
            }
            Self::note_time(&mut self.slowest[1], runs[0].1);
        }

        let tasks =
            unproven.iter().map(|it| Ok((it.freeze(&mut self.template)?, vec![Subject::Base])));
        let tasks = tasks.collect::<Result<_>>()?;
        let graded = self.grade(tasks, None).await?;
        for (draft, runs) in unproven.into_iter().zip(by_task(&graded)) {
            tried.push(match ValidationStatus::of(&runs) {
                (ValidationStatus::BaseFails, _) => Ok(draft),
                (status, _) => Err((draft, Rejection::of(status, runs[0].1))),
            });
        }
        Ok(tried)
    }
}

/// Whether the files that were taken for its tests hold none, and are for other tests to read.
fn are_only_fixtures(own_tests: &Task, rejection: &Rejection) -> bool {
    let has_none = |it: &thunderjar_common::result::Measured| {
        it.tests.as_ref().is_some_and(|it| it.passed + it.failed == 0)
    };
    rejection.status != ValidationStatus::Error
        && rejection.run.measurements.iter().all(has_none)
        && !own_tests.solution_tests.iter().any(is_named_as_test)
}
