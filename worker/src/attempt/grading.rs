//! Takes the measurements in order, from where a checkpoint left off.

use std::time::Instant;

use anyhow::Result;
use thunderjar_common::result::{Execution, Mark, Outcome};

use super::{
    Checkpoint, Finished,
    lifecycle::{Attempt, seconds_since},
};
use crate::{measure::Grader, workspace::Snapshot};

impl Attempt<'_> {
    pub(super) fn grade(
        &mut self,
        baseline: &Snapshot,
        checkpoint: &mut Checkpoint,
        finished: &mut Finished,
    ) -> Result<Outcome> {
        let started = Instant::now();
        let Finished { execution, patch, .. } = finished;
        let mut grader = Grader {
            slot: self.slot,
            repo: &self.cache.repo,
            baseline,
            spec: self.spec,
            assets: &self.host.assets,
            shell: &self.shell,
            variables: &self.variables.run,
            patch,
        };
        grader.guard(execution)?;
        let failed = |execution: &Execution| {
            execution.measurements.iter().any(|measured| measured.result == Mark::Fail)
        };
        for (index, measurement) in
            self.spec.task.measurements.iter().enumerate().skip(execution.measurements.len())
        {
            if self.spec.short_circuit && failed(execution) {
                break;
            }
            let measured = match checkpoint.read_early[index].clone() {
                Some(measured) => measured,
                None => {
                    checkpoint.execution = execution.clone();
                    checkpoint.save(grader.slot)?;
                    grader.measure(measurement, execution)?
                }
            };
            execution.measurements.push(measured);
        }
        execution.timings.measure_seconds = Some(seconds_since(started));
        Ok(if failed(execution) { Outcome::Fail } else { Outcome::Pass })
    }
}
