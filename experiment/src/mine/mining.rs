//! Works through the candidates, the most promising first, until enough have validated.

use std::{collections::HashSet, num::NonZeroUsize};

use anyhow::{Context, Result, bail, ensure};
use thunderjar_common::{
    ids::{CommitId, TaskId},
    result::RunResult,
    toolchains::is_test_or_setting,
};

use super::{
    draft::Draft,
    history,
    interface::Interface,
    reasons::Rejection,
    refresh::mined_tasks,
    rejections::Rejections,
    screening::{Candidate, candidates},
    text::task_text,
    trying::{Promising, Tried, Trying},
};
use crate::{
    Event, Session,
    plan::{PlanTemplate, Solution, unstated_names},
    validate::ValidationStatus,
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
    /// Lists all the candidates and words the first `limit`. It runs and writes nothing.
    pub dry_run: bool,
    /// Tries those again that were dropped before with this config.
    pub retry: bool,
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
    /// With its text, if it is among the first.
    Untried(Option<String>),
    /// It was dropped without a run, for this reason.
    RuledOut(String),
    Dropped {
        status: ValidationStatus,
        reason: String,
        run: Box<RunResult>,
    },
    Kept(TaskId),
}

/// What is being done with a candidate, or what has become of it.
#[derive(Clone, Copy)]
pub enum MiningPhase<'a> {
    OwnTests,
    Hunks,
    WholeSuite,
    Dropped(&'a str),
    Kept,
}

impl CandidateOutcome {
    fn of(candidate: &Candidate, state: CandidateState) -> Self {
        Self { commit: candidate.solution.clone(), subject: candidate.subject.clone(), state }
    }
}

