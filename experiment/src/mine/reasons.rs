//! Reads from a candidate's runs whether it can be a task, and if not, why.

use std::{collections::BTreeSet, sync::LazyLock};
use thunderjar_common::plan::Task;

use regex::Regex;
use thunderjar_common::{
    pattern::pattern,
    result::{Mark, Measured, RunResult},
    words::{clip, count},
};

use crate::{hunks::does_worse, plan::Subject, validate::ValidationStatus};

pub struct Rejection {
    pub status: ValidationStatus,
    /// It names the failing test, or quotes a line of output.
    pub reason: String,
    pub run: Box<RunResult>,
}

/// Its first line, and the one that most likely gives the cause.
fn gist(detail: &str) -> String {
    static CAUSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\w*(error|exception)\b.*:|^E  +\S|not found|cannot |could not|no such|panicked",
        )
    });
    let mut lines = detail.lines().map(str::trim).filter(|line| line.contains(char::is_alphabetic));
    let first = lines.next().unwrap_or_default();
    let cause = lines.clone().find(|line| CAUSE.is_match(line)).or(lines.next_back());
    clip(first, 200) + &cause.map(|line| format!(" ({})", clip(line, 200))).unwrap_or_default()
}

impl Rejection {
    pub fn of(status: ValidationStatus, run: &RunResult) -> Self {
        let failed = run.measurements.iter().filter(|it| it.result == Mark::Fail);
        // A helper that holds no test fails too.
        let failed =
            failed.min_by_key(|it| it.tests.as_ref().is_none_or(|tests| tests.failed == 0));
        let detail =
            run.error.as_ref().map(|it| &it.message).or(failed.and_then(|it| it.detail.as_ref()));
        let gist = gist(detail.map_or("", String::as_str));
        let passed: usize =
            run.measurements.iter().filter_map(|it| it.tests.as_ref()).map(|it| it.passed).sum();
        let reason = match status {
            ValidationStatus::AlreadyPassing if passed > 0 => {
                format!(
                    "already passing: its {} without the fix",
                    count(passed, "test") + if passed == 1 { " passes" } else { " pass" }
                )
            }
            ValidationStatus::AlreadyPassing => {
                "already passing: its tests pass without the fix".to_owned()
            }
            ValidationStatus::Unsolvable => format!("unsolvable: even with the fix, {gist}"),
            ValidationStatus::Flaky => format!("flaky: only some of the time, {gist}"),
            _ => gist,
        };
        Self { status, reason, run: Box::new(run.clone()) }
    }
}

/// What a fix was shown to do.
pub struct Proof {
    pub solution: RunResult,
    /// The tests that pass only with it.
    pub mended: BTreeSet<String>,
}

fn passed(measured: &Measured) -> impl Iterator<Item = &String> {
    measured.tests.iter().flat_map(|tests| tests.passed_names.iter().chain(&tests.passed_in_source))
}

/// A test that fails even with the fix is no part of the task.
pub fn proof_in(task: &Task, runs: &[(Subject, &RunResult)]) -> Result<Proof, Rejection> {
    let of =
        |wanted| Vec::from_iter(runs.iter().filter(|(it, _)| *it == wanted).map(|&(_, run)| run));
    let (bases, solutions) = (of(Subject::Base), of(Subject::Solution));
    if let Some((_, run)) = runs.iter().find(|(_, run)| !run.outcome.is_graded()) {
        return Err(Rejection::of(ValidationStatus::Error, run));
    }
    let is_worse = |less: &RunResult, whole: &RunResult| {
        less.measurements
            .iter()
            .zip(&whole.measurements)
            .any(|(less, whole)| does_worse(less, whole))
    };
    let pairs =
        Vec::from_iter(bases.iter().flat_map(|base| solutions.iter().map(move |it| (*base, *it))));
    let solution = solutions[0];
    let files = task.solution_tests.iter().chain(&task.inline_tests);
    let stems = Vec::from_iter(files.filter_map(|it| it.path.as_path().file_stem()?.to_str()));
    // Go's ids name no file.
    let is_own =
        |id: &String| stems.iter().any(|stem| id.contains(stem) || stem.ends_with("_test"));
    let has_failure = |it: &Measured| {
        it.result == Mark::Fail
            && it.tests.as_ref().is_none_or(|it| it.failed_names.iter().any(is_own))
    };
    let has_no_pass = |it: &Measured| {
        it.result == Mark::Fail && it.tests.as_ref().is_none_or(|it| it.passed == 0)
    };
    match pairs.iter().find(|(base, solution)| is_worse(base, solution)) {
        None if solution.measurements.iter().any(has_failure)
            || solution.measurements.iter().all(has_no_pass) =>
        {
            Err(Rejection::of(ValidationStatus::Unsolvable, solution))
        }
        None => Err(Rejection::of(ValidationStatus::AlreadyPassing, bases[0])),
        Some((base, _)) if pairs.iter().any(|(base, it)| !is_worse(base, it)) => {
            Err(Rejection::of(ValidationStatus::Flaky, base))
        }
        Some(_) => {
            let in_base =
                BTreeSet::from_iter(bases.iter().flat_map(|it| &it.measurements).flat_map(passed));
            let mended =
                solution.measurements.iter().flat_map(passed).filter(|it| !in_base.contains(it));
            Ok(Proof { solution: solution.clone(), mended: mended.cloned().collect() })
        }
    }
}
