//! A check that passed with tests skipped, or with none run. That may be how the tests are, or it may
//! be the patch's doing. The task's solution, or else its base, shows which.

use std::collections::HashSet;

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
    measure::{Doubt, Grade},
    workspace::SavedChanges,
};

impl Grading<'_, '_> {
    pub(super) fn settle_doubts(&mut self, round: &mut Round, due: &[usize]) -> Result<()> {
        let (spec, host) = (self.attempt.spec, self.attempt.host);
        let cleared = || host.cleared_doubts.lock().expect("no holder panics");
        let key = |index: usize, doubt: &Doubt| {
            Digest::of(&(&spec.task, &spec.environment, index, doubt))
        };
        let mut doubtful = Vec::new();
        for (index, grade) in &mut round.grades {
            let doubt = grade.doubt.take().filter(|doubt| !cleared().contains(&key(*index, doubt)));
            doubtful.extend(doubt.map(|doubt| (*index, doubt, grade)));
        }
        if doubtful.is_empty() || self.is_solution() {
            return Ok(());
        }
        let control = match self.round_of_solution(Stage::Hidden, due)? {
            Some(control) => control,
            None if self.patch.is_empty() => return Ok(()),
            None => {
                self.attempt.shell.log.note("trying the base in the same way");
                self.round(Subject::Nothing, &SavedChanges::none(), Stage::Hidden, due)?
            }
        };
        let new_tests = NewTests::of(self)?;
        for (index, doubt, grade) in doubtful {
            match control.grade(index).and_then(|control| objection(&doubt, control, &new_tests)) {
                Some((headline, failures)) => {
                    (grade.passed, grade.detail, grade.failures) =
                        (false, Some(headline), failures);
                }
                None => drop(cleared().insert(key(index, &doubt))),
            }
        }
        Ok(())
    }
}

/// Why the pass does not stand, and the tests that are to blame.
fn objection(
    doubt: &Doubt,
    control: &Grade,
    new_tests: &NewTests,
) -> Option<(String, Vec<String>)> {
    let tests = &control.tests;
    let Doubt::Skipped(skipped) = doubt else {
        let reports = tests.passed + tests.failed + tests.unfinished + tests.skipped_ids.len() > 0;
        return reports
            .then(|| ("no test ran, though the runner exited with code 0".into(), Vec::new()));
    };
    let functions =
        |ids: &[String]| Vec::from_iter(ids.iter().map(|id| without_parameters(id).to_owned()));
    let ran: HashSet<_> =
        functions(&tests.passed_ids).into_iter().chain(functions(&tests.failed_ids)).collect();
    let ours = skipped.iter().map(|id| without_parameters(id));
    let mut extra = multiset_difference(ours, &functions(&tests.skipped_ids));
    // The base may be unable to load a new test at all.
    extra.retain(|id| ran.contains(*id) || new_tests.has(id) && !new_tests.may_skip);
    let headline = format!(
        "the patch got {} skipped or excused: {}",
        count(extra.len(), "test"),
        some_of(&extra, 10)
    );
    (!extra.is_empty()).then(|| (headline, extra.into_iter().map(str::to_owned).collect()))
}
