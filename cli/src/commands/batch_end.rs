//! Reports on a batch that has ended: the same for `run`, `submit`, `resume` and `watch`.

use anyhow::Result;
use serde::Serialize;
use thunderjar_common::{
    comparison::Comparison,
    status::{BatchState, BatchStatus},
    words::{count, some_of},
};
use thunderjar_experiment::{BatchEnd, BatchReport, Followed};

use super::{Format, compare::VerdictArgs};
use crate::{
    exit::Exit,
    view::{
        comparison::write_comparison,
        progress::{say, tally},
        text::safe,
    },
};

pub struct EndOfBatch<'a> {
    /// The program that can resume it.
    pub program: &'static str,
    pub format: Format,
    pub verdicts: &'a VerdictArgs,
}

pub const LOCAL_PROGRAM: &str = "thunderjar";
pub const FLEET_PROGRAM: &str = "thunderjar-ctl";

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    comparison: Option<&'a Comparison>,
    batch: &'a BatchStatus,
}

impl EndOfBatch<'_> {
    pub fn report(&self, Followed { batch, end }: Followed) -> Result<Exit> {
        let resume = format!("{} resume {batch}", self.program);
        let not_started = |problem: String| {
            format!("No agent was started: {problem}. To go ahead as it is: {resume}")
        };
        let (exit, text) = match end {
            BatchEnd::Ended(report) => return self.conclude(&report, &resume),
            BatchEnd::BasesNotGraded(tasks) => {
                let tasks = count(tasks.len(), "task");
                (
                    Exit::StoppedShort,
                    not_started(format!(
                        "{tasks} could not be graded. Put that right and run again"
                    )),
                )
            }
            BatchEnd::BasesPass(tasks) => {
                let advice = "Add a measurement that fails until the work is done";
                let tasks = some_of(tasks, 5);
                (
                    Exit::GateFailed,
                    not_started(format!("an agent that does nothing would pass {tasks}. {advice}")),
                )
            }
            BatchEnd::SolutionsFail(tasks) => {
                let advice = "Mend what changed, allow the hosts that its tests need under `network`, or renew a mined task with `mine --refresh`";
                let tasks = some_of(tasks, 5);
                (
                    Exit::GateFailed,
                    not_started(format!("not even the solution passes {tasks}. {advice}")),
                )
            }
            BatchEnd::InterruptedBeforeAgents => (
                Exit::Interrupted,
                format!("Interrupted before batch {batch} had started any agent."),
            ),
            BatchEnd::Interrupted { kept } => {
                let kept = count(kept, "result");
                (
                    Exit::Interrupted,
                    format!("Interrupted, with {kept} kept. To run the rest: {resume}"),
                )
            }
        };
        say(safe(&text));
        Ok(exit)
    }

    fn conclude(&self, report: &BatchReport, resume: &str) -> Result<Exit> {
        let BatchReport { status, stuck: waiting, comparison } = report;
        let summary = &status.summary;
        say(format!(
            "Batch {}: {} of {} finished{}.\n",
            summary.id,
            summary.counts.finished(),
            count(summary.runs, "run"),
            Some(tally(summary))
                .filter(|tally| !tally.is_empty())
                .map(|tally| format!(": {tally}"))
                .unwrap_or_default()
        ));
        let text = |out: &mut _| {
            comparison.iter().try_for_each(|comparison| write_comparison(out, comparison))
        };
        self.format.print(&Summary { comparison: comparison.as_ref(), batch: status }, text)?;

        let shortfall = match summary.state {
            BatchState::Cancelled if let Some(check) = &summary.awaits => Some(format!(
                "The batch never started: an untouched base passed, a solution failed, or one could not be graded. See `{} list results --batch {check}`. To run it anyway: {resume}",
                self.program
            )),
            BatchState::OverBudget => {
                Some(format!("The budget is used up. To go on: {resume} --budget USD"))
            }
            BatchState::Cancelled | BatchState::Open if waiting.is_empty() => {
                Some(format!("The batch was cancelled. To run the rest: {resume}"))
            }
            BatchState::Cancelled | BatchState::Open => Some(format!(
                "The batch cannot go on: {}\nOnce that is put right: {resume}",
                waiting.join("; ")
            )),
            _ if summary.counts.errors > 0 => Some(format!(
                "{} ended in ERROR; `{} show ID --log` says why. To try again unchanged: {resume}",
                count(summary.counts.errors, "run"),
                self.program,
            )),
            BatchState::Done | BatchState::Settled => None,
        };
        if summary.state == BatchState::Settled {
            say(format!(
                "\nSettled with {} left unrun.",
                count(summary.runs - summary.counts.finished(), "run")
            ));
        }
        let gates = comparison
            .as_ref()
            .map_or(Exit::Done, |comparison| self.verdicts.apply_gates(comparison));
        shortfall.iter().for_each(|text| say(format!("\n{}", safe(text))));
        Ok(if shortfall.is_some() { Exit::StoppedShort } else { gates })
    }
}
