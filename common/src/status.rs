//! What the coordinator says of its batches and workers.

use std::{fmt, time::SystemTime};

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::{
    comparison::ArmName,
    ids::{
        BatchId, ExperimentId, Label, ProjectId, ResultId, TaskId, UserName, WorkerId, WorkerName,
    },
    result::Outcome,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "kebab-case")]
pub enum BatchState {
    Open,
    /// Every planned run has a result.
    Done,
    /// `--until-settled` reached its verdicts before the plan's end.
    Settled,
    OverBudget,
    Cancelled,
}

impl fmt::Display for BatchState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Wire)]
pub struct Counts {
    pub passed: u32,
    pub failed: u32,
    pub timeouts: u32,
    pub errors: u32,
    pub cancelled: u32,
}

impl Counts {
    pub fn of(&mut self, outcome: Outcome) -> &mut u32 {
        match outcome {
            Outcome::Pass => &mut self.passed,
            Outcome::Fail => &mut self.failed,
            Outcome::Timeout => &mut self.timeouts,
            Outcome::Error => &mut self.errors,
            Outcome::Cancelled => &mut self.cancelled,
        }
    }

    pub fn graded(&self) -> u32 {
        self.passed + self.failed + self.timeouts
    }

    pub fn finished(&self) -> u32 {
        self.graded() + self.errors
    }
}

/// The durable part of a batch's status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct BatchSummary {
    pub id: BatchId,
    pub project: ProjectId,
    pub experiment: ExperimentId,
    pub submitted_by: UserName,
    #[serde(with = "crate::timestamp")]
    pub submitted_at: SystemTime,
    pub state: BatchState,
    pub runs: u32,
    pub counts: Counts,
    /// Over every attempt whose cost is known or assumed.
    pub spent_usd: Option<f64>,
    pub budget_usd: Option<f64>,
    /// The base check that it waits for or, if it is cancelled, that kept it from starting.
    pub awaits: Option<BatchId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct BatchStatus {
    #[serde(flatten)]
    pub summary: BatchSummary,
    pub running: Vec<RunningRun>,
    /// Why runs are not being dispatched, beyond every slot being busy.
    pub waiting: Vec<String>,
    /// Nothing runs, and nothing will until someone acts on `waiting`.
    pub stuck: bool,
    /// It is open, but the `thunderjar run` that worked on it has gone, and with it whatever
    /// `running` names. Only `resume` takes it further.
    #[serde(default)]
    pub interrupted: bool,
}

impl BatchStatus {
    /// The runs that have yet to start.
    pub fn queued(&self) -> u32 {
        self.summary.runs.saturating_sub(self.summary.counts.finished() + self.running.len() as u32)
    }

    pub fn has_ended(&self) -> bool {
        self.summary.state != BatchState::Open && self.running.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Setup,
    Agent,
    Measure,
    /// The execution is in the outbox, and its slot is free.
    Deliver,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct RunningRun {
    /// The id that its result will have.
    pub id: ResultId,
    pub task: TaskId,
    pub arm: ArmName,
    pub trial: u32,
    pub worker: WorkerName,
    pub phase: Phase,
    #[serde(with = "crate::timestamp")]
    pub started_at: SystemTime,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct WorkerStatus {
    pub id: WorkerId,
    pub name: WorkerName,
    pub labels: Vec<Label>,
    pub slots: u32,
    pub busy: u32,
    pub connected: bool,
    /// Why it takes no work, or none of some harness.
    pub notes: Vec<String>,
}
