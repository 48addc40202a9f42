//! Works through the candidates, newest first, until enough have validated.

use super::refresh::{Renewal, mined_tasks};
use std::{collections::HashSet, num::NonZeroUsize};

use anyhow::{Context, Result, anyhow, ensure};
use thunderjar_common::{
    ids::{CommitId, TaskId},
    measurement::Check,
    plan::{FixedRun, GivenPatch},
    result::{Outcome, RunResult},
};

use super::{
    draft::Draft,
    history,
    screening::{Candidate, candidates},
    text::task_text,
};
use crate::{
    Event, Session,
    plan::{Agentless, PlanTemplate, Solution, Subject, unstated_names},
    validate::{ValidationStatus, by_task},
};

/// After this many in a row on which the solution fails, the config is to blame, or their age.
const MOST_FAILURES_IN_A_ROW: usize = 10;
const LARGEST_WAVE: usize = 10;

pub struct MineOptions {
    /// Only commits after this revision.
    pub since: Option<String>,
    /// How many new tasks to write.
    pub limit: NonZeroUsize,
    /// How often each base must fail and each solution pass.
    pub trials: NonZeroUsize,
    /// Lists all the candidates, and runs and writes nothing.
    pub dry_run: bool,
    /// Renews the mined tasks that are there, and looks for no new ones.
    pub refresh: bool,
}

pub struct Mined {
    pub candidates: Vec<CandidateOutcome>,
    /// Whether any task had a solution beforehand.
    pub had_tasks: bool,
    /// The tasks that were kept are written, however it ended.
    pub end: MiningEnd,
}

pub enum MiningEnd {
    Finished,
    /// The solutions of this many candidates in a row failed.
    KeptFailing {
        candidates: usize,
        last: Option<Box<RunResult>>,
    },
    /// It may be [`crate::Interrupted`].
    Stopped(anyhow::Error),
}

pub struct CandidateOutcome {
    pub commit: CommitId,
    pub subject: String,
    pub state: CandidateState,
}

pub enum CandidateState {
    Untried,
    /// It was dropped without a run, for this reason.
    RuledOut(String),
    Dropped {
        status: ValidationStatus,
        run: Option<Box<RunResult>>,
    },
    Kept(TaskId),
}

impl CandidateOutcome {
    fn of(candidate: &Candidate, state: CandidateState) -> Self {
        Self { commit: candidate.solution.clone(), subject: candidate.subject.clone(), state }
    }
}

struct Mining<'a> {
    session: &'a Session,
    template: PlanTemplate<'a>,
    suite: &'a str,
    outcomes: Vec<CandidateOutcome>,
    kept: usize,
    failures_in_a_row: usize,
    last_failure: Option<Box<RunResult>>,
}

impl Session {
    pub async fn mine(&self, options: &MineOptions) -> Result<Mined> {
        let (checkout, config) = (&self.checkout, &self.loaded.config);
        let solutions = config.tasks.values().filter_map(|task| task.solution.as_deref());
        let mined: HashSet<_> =
            solutions.filter_map(|revision| checkout.resolve(revision).ok()).collect();
        let candidates =
            if options.refresh { mined_tasks(self)? } else { self.candidates(options, &mined)? };
        let had_tasks = !mined.is_empty();
        if options.dry_run {
            let listed = candidates.iter().map(|candidate| {
                let state = candidate
                    .obstacle
                    .clone()
                    .map_or(CandidateState::Untried, CandidateState::RuledOut);
                CandidateOutcome::of(candidate, state)
            });
            return Ok(Mined { candidates: listed.collect(), had_tasks, end: MiningEnd::Finished });
        }

        let advice = "run `thunderjar init`, or set `commands.testSuite` in the config";
        let suite =
            config.commands.test_suite.as_deref().with_context(|| {
                format!("mined tasks are graded by the project's tests; {advice}")
            })?;
        let mut mining = Mining {
            session: self,
            template: PlanTemplate::new(checkout, &self.loaded)?,
            suite,
            outcomes: Vec::new(),
            kept: 0,
            failures_in_a_row: 0,
            last_failure: None,
        };
        let end = mining.validate_candidates(&candidates, options).await;
        Ok(Mined {
            candidates: mining.outcomes,
            had_tasks,
            end: end.unwrap_or_else(MiningEnd::Stopped),
        })
    }

