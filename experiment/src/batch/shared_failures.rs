//! Spots a task that every arm fails on the same test, which is more often the task's fault than theirs.

use std::collections::{BTreeMap, BTreeSet};
use thunderjar_common::test_names::unexcused;

use thunderjar_common::{ids::TaskId, result::RunResult, words::count};

#[derive(Default)]
pub struct SharedFailures(BTreeMap<TaskId, Tally>);

struct Tally {
    arms: BTreeSet<String>,
    /// The tests that have failed in all its graded runs.
    tests: BTreeSet<String>,
}

impl SharedFailures {
    pub fn add(&mut self, result: &RunResult) {
        if !result.outcome.is_graded() {
            return;
        }
        let reports = result
            .measurements
            .iter()
            .filter_map(|it| Some((it.tests.as_ref()?, &it.measurement.known_failures)));
        let failed = reports.flat_map(|(tests, known)| {
            unexcused(&tests.failed_names, known.as_deref().unwrap_or_default())
        });
        let failed = BTreeSet::from_iter(failed.map(str::to_owned));
        let tally = self
            .0
            .entry(result.task_id.clone())
            .or_insert_with(|| Tally { arms: BTreeSet::new(), tests: failed.clone() });
        tally.tests.retain(|test| failed.contains(test));
        tally.arms.insert(result.run_id.to_string());
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, tally)| tally.arms.len() > 1).filter_map(|(task, Tally { arms, tests })| {
            let (test, arms) = (tests.first()?, count(arms.len(), "arm"));
            Some(format!("task {task}: every run of {arms} fails the test {test:?}; check that the task's text asks for what that test expects"))
        })
    }
}
