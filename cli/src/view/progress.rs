//! A batch's progress on standard error: live on a terminal, plain lines elsewhere.

use std::{collections::HashSet, io::Write, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use thunderjar_common::{
    result::RunResult,
    status::{BatchStatus, BatchSummary},
    words::count,
};

use super::text::{dollars, one_line, outcome, safe, safe_output, seconds};

const RUNNING_SHOWN: usize = 8;

/// A line for people. A closed terminal must not end a batch, so a failure is ignored.
pub fn say(line: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

pub fn warn(text: &str) {
    say(format!("{} {}", console::style("warning:").yellow().bold().for_stderr(), safe(text)));
}

pub fn tally(summary: &BatchSummary) -> String {
    let counts = summary.counts;
    let parts = [
        (counts.passed, "passed"),
        (counts.failed, "failed"),
        (counts.timeouts, "timed out"),
        (counts.errors, "ended in error"),
        (counts.cancelled, "cancelled"),
    ];
    let parts =
        parts.iter().filter(|(runs, _)| *runs > 0).map(|(runs, what)| format!("{runs} {what}"));
    parts
        .chain(summary.spent_usd.map(|spent| format!("{} spent", dollars(spent))))
        .collect::<Vec<_>>()
        .join(", ")
}

pub struct Progress {
    bar: ProgressBar,
    /// Errors and reasons to wait, each of which is spelled out once.
    said: HashSet<String>,
    /// A reason that passes quickly is not worth a line.
    waiting_since: Option<std::time::Instant>,
}

impl Progress {
    pub fn new() -> Self {
        let bar = ProgressBar::new(0);
        if let Ok(style) =
            ProgressStyle::with_template("{spinner} {bar:24} {pos}/{len} {elapsed} {msg}")
        {
            bar.set_style(style);
        }
        bar.enable_steady_tick(Duration::from_millis(120));
        Self { bar, said: HashSet::new(), waiting_since: None }
    }

    /// Runs `write` with the bar out of the way.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    pub fn result(&mut self, result: &RunResult, label: &str, done: usize, runs: u32) {
        let trial = result.trial.map(|trial| format!(" #{trial}")).unwrap_or_default();
        let took =
            result.duration_seconds.map(|took| format!("  {}", seconds(took))).unwrap_or_default();
        let what = safe(&format!("{}  {label}{trial}", result.task_id)).into_owned();
        let width = runs.to_string().len();
        let mut line = format!(
            "[{:>width$}/{runs}] {:<5} {what}{took}  {}",
            done,
            outcome(result.outcome).for_stderr(),
            result.id
        );
        if let Some(error) = result.error.as_ref().filter(|error| {
            self.said.insert(error.message.lines().next().unwrap_or_default().to_owned())
        }) {
            line += &format!("\n    → {}", safe_output(&error.message).replace('\n', "\n      "));
        }
        self.suspend(|| say(line));
    }

    pub fn status(&mut self, status: &BatchStatus) {
        self.bar.set_length(status.summary.runs.into());
        self.bar.set_position(status.summary.counts.finished().into());
        let width = usize::from(console::Term::stderr().size().1).saturating_sub(4);
        let running = status.running.iter().take(RUNNING_SHOWN).map(|run| {
            format!(
                "{:<7} {} {} #{} on {} ({})",
                run.phase.to_string(),
                run.task,
                run.arm,
                run.trial,
                run.worker,
                run.id
            )
        });
        let more = (status.running.len() > RUNNING_SHOWN)
            .then(|| count(status.running.len() - RUNNING_SHOWN, "more run"));
        let waiting =
            status.waiting.iter().take(RUNNING_SHOWN).map(|reason| format!("waiting: {reason}"));
        let lines = running
            .chain(more)
            .chain(waiting)
            .map(|line| format!("\n  {}", one_line(&line, width)));
        self.bar.set_message(tally(&status.summary) + &lines.collect::<String>());

        let is_waiting = !status.waiting.is_empty();
        self.waiting_since =
            is_waiting.then(|| self.waiting_since.unwrap_or_else(std::time::Instant::now));
        if self.bar.is_hidden()
            && self.waiting_since.is_some_and(|since| since.elapsed() >= Duration::from_secs(1))
        {
            status
                .waiting
                .iter()
                .filter(|reason| self.said.insert((*reason).clone()))
                .for_each(|reason| say(format!("waiting: {}", safe(reason))));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Asks on the terminal. Anything but a yes is a no.
pub fn agrees(question: &str) -> std::io::Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