struct Mining<'a> {
    session: &'a Session,
    options: &'a MineOptions,
    trying: Trying<'a>,
    rejections: Rejections,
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
        let advice = "run `thunderjar init`, or set `commands.testSuite` in the config";
        let suite = config.commands.test_suite.as_deref().or(options.dry_run.then_some("false"));
        let suite = suite
            .with_context(|| format!("mined tasks are graded by the project's tests; {advice}"))?;
        let template = PlanTemplate::new(checkout, &self.loaded)?;
        let mut mining = Mining {
            session: self,
            options,
            rejections: Rejections::open(self, &template)?,
            trying: Trying {
                session: self,
                template,
                trials: options.trials.get(),
                slowest: [None; 2],
            },
            suite,
            outcomes: Vec::new(),
            kept: 0,
            failures_in_a_row: 0,
            last_failure: None,
        };
        let end = match options.dry_run {
            true => Ok(mining.list(&candidates)),
            false => mining.validate(&candidates).await,
        };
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
    fn list(&mut self, candidates: &'a [Candidate]) -> MiningEnd {
        let mut candidates = candidates.iter();
        for draft in self.next_drafts(&mut candidates, self.options.limit.get()) {
            self.record(draft.candidate, CandidateState::Untried(Some(draft.text)));
        }
        for candidate in candidates {
            self.record(
                candidate,
                self.obstacle_of(candidate)
                    .map_or(CandidateState::Untried(None), CandidateState::RuledOut),
            );
        }
        MiningEnd::Finished
    }

    async fn validate(&mut self, candidates: &'a [Candidate]) -> Result<MiningEnd> {
        let limit = if self.options.refresh { candidates.len() } else { self.options.limit.get() };
        // Those whose tests miss a hunk wait, while up to half as many again are tried in their place.
        let (mut candidates, mut waiting) = (candidates.iter(), Vec::<Promising>::new());
        while self.kept < limit {
            let needed = limit - self.kept;
            let room = (needed + needed.div_ceil(2)).saturating_sub(waiting.len());
            let has_failed = self.failures_in_a_row >= MOST_FAILURES_IN_A_ROW;
            let ready = if room > 0 && candidates.len() > 0 && !has_failed {
                let wave = self.next_drafts(&mut candidates, LARGEST_WAVE.min(needed).min(room));
                let tried = self.trying.own_tests(wave).await?;
                let mut promising = self.drop_rejected(tried)?;
                if candidates.len() + waiting.len() > 0 && !self.options.refresh {
                    self.trying.count_untested_hunks(&mut promising).await?;
                }
                // Each of the others has yet to pass the whole suite, which may fail for them all.
                if promising.iter().any(|it| it.untested_hunks > 0) {
                    self.failures_in_a_row = 0;
                }
                waiting.extend(promising.extract_if(.., |it| it.untested_hunks > 0));
                promising
            } else if !waiting.is_empty() {
                waiting.sort_by_key(|it| it.untested_hunks);
                waiting.drain(..waiting.len().min(needed).min(LARGEST_WAVE)).collect()
            } else if has_failed {
                return Ok(MiningEnd::KeptFailing {
                    candidates: self.failures_in_a_row,
                    last: self.last_failure.take(),
                });
            } else {
                break;
            };
            let tried = self.trying.whole_suite(ready).await?;
            for draft in self.drop_rejected(tried)? {
                draft.write(&self.session.checkout.root)?;
                (self.kept, self.failures_in_a_row) = (self.kept + 1, 0);
                self.announce(draft.candidate, MiningPhase::Kept);
                self.record(draft.candidate, CandidateState::Kept(draft.id));
            }
        }
        Ok(MiningEnd::Finished)
    }

    fn announce(&self, Candidate { solution, subject, .. }: &Candidate, phase: MiningPhase) {
        self.session.monitor.send(Event::Candidate { commit: solution, subject, phase });
    }

    fn record(&mut self, candidate: &Candidate, state: CandidateState) {
        self.outcomes.push(CandidateOutcome::of(candidate, state));
    }

    fn drop_rejected<T>(&mut self, tried: Tried<'a, T>) -> Result<Vec<T>> {
        let mut left = Vec::new();
        for outcome in tried {
            let Err((Draft { candidate, .. }, Rejection { status, reason, run })) =
                outcome.map(|it| left.push(it))
            else {
                continue;
            };
            if matches!(status, ValidationStatus::Unsolvable | ValidationStatus::Error) {
                (self.failures_in_a_row, self.last_failure) =
                    (self.failures_in_a_row + 1, Some(run.clone()));
            } else {
                self.failures_in_a_row = 0;
            }
            // An error may well be the network's.
            if status != ValidationStatus::Error {
                self.rejections.add(&candidate.solution, &reason)?;
            }
            self.announce(candidate, MiningPhase::Dropped(&reason));
            self.record(candidate, CandidateState::Dropped { status, reason, run });
        }
        Ok(left)
    }

    fn obstacle_of(&self, candidate: &Candidate) -> Option<String> {
        let earlier = self
            .rejections
            .reason_for(&candidate.solution)
            .filter(|_| !self.options.retry && !self.options.refresh);
        candidate
            .obstacle
            .clone()
            .or(earlier
                .map(|reason| format!("dropped before (--retry tries it again), as {reason}")))
    }

    fn next_drafts(
        &mut self,
        candidates: &mut impl Iterator<Item = &'a Candidate>,
        most: usize,
    ) -> Vec<Draft<'a>> {
        let mut drafts = Vec::new();
        while drafts.len() < most
            && let Some(candidate) = candidates.next()
        {
            match self.draft(candidate) {
                Ok(draft) => drafts.push(draft),
                Err(reason) => {
                    self.record(candidate, CandidateState::RuledOut(format!("{reason:#}")))
                }
            }
        }
        drafts
    }

    /// An error rules the candidate out.
    fn draft(&mut self, candidate: &'a Candidate) -> Result<Draft<'a>> {
        if let Some(obstacle) = self.obstacle_of(candidate) {
            bail!("{obstacle}");
        }
        let (checkout, template) = (&self.session.checkout, &mut self.trying.template);
        let solution =
            Solution::between(checkout, &candidate.base, &candidate.solution, template.hidden())?;
        let files = solution.changed_files()?;
        let new_draft =
            |text| Draft::new(&checkout.repo, candidate, solution, &files, text, self.suite);
        if let Some(renewal) = &candidate.renews {
            let mut draft = new_draft(renewal.text.clone())?;
            draft.renew(renewal);
            return draft.freeze(template).map(|_| draft);
        }
        let sources = files.iter().filter(|file| !is_test_or_setting(&file.path));
        let fix =
            Vec::from_iter(sources.flat_map(|file| file.after.changed_lines()).map(str::trim));
        let text = task_text(checkout, &candidate.messages, &fix)
            .context("its message says too little")?;
        let mut draft = new_draft(text)?;
        ensure!(
            !self.session.loaded.config.tasks.contains_key(&draft.id),
            "a task is called {} already",
            draft.id
        );
        let task = draft.freeze(template)?;
        ensure!(
            task.solution_tests.len() + task.inline_tests.len() > 0,
            "it changes no test that can be hidden"
        );
        let unstated = unstated_names(
            checkout,
            &task,
            Some(&draft.solution),
            template.hidden(),
            &template.assets,
        )?;
        let more =
            Interface { files: &files, text: &draft.text, unstated: &unstated }.paragraphs()?;
        draft.text.extend(more.iter().map(|paragraph| format!("\n\n{paragraph}")));
        Ok(draft)
    }
}
