//! Judges a hidden check by what its runner reports.

use crate::workspace::Area;
use std::{fs, time::Duration};

use anyhow::Result;
use thunderjar_common::{
    limits::{FAILED_TESTS_NAMED, RESULT_BYTES},
    measurement::{ReportKind, Suite},
    paths::RepoPath,
    process::Ending,
    result::TestReport,
    test_names::{missing, stands_for, unexcused},
    toolchains::{for_test_file, with_test_report},
    words::{count, some_of},
};

use super::{
    Doubt, Grade, Grader,
    reports::{Collector, Tests},
};
use crate::steps::{Step, StepOutput};

#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    /// It fails unless its report shows a passed test.
    Required,
    /// The runner was only guessed at, or may not have heard our request for a report.
    IfGiven,
}

impl Grader<'_> {
    pub(super) fn correctness_test(
        &mut self,
        runner: &str,
        file: &RepoPath,
        timeout: Duration,
    ) -> Result<Grade> {
        let (command, report) = with_test_report(runner, &self.package()?);
        let command = for_test_file(&command, file, &Collector::report_path(self.paths));
        let Some(report) = report else { return self.command(&command, 0, timeout) };
        let proof = match report {
            ReportKind::Junit | ReportKind::Cargo | ReportKind::Go => Proof::Required,
            _ => Proof::IfGiven,
        };
        let suite = Suite::with_no_failure(report);
        let grade = self.tests(&command, &suite, proof, timeout)?;
        if !self.misses_own_module(&grade) {
            return Ok(grade);
        }
        let from_root = r#"export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}""#;
        self.tests(&format!("{from_root}; {command}"), &suite, proof, timeout)
    }

    /// Whether Python could not import a module that lies at the root, before and after the patch.
    /// `python -m pytest` looks there, and a bare `pytest` does not.
    fn misses_own_module(&self, grade: &Grade) -> bool {
        let said = grade.detail.as_deref().and_then(|it| it.split_once("No module named '"));
        let Some((name, _)) = said.and_then(|(_, rest)| rest.split_once('\'')) else {
            return false;
        };
        let is_at_root = |file: &String| {
            self.baseline.work().get(file).is_some()
                && self.slot.area(Area::Work).join(file).exists()
        };
        [format!("{name}.py"), format!("{name}/__init__.py")].iter().any(is_at_root)
    }

    pub(super) fn tests(
        &mut self,
        command: &str,
        suite: &Suite,
        proof: Proof,
        timeout: Duration,
    ) -> Result<Grade> {
        let mut variables = self.variables.clone();
        let mut collector = Collector::begin(suite.report, self.slot, self.paths, &mut variables)?;
        let step = Step { name: "hidden tests", command, variables: &variables, timeout };
        let mut ran = self.shell.run(&step, Some(&mut collector))?;
        ran.tail = collector.excerpt().unwrap_or(ran.tail);
        let tests = collector.finish(self.slot)?;

        let required = self.required(suite)?;
        let failed = unexcused(&tests.failed_ids, &suite.known_failures);
        let in_source = if required.is_empty() { &[][..] } else { &tests.source_ids };
        let missing = missing(&required, &[&tests.passed_ids, in_source].concat());
        let grade = match shortfall(&tests, &failed, &missing, &ran, proof) {
            Some(headline) => {
                let failures = if failed.is_empty() { missing } else { failed };
                let failures = failures.into_iter().map(str::to_owned).collect();
                Grade { failures, ..self.failure(&ran, headline)? }
            }
            None => {
                let mut skipped = unexcused(&tests.skipped_ids, &suite.known_failures);
                skipped.retain(|id| {
                    required.is_empty() || required.iter().any(|it| stands_for(it, id))
                });
                let is_unlisted = required.is_empty();
                let skipped = Vec::from_iter(skipped.into_iter().map(str::to_owned));
                Grade {
                    detail: (tests.passed > 0).then(|| count(tests.passed, "test") + " passed"),
                    doubt: (is_unlisted || !skipped.is_empty())
                        .then_some(Doubt { skipped, is_unlisted }),
                    ..Grade::pass()
                }
            }
        };
        let broke_off = suite.lists_passed && shortfall(&tests, &[], &[], &ran, proof).is_some();
        Ok(Grade {
            report: Some(TestReport { broke_off, ..report(&tests, suite) }),
            tests,
            ..grade
        })
    }

    fn required(&self, suite: &Suite) -> Result<Vec<String>> {
        let list = suite.must_pass.as_ref().map(|list| fs::read_to_string(self.assets.path(list)));
        let list = list.transpose()?.unwrap_or_default();
        // 0.1.0 listed the retries of a known failure as tests that must pass.
        let is_excused = |entry: &str| suite.known_failures.iter().any(|it| stands_for(it, entry));
        let is_retry =
            |entry: &str| is_excused(entry) && list.lines().filter(|it| *it == entry).count() > 1;
        let entries = list.lines().filter(|entry| !entry.trim().is_empty() && !is_retry(entry));
        Ok(entries.map(|entry| Vec::from_iter(entry.split_whitespace()).join(" ")).collect())
    }
}

fn shortfall(
    tests: &Tests,
    failed: &[&str],
    missing: &[&str],
    ran: &StepOutput,
    proof: Proof,
) -> Option<String> {
    // A known failure explains an exit code, but not a timeout or a signal.
    let ended_well =
        matches!(ran.ending, Ending::Exited(code) if code == 0 || tests.failed > 0 && code <= 128);
    Some(if !failed.is_empty() {
        format!("{} failed: {}", count(failed.len(), "test"), some_of(failed, 10))
    } else if tests.passed == 0 && proof == Proof::Required && tests.unfinished == 0 {
        format!("no test ran; the runner {ran}")
    } else if !ended_well {
        format!("the runner {ran}")
    } else if tests.unfinished > 0 {
        "the runner exited before its tests had finished".to_owned()
    } else if !missing.is_empty() {
        let tests = count(missing.len(), "test");
        format!("{tests} that must pass did not run: {}", some_of(missing, 10))
    } else {
        return None;
    })
}

fn report(tests: &Tests, suite: &Suite) -> TestReport {
    let mut room = suite.lists_passed.then_some(RESULT_BYTES / 2);
    let mut fits = |id: &&String| {
        room = room.and_then(|room| room.checked_sub(id.len() + 3));
        room.is_some()
    };
    TestReport {
        passed: tests.passed,
        failed: tests.failed,
        failed_names: tests.failed_ids.iter().take(FAILED_TESTS_NAMED).cloned().collect(),
        passed_names: tests.passed_ids.iter().take_while(&mut fits).cloned().collect(),
        passed_in_source: tests.source_ids.iter().take_while(fits).cloned().collect(),
        broke_off: false,
    }
}
