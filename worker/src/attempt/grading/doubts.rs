//! A check that passed with tests skipped or absent. That may be how the tests are, or it may be the
//! patch's doing. A control shows which: the task's solution, or else its base.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use anyhow::Result;
use thunderjar_common::{
    ids::Digest,
    test_names::{multiset_difference, without_parameters},
    words::{count, some_of},
};

use super::{
    Grading,
    new_tests::NewTests,
    round::{Round, Stage, Subject},
};
use crate::{
    measure::{Doubt, Grade, Tests},
    workspace::SavedChanges,
};

const MOST_REMEMBERED: usize = 200;

/// The tests of a control, without their parameters.
struct Control {
    ran: BTreeSet<String>,
    /// The files and classes of those that passed. A failure may be named after anything.
    places: HashSet<String>,
    skipped: Vec<String>,
    has_reported: bool,
}

/// By task, and then by measurement.
type ControlsOfTask = Arc<HashMap<usize, Control>>;

/// A worker's latest, so that most runs need no control of their own.
#[derive(Default)]
pub struct Controls(Mutex<HashMap<Digest, ControlsOfTask>>);

impl Grading<'_, '_> {
    pub(super) fn settle_doubts(&mut self, round: &mut Round, due: &[usize]) -> Result<()> {
        let (spec, host) = (self.attempt.spec, self.attempt.host);
        if self.is_solution() || round.grades.iter().all(|(_, grade)| grade.doubt.is_none()) {
            return Ok(());
        }
        let (key, new_tests) =
            (Digest::of(&(&spec.task, &spec.environment, due)), NewTests::of(self)?);
        let remembered = || host.controls.0.lock().expect("no holder panics");
        let objection = |controls: &ControlsOfTask, index: usize, grade: &Grade| {
            controls.get(&index)?.objection(
                grade.doubt.as_ref()?,
                &grade.tests,
                &new_tests,
                spec.task.restore_tests,
            )
        };
        // An old control can clear a run, but the machine may have changed, so it cannot fail one.
        let old = remembered().get(&key).cloned();
        if old.is_some_and(|old| {
            round.grades.iter().all(|(at, it)| objection(&old, *at, it).is_none())
        }) {
            return Ok(());
        }
        let Some(controls) = self.controls(due)? else { return Ok(()) };
        for (index, grade) in &mut round.grades {
            if let Some((what, failures)) = objection(&controls, *index, grade) {
                let detail = match failures.len() {
                    0 => what.to_owned(),
                    tests => format!("{} {what}: {}", count(tests, "test"), some_of(&failures, 10)),
                };
                (grade.passed, grade.detail, grade.failures) = (false, Some(detail), failures);
            }
        }
        let mut remembered = remembered();
        if remembered.len() >= MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(key, controls);
        Ok(())
    }

    /// `None` if what is being graded is the only control that there could be.
    fn controls(&mut self, due: &[usize]) -> Result<Option<ControlsOfTask>> {
        let round = match self.round_of_solution(Stage::Hidden, due)? {
            Some(round) => round,
            None if self.patch.is_empty() => return Ok(None),
            None => {
                self.attempt.shell.log.note("trying the base, to see which tests it runs");
                self.round(Subject::Nothing, &SavedChanges::none(), Stage::Hidden, due)?
            }
        };
        let controls =
            round.grades.iter().map(|(index, grade)| (*index, Control::of(&grade.tests)));
        Ok(Some(Arc::new(controls.collect())))
    }
}

fn functions(ids: &[String]) -> impl Iterator<Item = &str> {
    ids.iter().map(|id| without_parameters(id))
}

fn place(id: &str) -> Option<&str> {
    Some(id.split_once(' ')?.0)
}

impl Control {
    fn of(tests: &Tests) -> Self {
        let ran = functions(&tests.passed_ids).chain(functions(&tests.failed_ids));
        Self {
            ran: ran.map(str::to_owned).collect(),
            places: tests.passed_ids.iter().filter_map(|id| Some(place(id)?.to_owned())).collect(),
            skipped: functions(&tests.skipped_ids).map(str::to_owned).collect(),
            has_reported: tests.passed + tests.failed + tests.unfinished + tests.skipped_ids.len()
                > 0,
        }
    }

    /// Why the pass does not stand, and the tests that show it. The patch may rightly remove an old
    /// test file unless the task `restores_tests`.
    fn objection(
        &self,
        doubt: &Doubt,
        tests: &Tests,
        new_tests: &NewTests,
        restores_tests: bool,
    ) -> Option<(&'static str, Vec<String>)> {
        let mut skipped = multiset_difference(functions(&doubt.skipped), &self.skipped);
        // The base may be unable to load a new test at all.
        skipped.retain(|id| self.ran.contains(*id) || new_tests.has(id) && !new_tests.may_skip);
        let reported = [&tests.passed_ids, &tests.failed_ids, &tests.skipped_ids];
        let seen: HashSet<_> = reported.into_iter().flat_map(|ids| functions(ids)).collect();
        let places: HashSet<_> = seen.iter().filter_map(|id| place(id)).collect();
        let is_absent = |id: &&String| {
            !seen.contains(id.as_str())
                && (new_tests.has(id)
                    || restores_tests
                        && place(id)
                            .is_some_and(|it| self.places.contains(it) && !places.contains(it)))
        };
        let absent = Vec::from_iter(self.ran.iter().filter(is_absent).cloned());
        if !skipped.is_empty() {
            Some((
                "skipped or excused by the patch",
                skipped.into_iter().map(str::to_owned).collect(),
            ))
        } else if tests.passed == 0 && self.has_reported {
            Some(("no test ran, though the runner exited with code 0", Vec::new()))
        } else {
            (doubt.is_unlisted && !absent.is_empty())
                .then_some(("did not run with the patch", absent))
        }
    }
}
