//! Makes a test runner report on its tests. An exit code is no proof that any ran: runners exit 0
//! when a filter matches nothing, and when the code under test calls `exit(0)` as it loads.

use std::sync::LazyLock;

use regex::Regex;
use thunderjar_common::{measurement::ReportKind, pattern::pattern};

pub const JUNIT: &str = "{junit}";

/// How to spot a runner in a command, the flags to put right after it, and what they yield.
const RUNNERS: &[(&str, &str, ReportKind)] = &[
    ("bun +test", "--reporter=junit --reporter-outfile={junit}", ReportKind::Junit),
    (r"pytest|py\.test", "--junitxml={junit}", ReportKind::Junit),
    (
        "vitest(?: +run)?",
        "--reporter=default --reporter=junit --outputFile.junit={junit}",
        ReportKind::Junit,
    ),
    (
        "(?:node|tsx)(?: +[^ ;&|]+)*? +--test",
        "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination={junit}",
        ReportKind::Junit,
    ),
    (r"cargo(?: +\+[^ ]+)? +test", "", ReportKind::Cargo),
    ("go +test", "-v", ReportKind::Go),
];

/// The command, made to report on its tests, and how to read that report. For a runner that
/// we do not know, there is only the exit code.
pub fn with_proof(command: &str) -> (String, Option<ReportKind>) {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let naming = |(runner, ..): &(&str, &str, ReportKind)| {
            pattern(&format!(r"(?:^|[ /;&(])({runner})(?: |$)"))
        };
        RUNNERS.iter().map(naming).collect()
    });
    if command.contains(JUNIT) {
        return (command.to_owned(), Some(ReportKind::Junit));
    }
    // The last mention is the call, as in `uv run --with pytest pytest`.
    let end_of_last = |pattern: &Regex| {
        let next = |from: usize| Some(pattern.captures_at(command, from)?.get(1)?.end());
        std::iter::successors(next(0), |&end| next(end)).last()
    };
    let found = PATTERNS
        .iter()
        .zip(RUNNERS)
        .filter_map(|(pattern, runner)| Some((end_of_last(pattern)?, runner)));
    match found.max_by_key(|(end, _)| *end) {
        Some((_, (_, "", proof))) => (command.to_owned(), Some(*proof)),
        Some((end, (_, flags, proof))) => {
            (format!("{} {flags}{}", &command[..end], &command[end..]), Some(*proof))
        }
        None => (command.to_owned(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn report_flags_follow_the_runner_itself() {
        for (command, expected) in [
            (".venv/bin/pytest -q", ".venv/bin/pytest --junitxml={junit} -q"),
            ("uv run --with pytest pytest", "uv run --with pytest pytest --junitxml={junit}"),
            ("cd app && go test {file}", "cd app && go test -v {file}"),
            ("cargo test --test {stem}", "cargo test --test {stem}"),
            ("run-pytest-somehow", "run-pytest-somehow"),
            ("pytest --junitxml {junit}", "pytest --junitxml {junit}"),
        ] {
            assert_eq!(with_proof(command).0, expected);
        }
    }
}
