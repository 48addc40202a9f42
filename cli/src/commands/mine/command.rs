//! Works through the candidates, newest first, until enough have validated.

use std::{collections::HashSet, io::Write, num::NonZeroUsize};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde::Serialize;
use thunderjar_common::{
    ids::{CommitId, ResultId, TaskId},
    plan::Plan,
    result::{Outcome, RunResult},
    words::count,
};

use super::{
    folder::Folder,
    history,
    screening::{Candidate, candidates},
    text::task_text,
    trial::Drafts,
};
use crate::{
    commands::{Format, Venue, validate::Standing},
    config::TASKS_FOLDER,
    exit::{Exit, Interrupted, StoppedShort},
    plan::{Groundwork, Solution, Subject, unstated_names},
    view::{
        progress::say,
        report::why,
        text::{one_line, safe},
    },
};

/// After this many in a row on which the solution fails, the config is to blame, or their age.
const MOST_FAILURES_IN_A_ROW: usize = 10;
const LARGEST_WAVE: usize = 10;

#[derive(Args)]
#[group(skip)]
pub struct Mine {
    /// Only commits after this one
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// How many new tasks to write
    #[arg(long, value_name = "N", default_value = "10", value_parser = crate::commands::parse_count::<NonZeroUsize>)]
    limit: NonZeroUsize,
    /// How often each base must fail and each solution pass
    #[arg(long, value_name = "N", default_value = "2", value_parser = crate::commands::parse_count::<NonZeroUsize>)]
    trials: NonZeroUsize,
    /// List all the candidates, and validate none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

/// What became of a candidate.
#[derive(Serialize)]
struct Fate<'a> {
    commit: &'a CommitId,
    subject: &'a str,
    task: Option<TaskId>,
    dropped: Option<String>,
    /// The run that shows why it was dropped.
    run: Option<ResultId>,
}

impl<'a> Fate<'a> {
    fn of(candidate: &'a Candidate, dropped: Option<String>) -> Self {
        Self {
            commit: &candidate.solution,
            subject: &candidate.subject,
            task: None,
            dropped,
            run: None,
        }
    }
}

struct Mining<'a, 'v> {
    venue: Venue<'v>,
    blank: Plan,
    suite: &'a str,
    fates: Vec<Fate<'a>>,
    kept: usize,
    failures_in_a_row: usize,
    last_failure: String,
}

impl Mine {
    pub async fn run(self, venue: Venue<'_>) -> Result<Exit> {
        let (checkout, config) = (venue.checkout, &venue.loaded.config);
        let solutions = config.tasks.values().filter_map(|task| task.solution.as_deref());
        let mined: HashSet<_> =
            solutions.filter_map(|revision| checkout.resolve(revision).ok()).collect();
        let commits = history::read(checkout, self.since.as_deref())?;
        let candidates = candidates(&checkout.repo, &commits, &mined)?;
        say(format!(
            "Of {}, {} change both code and tests.",
            count(commits.len(), "commit"),
            candidates.len()
        ));
        if checkout.repo.is_shallow() {
            say("This clone is shallow; `git fetch --unshallow` brings the rest.");
        }
        if self.dry_run {
            let fates: Vec<_> = candidates
                .iter()
                .map(|candidate| Fate::of(candidate, candidate.obstacle.clone()))
                .collect();
            return self.print(&fates).map(|()| Exit::Done);
        }

        let suite = config.commands.test_suite.clone().context(
            "mined tasks are graded by the project's tests; run `thunderjar init`, or set `commands.testSuite` in the config")?;
        let blank = Groundwork::lay(checkout, &venue.loaded)?.blank;
        let mut mining = Mining {
            venue,
            blank,
            suite: &suite,
            fates: Vec::new(),
            kept: 0,
            failures_in_a_row: 0,
            last_failure: String::new(),
        };
        let dug = self.dig(&mut mining, &candidates).await;
        self.print(&mining.fates)?;
        if dug.as_ref().is_err_and(|error| error.is::<Interrupted>()) {
            say("Interrupted. `mine` tries the unfinished candidates again.");
        }
        say(match mining.kept {
            0 => "\nNo task was written. docs/tasks.md shows how to write one by hand.".to_owned(),
            kept => format!(
                "\nWrote {} to {TASKS_FOLDER}. Read each prompt.md, then start `thunderjar run`.",
                count(kept, "task")
            ),
        });
        dug.map(
            |()| if mining.kept == 0 && mined.is_empty() { Exit::GateFailed } else { Exit::Done },
        )
    }