    fn candidates(
        &self,
        options: &MineOptions,
        mined: &HashSet<CommitId>,
    ) -> Result<Vec<Candidate>> {
        let Self { checkout, monitor, .. } = self;
        let commits = history::read(checkout, options.since.as_deref(), monitor)?;
        let candidates = candidates(&checkout.repo, &commits, mined)?;
        monitor
            .send(Event::CandidatesFound { commits: commits.len(), candidates: candidates.len() });
        if checkout.repo.is_shallow() {
            monitor.send(Event::Warning(
                "this clone is shallow; `git fetch --unshallow` brings the rest",
            ));
        }
        Ok(candidates)
    }
}

impl<'a> Mining<'a> {
    async fn validate_candidates(
        &mut self,
        candidates: &'a [Candidate],
        options: &MineOptions,
    ) -> Result<MiningEnd> {
        let monitor = &self.session.monitor;
        let limit = if options.refresh { candidates.len() } else { options.limit.get() };
        let mut candidates = candidates.iter();
        while self.kept < limit && candidates.len() > 0 {
            if self.failures_in_a_row >= MOST_FAILURES_IN_A_ROW {
                return Ok(MiningEnd::KeptFailing {
                    candidates: self.failures_in_a_row,
                    last: self.last_failure.take(),
                });
            }
            let mut wave = Vec::new();
            while wave.len() < LARGEST_WAVE.min(limit - self.kept)
                && let Some(candidate) = candidates.next()
            {
                match self.draft(candidate) {
                    Ok(draft) => wave.push(draft),
                    Err(reason) => {
                        self.record(candidate, CandidateState::RuledOut(format!("{reason:#}")))
                    }
                }
            }
            monitor.send(Event::TryingCandidates { kept: self.kept, candidates: wave.len() });
            let solvable = self.try_solutions(wave).await?;
            if !solvable.is_empty() {
                monitor.send(Event::CandidatesSolvable(solvable.len()));
            }
            self.validate(solvable, options.trials.get()).await?;
        }
        Ok(MiningEnd::Finished)
    }

    fn record(&mut self, candidate: &Candidate, state: CandidateState) {
        self.outcomes.push(CandidateOutcome::of(candidate, state));
    }

