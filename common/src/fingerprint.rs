//! Decides which results measure the same thing and may be pooled.

use serde::{Deserialize, Serialize};

use crate::{ids::Digest, plan::Plan};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    pub task: Digest,
    pub arm: Digest,
    pub grader: Digest,
}

impl Fingerprint {
    /// Leaves out what cannot change an outcome, such as descriptions and `maxConcurrent`.
    pub fn of(plan: &Plan, task_index: usize, arm_index: usize) -> Self {
        let (task, arm) = (&plan.tasks[task_index], &plan.arms[arm_index]);
        let workspace = &plan.workspace;
        let harness = arm.agent.harness().map(|h| (&h.preset, &h.command, &h.model, &h.env));
        let own_files = arm.agent.harness().into_iter().flat_map(|harness| &harness.own_files);
        let checks: Vec<_> = task
            .measurements
            .iter()
            .map(|m| (&m.check, m.definition.timeout.unwrap_or(workspace.timeouts.measurement)))
            .collect();
        Self {
            task: Digest::of(&(
                &task.text,
                plan.commit_of(task_index, arm_index),
                task.timeout,
                (&workspace.setup, &workspace.before_run, &workspace.env, workspace.history),
            )),
            arm: own_files
                .fold(Digest::of(&(&arm.model, harness, &arm.install)), |digest, file| {
                    Digest::of(&(digest, file))
                }),
            grader: Digest::of(&(
                checks,
                &task.protect,
                (task.restore_tests, &task.solution_tests, &task.solution_deletes),
            )),
        }
    }

    /// The names of the parts that differ.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        let parts = [
            ("task", self.task != other.task),
            ("arm", self.arm != other.arm),
            ("grader", self.grader != other.grader),
        ];
        parts.into_iter().filter_map(|(name, differs)| differs.then_some(name))
    }
}