    async fn dig<'a>(
        &self,
        mining: &mut Mining<'a, '_>,
        candidates: &'a [Candidate],
    ) -> Result<()> {
        let mut candidates = candidates.iter();
        while mining.kept < self.limit.get() && candidates.len() > 0 {
            if mining.failures_in_a_row >= MOST_FAILURES_IN_A_ROW {
                let advice = "check `setup` and `testSuite` in the config, which may not suit commits this old";
                return Err(StoppedShort(anyhow!(
                    "the solutions of {} candidates in a row failed; {advice}. The last:{}",
                    mining.failures_in_a_row,
                    mining.last_failure
                ))
                .into());
            }
            let mut wave = Vec::new();
            while wave.len() < LARGEST_WAVE.min(self.limit.get() - mining.kept)
                && let Some(candidate) = candidates.next()
            {
                wave.extend(mining.draft(candidate));
            }
            say(format!(
                "{} kept so far. Trying {}.",
                mining.kept,
                count(wave.len(), "more candidate")
            ));
            let solvable = mining.try_solutions(wave).await?;
            if !solvable.is_empty() {
                say(format!(
                    "{} of them can be solved. Checking that each fails without its fix.",
                    solvable.len()
                ));
            }
            mining.validate(solvable, self.trials.get()).await?;
        }
        Ok(())
    }

    fn print(&self, fates: &[Fate]) -> Result<()> {
        self.format.print(&fates, |out| {
            let mut screened = indexmap::IndexMap::<_, Vec<_>>::new();
            for Fate { commit, subject, dropped, run, .. } in fates {
                let (commit, subject) = (commit.short(), one_line(subject, 60));
                match (dropped, run) {
                    (Some(reason), Some(run)) => {
                        writeln!(out, "✗ {commit} {subject}\n    {} ({run})", safe(reason))?
                    }
                    (Some(reason), None) => screened.entry(reason).or_default().push(commit),
                    (None, _) if self.dry_run => writeln!(out, "? {commit} {subject}")?,
                    (None, _) => {}
                }
            }
            for (reason, commits) in screened {
                writeln!(
                    out,
                    "✗ {}\n    {}",
                    textwrap::fill(&commits.join(" "), 96).replace('\n', "\n  "),
                    safe(reason)
                )?;
            }
            fates
                .iter()
                .filter_map(|fate| fate.task.as_ref())
                .try_for_each(|task| writeln!(out, "✓ {TASKS_FOLDER}/{task}"))
        })
    }
}

impl<'a> Mining<'a, '_> {
    /// `None` for a candidate that is dropped without a run.
    fn draft(&mut self, candidate: &'a Candidate) -> Option<Folder<'a>> {
        let drafted = match &candidate.obstacle {
            Some(obstacle) => Err(anyhow!("{obstacle}")),
            None => self.word(candidate),
        };
        drafted
            .map_err(|reason| self.fates.push(Fate::of(candidate, Some(format!("{reason:#}")))))
            .ok()
    }

    fn word(&self, candidate: &'a Candidate) -> Result<Folder<'a>> {
        let (checkout, hidden) = (self.venue.checkout, &self.blank.workspace.hidden);
        let solution = Solution::between(checkout, &candidate.base, &candidate.solution, hidden)?;
        let added = solution.added_lines()?;
        let fix: Vec<_> =
            added.iter().filter(|line| !line.is_test).map(|line| line.text.as_str()).collect();
        let text = task_text(checkout, &candidate.messages, &fix)
            .context("its message says too little")?;
        let mut folder = Folder::new(candidate, text, self.suite)?;
        anyhow::ensure!(
            !self.venue.loaded.config.tasks.contains_key(&folder.id),
            "a task is called {} already",
            folder.id
        );

        let drafts = Drafts::of(std::slice::from_ref(&folder), &self.blank, &self.venue)?;
        let names =
            unstated_names(checkout, &drafts.tasks[0].0, Some(&solution), hidden, &drafts.assets)?;
        if !names.is_empty() {
            folder.text += &format!(
                "\n\nThe tests expect these names, spelled exactly so: `{}`.",
                names.join("`, `")
            );
        }
        Ok(folder)
    }

    fn drop_for(&mut self, folder: &Folder<'a>, standing: Standing, run: Option<&RunResult>) {
        let detail = run.map(why).unwrap_or_default();
        let headline =
            detail.lines().nth(1).map(|line| format!("; {}", line.trim())).unwrap_or_default();
        say(format!("Dropped {}: {standing}.", folder.candidate.solution.short()));
        let fate = Fate::of(folder.candidate, Some(format!("{standing}{headline}")));
        self.fates.push(Fate { run: run.map(|run| run.id.clone()), ..fate });
    }

    async fn try_solutions(&mut self, wave: Vec<Folder<'a>>) -> Result<Vec<Folder<'a>>> {
        let drafts = Drafts::of(&wave, &self.blank, &self.venue)?.listing_tests();
        let runs = drafts.grade(&[Subject::Solution; 2], &self.blank, &mut self.venue).await?;
        let mut solvable = Vec::new();
        for mut folder in wave {
            let own: Vec<_> = runs.iter().filter(|run| run.task_id == folder.id).collect();
            let reports: Vec<_> =
                own.iter().filter_map(|run| run.measurements.last()?.tests.as_ref()).collect();
            let is_excused = matches!(reports[..], [first, second] if folder.learn(&self.venue.checkout.repo, first, second)?)
                && !folder.known_failures.is_empty();
            if is_excused || own.iter().all(|run| run.outcome == Outcome::Pass) {
                self.failures_in_a_row = 0;
                solvable.push(folder);
            } else {
                let (standing, run) = Standing::of(&own);
                self.failures_in_a_row += 1;
                self.last_failure = run.map(why).unwrap_or_default();
                self.drop_for(&folder, standing, run);
            }
        }
        Ok(solvable)
    }

    async fn validate(&mut self, wave: Vec<Folder<'a>>, trials: usize) -> Result<()> {
        // The solution has run twice already.
        let subjects = [
            [Subject::Base].repeat(trials),
            [Subject::Solution].repeat(trials.saturating_sub(2).max(1)),
        ]
        .concat();
        let runs = Drafts::of(&wave, &self.blank, &self.venue)?
            .grade(&subjects, &self.blank, &mut self.venue)
            .await?;
        for folder in wave {
            match Standing::of(&Vec::from_iter(runs.iter().filter(|run| run.task_id == folder.id)))
            {
                (Standing::Valid, _) => {
                    folder.write(&self.venue.checkout.root)?;
                    self.kept += 1;
                    self.fates
                        .push(Fate { task: Some(folder.id), ..Fate::of(folder.candidate, None) });
                }
                (standing, run) => self.drop_for(&folder, standing, run),
            }
        }
        Ok(())
    }
}