    /// An error rules the candidate out.
    fn draft(&mut self, candidate: &'a Candidate) -> Result<Draft<'a>> {
        if let Some(obstacle) = &candidate.obstacle {
            return Err(anyhow!("{obstacle}"));
        }
        let (checkout, hidden) = (&self.session.checkout, self.template.hidden().to_vec());
        let solution = Solution::between(checkout, &candidate.base, &candidate.solution, &hidden)?;
        let new_draft = |text| Draft::new(&checkout.repo, candidate, &solution, text, self.suite);
        if let Some(Renewal { id, text, settings }) = &candidate.renews {
            let mut draft = new_draft(text.clone())?;
            (draft.id, draft.own_settings) = (id.clone(), settings.clone());
            return draft.freeze(&mut self.template).map(|_| draft);
        }
        let added = solution.added_lines()?;
        let fix: Vec<_> =
            added.iter().filter(|line| !line.is_test).map(|line| line.text.as_str()).collect();
        let text = task_text(checkout, &candidate.messages, &fix)
            .context("its message says too little")?;
        let mut draft = new_draft(text)?;
        let is_new = !self.session.loaded.config.tasks.contains_key(&draft.id);
        ensure!(is_new, "a task is called {} already", draft.id);
        let task = draft.freeze(&mut self.template)?;
        let names =
            unstated_names(checkout, &task, Some(&solution), &hidden, &self.template.assets)?;
        if !names.is_empty() {
            draft.text += &format!(
                "\n\nThe tests expect these names, spelled exactly so: `{}`.",
                names.join("`, `")
            );
        }
        Ok(draft)
    }

    /// Grades each draft once for each of `subjects`. With `lists_passed`, each result names the
    /// tests that passed.
    async fn grade(
        &mut self,
        drafts: &[Draft<'a>],
        subjects: &[Subject],
        lists_passed: bool,
    ) -> Result<Vec<((usize, Subject), RunResult)>> {
        let (checkout, template) = (&self.session.checkout, &mut self.template);
        let mut plan = Agentless::for_validation(&template.blank);
        for (index, draft) in drafts.iter().enumerate() {
            let mut task = draft.freeze(template)?;
            for measurement in &mut task.measurements {
                if let Check::Script { suite: Some(suite), .. } = &mut measurement.check {
                    suite.lists_passed = lists_passed;
                }
            }
            // No agent could know of a package that only the hidden tests need.
            let patch = task.solution.clone().map(|blob| GivenPatch { blob, needs_setup: false });
            for &subject in subjects {
                let patch = patch.clone().filter(|_| subject == Subject::Solution);
                plan.add(
                    &task,
                    &subject.arm()?,
                    FixedRun { patch, regrades: None },
                    (index, subject),
                );
            }
        }
        match plan.into_plan(checkout)? {
            Some(fixed) => self.session.grade(fixed, &mut template.assets).await,
            None => Ok(Vec::new()),
        }
    }

    fn drop_for(
        &mut self,
        candidate: &Candidate,
        status: ValidationStatus,
        run: Option<&RunResult>,
    ) {
        self.session.monitor.send(Event::CandidateDropped { commit: &candidate.solution, status });
        self.record(candidate, CandidateState::Dropped { status, run: run.cloned().map(Box::new) });
    }

    async fn try_solutions(&mut self, wave: Vec<Draft<'a>>) -> Result<Vec<Draft<'a>>> {
        let graded = self.grade(&wave, &[Subject::Solution; 2], true).await?;
        let mut solvable = Vec::new();
        for (mut draft, runs) in wave.into_iter().zip(by_task(&graded)) {
            let reports =
                runs.iter().filter_map(|(_, run)| run.measurements.last()?.tests.as_ref());
            let is_learnt = match Vec::from_iter(reports)[..] {
                [first, second] => {
                    let (checkout, Candidate { base, solution, .. }) =
                        (&self.session.checkout, draft.candidate);
                    let solution =
                        Solution::between(checkout, base, solution, self.template.hidden())?;
                    draft.learn(&checkout.repo, &solution, first, second)?
                }
                _ => false,
            };
            let is_excused = is_learnt && !draft.known_failures.is_empty();
            if is_excused || runs.iter().all(|(_, run)| run.outcome == Outcome::Pass) {
                self.failures_in_a_row = 0;
                solvable.push(draft);
            } else {
                let (status, run) = ValidationStatus::of(&runs);
                self.failures_in_a_row += 1;
                self.last_failure = run.cloned().map(Box::new);
                self.drop_for(draft.candidate, status, run);
            }
        }
        Ok(solvable)
    }

    async fn validate(&mut self, wave: Vec<Draft<'a>>, trials: usize) -> Result<()> {
        // The solution has run twice already.
        let solutions = trials.saturating_sub(2).max(1);
        let subjects =
            [[Subject::Base].repeat(trials), [Subject::Solution].repeat(solutions)].concat();
        let graded = self.grade(&wave, &subjects, false).await?;
        for (draft, runs) in wave.into_iter().zip(by_task(&graded)) {
            match ValidationStatus::of(&runs) {
                (ValidationStatus::Valid, _) => {
                    draft.write(&self.session.checkout.root)?;
                    self.kept += 1;
                    self.record(draft.candidate, CandidateState::Kept(draft.id));
                }
                (status, run) => self.drop_for(draft.candidate, status, run),
            }
        }
        Ok(())
    }
}
