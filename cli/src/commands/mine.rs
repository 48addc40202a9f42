//! `mine`.

use std::{io::Write, num::NonZeroUsize};

use anyhow::{Result, anyhow};
use clap::Args;
use serde::Serialize;
use thunderjar_common::{
    ids::{CommitId, ResultId, TaskId},
    words::count,
};
use thunderjar_experiment::{
    Interrupted, Session, StoppedShort,
    config::TASKS_FOLDER,
    mine::{CandidateOutcome, CandidateState, MineOptions, MiningEnd},
};

use crate::{
    commands::Format,
    exit::Exit,
    view::{
        progress::say,
        report::why,
        text::{one_line, safe},
    },
};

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
    /// List all the candidates and show the texts of the first, and validate none
    #[arg(long)]
    dry_run: bool,
    /// Try the candidates again that were dropped before
    #[arg(long)]
    retry: bool,
    /// Make the checks of your mined tasks anew, and keep their texts and settings
    #[arg(long, conflicts_with_all = ["since", "limit"])]
    refresh: bool,
    #[command(flatten)]
    format: Format,
}

/// What became of a candidate.
#[derive(Serialize)]
struct CandidateLine<'a> {
    commit: &'a CommitId,
    subject: &'a str,
    task: Option<TaskId>,
    text: Option<&'a str>,
    dropped: Option<String>,
    /// The run that shows why it was dropped.
    run: Option<ResultId>,
}

impl<'a> CandidateLine<'a> {
    fn of(CandidateOutcome { commit, subject, state }: &'a CandidateOutcome) -> Self {
        let line = Self { commit, subject, task: None, text: None, dropped: None, run: None };
        match state {
            CandidateState::Untried(text) => Self { text: text.as_deref(), ..line },
            CandidateState::RuledOut(reason) => Self { dropped: Some(reason.clone()), ..line },
            CandidateState::Kept(task) => Self { task: Some(task.clone()), ..line },
            CandidateState::Dropped { reason, run, .. } => {
                Self { dropped: Some(reason.clone()), run: Some(run.id.clone()), ..line }
            }
        }
    }
}

impl Mine {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let Self { limit, trials, dry_run, retry, refresh, .. } = self;
        let mined = session
            .mine(&MineOptions {
                since: self.since.clone(),
                limit,
                trials,
                dry_run,
                retry,
                refresh,
            })
            .await?;
        let lines: Vec<_> = mined.candidates.iter().map(CandidateLine::of).collect();
        self.print(&lines)?;
        if dry_run {
            return Ok(Exit::Done);
        }
        if matches!(&mined.end, MiningEnd::Stopped(error) if error.is::<Interrupted>()) {
            say("Interrupted. `mine` tries the unfinished candidates again.");
        }
        let kept = lines.iter().filter(|line| line.task.is_some()).count();
        say(match kept {
            _ if refresh => format!(
                "\nRenewed {} of {}. `regrade` brings their stored results up to date.",
                kept,
                count(lines.len(), "mined task")
            ),
            0 => "\nNo task was written. docs/tasks.md shows how to write one by hand.".to_owned(),
            kept => format!(
                "\nWrote {} to {TASKS_FOLDER}. Read each prompt.md, then start `thunderjar run`.",
                count(kept, "task")
            ),
        });
        match mined.end {
            MiningEnd::Finished if refresh && kept < lines.len() => Ok(Exit::GateFailed),
            MiningEnd::Finished if kept == 0 && !mined.had_tasks => Ok(Exit::GateFailed),
            MiningEnd::Finished => Ok(Exit::Done),
            MiningEnd::Stopped(error) => Err(error),
            MiningEnd::KeptFailing { candidates, last } => {
                let advice = "check `setup`, `testRunner` and `testSuite` in the config, which may not suit commits this old";
                let last = last.as_deref().map(why).unwrap_or_default();
                let error = anyhow!(
                    "the solutions of {candidates} candidates in a row failed; {advice}. The last:{last}"
                );
                Err(StoppedShort(error).into())
            }
        }
    }

    fn print(&self, lines: &[CandidateLine]) -> Result<()> {
        self.format.print(&lines, |out| {
            let mut screened = indexmap::IndexMap::<_, Vec<_>>::new();
            for CandidateLine { commit, subject, text, dropped, run, .. } in lines {
                let (commit, subject) = (commit.short(), one_line(subject, 60));
                let is_shared = || lines.iter().filter(|it| it.dropped == *dropped).count() > 2;
                match (dropped, run) {
                    (Some(reason), Some(run)) if !is_shared() => {
                        writeln!(out, "✗ {commit} {subject}\n    {} ({run})", safe(reason))?
                    }
                    (Some(reason), _) => screened.entry(reason).or_default().push(commit),
                    (None, _) if self.dry_run => {
                        writeln!(out, "? {commit} {subject}")?;
                        text.iter()
                            .flat_map(|it| it.lines())
                            .try_for_each(|line| writeln!(out, "    │ {}", safe(line)))?;
                    }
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
            lines
                .iter()
                .filter_map(|line| line.task.as_ref())
                .try_for_each(|task| writeln!(out, "✓ {TASKS_FOLDER}/{task}"))
        })
    }
}
