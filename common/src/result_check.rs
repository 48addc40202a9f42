//! Refuses a result from outside that no run could have produced.

use anyhow::{Result, bail, ensure};

use crate::{
    quantities::is_plausible,
    result::{Mark, Measured, Outcome, RunResult, Timings},
};

impl RunResult {
    pub fn check(&self) -> Result<()> {
        let Timings { queue_seconds, setup_seconds, agent_seconds, measure_seconds } = self.timings;
        let seconds = [queue_seconds, setup_seconds, agent_seconds, measure_seconds];
        let others = [self.duration_seconds, self.usage.cost_usd, self.spent_usd];
        ensure!(
            seconds.into_iter().chain(others).flatten().all(is_plausible),
            "a duration or a cost is negative or absurd; correct it, or make it null"
        );
        ensure!(
            self.error.is_none() || !self.outcome.is_graded(),
            "its outcome is {}, but it has an `error`; make the outcome ERROR, or remove the error",
            self.outcome
        );
        check_outcome(self.outcome, &self.measurements)
    }
}

/// Another tool may fail a run for a reason that it does not list, so only a pass can be wrong.
fn check_outcome(outcome: Outcome, measurements: &[Measured]) -> Result<()> {
    let has = |mark| measurements.iter().any(|measured| measured.result == mark);
    let contradiction = match outcome {
        Outcome::Pass if has(Mark::Fail) => "a measurement failed",
        Outcome::Pass if has(Mark::Skipped) => "a measurement was skipped",
        _ => return Ok(()),
    };
    bail!("its outcome is {outcome}, but {contradiction}; correct the one that is wrong")
}
