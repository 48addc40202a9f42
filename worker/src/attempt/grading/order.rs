//! The order of the measurements. Commands see the agent's files, so they all come before the hidden
//! checks, which start from the baseline again. The result still lists them as the task does.

use std::time::Instant;

use anyhow::Result;
use thunderjar_common::{
    measurement::Check,
    result::{Execution, Mark, Measured, Outcome},
};

use super::round::{Round, Stage};
use crate::{
    attempt::{
        Checkpoint,
        lifecycle::{Attempt, seconds_since},
    },
    workspace::{Leftovers, SavedChanges, Snapshot},
};

/// The state of the files that the agent left.
#[derive(Clone, Copy, PartialEq)]
pub enum AgentFiles {
    InPlace,
    /// A measurement that was cut off has left its own among them.
    Spoiled,
    Gone,
}

pub(in crate::attempt) struct Grading<'a, 'b> {
    pub(super) attempt: &'a mut Attempt<'b>,
    pub(super) baseline: &'a Snapshot,
    pub(super) execution: &'a mut Execution,
    pub(super) patch_text: &'a [u8],
    pub(super) patch: SavedChanges,
    pub(super) agent_files: AgentFiles,
    /// Set once a harness's files are gone.
    pub(super) leftovers: Option<Leftovers>,
    /// Why the dependencies that the patch asks for could not be installed, through no fault of its own.
    pub(super) setup_problem: Option<String>,
}

impl<'a, 'b> Grading<'a, 'b> {
    pub(in crate::attempt) fn run(
        attempt: &'a mut Attempt<'b>,
        baseline: &'a Snapshot,
        agent_files: AgentFiles,
        checkpoint: &mut Checkpoint,
        execution: &'a mut Execution,
        patch_text: &'a [u8],
    ) -> Result<Outcome> {
        let (started, spec, patch) = (Instant::now(), attempt.spec, checkpoint.patch.clone());
        let mut grading = Self {
            attempt,
            baseline,
            execution,
            patch_text,
            patch,
            agent_files,
            leftovers: None,
            setup_problem: None,
        };
        if agent_files == AgentFiles::InPlace {
            grading.attempt.leave_open_network(grading.execution)?;
            grading.guard()?;
            grading.flag_edited_settings()?;
        }
        for stage in [Stage::Commands, Stage::Hidden] {
            let is_due = |&index: &usize| {
                let check = &spec.task.measurements[index].check;
                let is_command = matches!(check, Check::Command { .. });
                checkpoint.measured[index].is_none() && is_command == (stage == Stage::Commands)
            };
            let due = Vec::from_iter((0..grading.reach(&checkpoint.measured)).filter(is_due));
            if due.is_empty() {
                continue;
            }
            checkpoint.execution = grading.execution.clone();
            checkpoint.save(grading.attempt.slot)?;
            for (index, grade) in grading.settle_with_ports(stage, &due)?.grades {
                checkpoint.measured[index] = Some(grade.of(&spec.task.measurements[index]));
            }
        }
        let reached = checkpoint.measured.iter().take(grading.reach(&checkpoint.measured));
        let execution = grading.execution;
        execution.measurements = reached.map_while(Clone::clone).collect();
        execution.timings.measure_seconds = Some(seconds_since(started));
        let failed = execution.measurements.iter().any(|measured| measured.result == Mark::Fail);
        Ok(if failed { Outcome::Fail } else { Outcome::Pass })
    }

    /// A grade does not count if another run may have held a port that its tests use.
    fn settle_with_ports(&mut self, stage: Stage, due: &[usize]) -> Result<Round> {
        if self.attempt.services.is_none() && self.attempt.expects_fixed_port() {
            self.attempt.go_alone()?;
        }
        let Some(ports) = self.attempt.shared_ports() else { return self.settle(stage, due) };
        let flags = self.execution.flags.clone();
        let had_agents_files = stage == Stage::Commands && self.agent_files == AgentFiles::InPlace;
        let (settled, met_port) = ports.watch(|| self.settle(stage, due));
        if !met_port {
            return settled;
        }
        self.execution.flags = flags;
        self.leave_files()?;
        self.attempt.go_alone()?;
        if had_agents_files {
            self.bring_back_agents_files()?;
        }
        self.settle(stage, due)
    }

    /// How many of the measurements count, given those that are known.
    fn reach(&self, measured: &[Option<Measured>]) -> usize {
        let is_failure =
            |it: &Option<Measured>| it.as_ref().is_some_and(|it| it.result == Mark::Fail);
        let first =
            measured.iter().position(is_failure).filter(|_| self.attempt.spec.short_circuit);
        first.map_or(measured.len(), |first| first + 1)
    }
}
