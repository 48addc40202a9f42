//! Shows the library's events on standard error, and passes Ctrl-C on to it.

use crate::view::text::one_line;
use std::{cell::RefCell, collections::HashMap, io::Write};
use thunderjar_experiment::mine::MiningPhase;

use indicatif::{ProgressBar, ProgressStyle};
use thunderjar_common::{
    comparison::ArmName,
    result::{Outcome, RunResult},
    words::count,
};
use thunderjar_experiment::{Event, Interrupter, Monitor};

use super::{Format, Signals, options::stdout};
use crate::view::{
    plan::size,
    progress::{Progress, say, warn},
    report::{why, write_report},
    text::safe,
};

/// A larger batch prints a line for each run, and `show` has its report.
const RUNS_WITH_REPORTS: u32 = 12;

#[derive(Default)]
struct Terminal {
    format: Format,
    /// Until signals are passed on to it. Before that, they end the process.
    interrupter: Option<Interrupter>,
    /// While a batch is followed.
    progress: Option<Progress>,
    /// While the history is read.
    commits_read: Option<ProgressBar>,
    /// The arms' labels, where the plan is at hand.
    labels: HashMap<ArmName, String>,
}

pub fn terminal_monitor(format: Format) -> Monitor {
    let interrupter = Interrupter::default();
    let terminal =
        Terminal { format, interrupter: Some(interrupter.clone()), ..Terminal::default() };
    let terminal = RefCell::new(terminal);
    Monitor::new(move |event| terminal.borrow_mut().show(event), interrupter)
}

impl Terminal {
    fn show(&mut self, event: Event) {
        match event {
            Event::Warning(text) => self.aside(|| warn(text)),
            Event::Starting => self.pass_signals_on(),
            Event::BaseCheckStarted => say(
                "Grading the untouched base of each new task, and each solution. That costs nothing.",
            ),
            Event::BaseCheckEnded { bases, solutions } => {
                bases.iter().for_each(say_base);
                for result in solutions.iter().filter(|result| result.outcome != Outcome::Pass) {
                    let task = safe(result.task_id.as_str());
                    say(format!(
                        "{task} fails even with its solution ({}){}",
                        result.id,
                        why(result)
                    ));
                }
                say("");
            }
            Event::BatchStarted { id, plan } => {
                say(format!("Batch {id} of {}: {}", safe(plan.experiment.as_str()), size(plan)));
                self.labels = plan.arms.iter().map(ArmName::from).zip(plan.arm_labels()).collect();
            }
            Event::Status(status) => self.progress.get_or_insert_with(Progress::new).status(status),
            Event::RunFinished { result, done, runs } => self.announce(result, done, runs),
            Event::CoordinatorOutOfReach => self.aside(|| {
                say("The coordinator is out of reach. Runs go on, and this keeps trying.")
            }),
            Event::Stopping => {
                self.aside(|| say("Stopping the runs. Press Ctrl-C again to leave at once."))
            }
            Event::FollowingEnded => self.progress = None,
            Event::Validating { tasks, runs } => {
                say(format!("Validating {} in {}.", count(tasks, "task"), count(runs, "run")))
            }
            Event::Regrading { results } => {
                say(format!("Grading {} again.", count(results, "result")))
            }
            Event::CommitRead => self.commits_read.get_or_insert_with(history_spinner).inc(1),
            Event::CandidatesFound { commits, candidates } => {
                self.commits_read.take().inspect(ProgressBar::finish_and_clear);
                say(format!(
                    "Of {}, {candidates} change both code and tests.",
                    count(commits, "commit")
                ));
            }
            Event::Candidate { commit, subject, phase } => {
                let news = match phase {
                    MiningPhase::OwnTests => "its own tests, with and without the fix".to_owned(),
                    MiningPhase::Hunks => "its own tests, without each hunk".to_owned(),
                    MiningPhase::WholeSuite => "the whole suite".to_owned(),
                    MiningPhase::Dropped(reason) => format!("dropped; {}", one_line(reason, 120)),
                    MiningPhase::Kept => "kept".to_owned(),
                };
                say(format!("{} {}: {news}", commit.short(), one_line(subject, 40)));
            }
            Event::TryingHunks(hunks) => {
                say(format!("Trying the solutions without each of {}.", count(hunks, "hunk")))
            }
        }
    }

    /// Writes with any progress bar out of the way.
    fn aside(&self, write: impl FnOnce()) {
        match &self.progress {
            Some(progress) => progress.suspend(write),
            None => write(),
        }
    }

    fn pass_signals_on(&mut self) {
        let Some(interrupter) = self.interrupter.take() else { return };
        match Signals::listen() {
            Ok(mut signals) => drop(tokio::spawn(async move {
                loop {
                    signals.next().await;
                    interrupter.interrupt();
                }
            })),
            Err(error) => warn(&format!("Ctrl-C will leave without stopping the batch: {error}")),
        }
    }

    fn announce(&mut self, result: &RunResult, done: usize, runs: u32) {
        let arm = ArmName::from(result);
        let label = self.labels.get(&arm).cloned().unwrap_or_else(|| arm.to_string());
        self.progress.get_or_insert_with(Progress::new).result(result, &label, done, runs);
        if runs <= RUNS_WITH_REPORTS && !self.format.is_json() {
            self.aside(|| {
                let mut out = stdout();
                let written = write_report(&mut out, result, &label).and_then(|()| writeln!(out));
                // A reader that has left is no reason to stop paid work.
                written.and_then(|()| out.flush()).ok();
            });
        }
    }
}

fn say_base(result: &RunResult) {
    let state = match result.outcome {
        Outcome::Pass => "already passes",
        Outcome::Fail => "fails, as it should",
        _ => "cannot be graded",
    };
    say(format!("{} {state} ({}){}", safe(result.task_id.as_str()), result.id, why(result)));
}

fn history_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} Reading the history: {human_pos} commits");
    ProgressBar::no_length().with_style(style.expect("the template is valid"))
}
