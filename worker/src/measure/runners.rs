//! Proof that tests ran. An exit code is not enough: runners exit 0 when a filter matches
//! nothing, and when the code under test calls `exit(0)` as it loads.

use std::sync::LazyLock;

use regex::Regex;
use thunderjar_common::{limits::NAME_BYTES, measurement::ReportKind, words::clip};

use crate::{
    lines::Lines,
    sandbox::{Stream, Watcher},
};

pub const JUNIT: &str = "{junit}";
const NAMES_KEPT: usize = 1000;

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
        let pattern = |(runner, ..): &(&str, &str, ReportKind)| {
            Regex::new(&format!(r"(?:^|[ /;&(])({runner})(?: |$)"))
        };
        RUNNERS.iter().map(pattern).collect::<Result<_, _>>().expect("the patterns are valid")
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

#[derive(Default, Debug, PartialEq)]
pub struct Tests {
    pub passed: usize,
    pub failed: usize,
    pub failed_names: Vec<String>,
    /// Suites that began and gave no result.
    pub unfinished: usize,
}

impl Tests {
    fn fail(&mut self, name: &str) {
        self.failed += 1;
        if self.failed_names.len() < NAMES_KEPT {
            self.failed_names.push(clip(name, NAME_BYTES));
        }
    }

    /// The failures beyond the `known` ones. Two tests may share a name, so each excuses one.
    pub fn beyond(&self, known: &[String]) -> Self {
        let (mut known, mut failed_names) = (known.to_vec(), self.failed_names.clone());
        failed_names.retain(|name| {
            known.iter().position(|excuse| excuse == name).map(|at| known.swap_remove(at)).is_none()
        });
        let excused = self.failed_names.len() - failed_names.len();
        Self { failed: self.failed - excused, failed_names, ..*self }
    }

    /// `file_name` is the test file's. Node reports a file with no tests as a test of that name.
    pub fn from_junit(xml: &str, file_name: Option<&str>) -> Self {
        let mut tests = Self::default();
        let Ok(report) = roxmltree::Document::parse(xml) else { return tests };
        for case in report.descendants().filter(|node| node.has_tag_name("testcase")) {
            let has = |tag| case.children().any(|child| child.has_tag_name(tag));
            let name = case.attribute("name").unwrap_or("?");
            if has("failure") || has("error") {
                tests.fail(name);
            } else if !has("skipped") && file_name.is_none_or(|file| !name.ends_with(file)) {
                tests.passed += 1;
            }
        }
        tests
    }

    fn read_cargo(&mut self, line: &str) {
        let number = |text: &str| text.split(' ').next()?.parse::<usize>().ok();
        if line.strip_prefix("running ").and_then(number).is_some()
            && (line.ends_with(" test") || line.ends_with(" tests"))
        {
            self.unfinished += 1;
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            self.unfinished = self.unfinished.saturating_sub(1);
            self.passed +=
                summary.split_once(". ").and_then(|(_, counts)| number(counts)).unwrap_or(0);
        } else if let Some(name) =
            line.strip_prefix("test ").and_then(|rest| rest.strip_suffix(" ... FAILED"))
        {
            self.fail(name);
        }
    }

    fn read_go(&mut self, line: &str) {
        let line = line.trim_start();
        if let Some(rest) = line.strip_prefix("--- FAIL: ") {
            self.fail(rest.split(' ').next().unwrap_or(rest));
        } else if let Some(package) =
            line.strip_prefix("FAIL\t").filter(|rest| rest.ends_with(" failed]"))
        {
            self.fail(package);
        }
        self.passed += usize::from(line.starts_with("--- PASS: "));
    }
}

/// Counts tests in the output of the runners that write no report file.
pub struct OutputReader {
    proof: ReportKind,
    lines: Lines,
    pub tests: Tests,
}

impl OutputReader {
    pub fn new(proof: ReportKind) -> Self {
        Self { proof, lines: Lines::new(4096), tests: Tests::default() }
    }
}

impl Watcher for OutputReader {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        match self.proof {
            ReportKind::Cargo => self.lines.push(bytes, |line| self.tests.read_cargo(line)),
            ReportKind::Go => self.lines.push(bytes, |line| self.tests.read_go(line)),
            ReportKind::Junit => {}
        }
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

    #[test]
    fn go_output_gives_counts_and_names() {
        let mut reader = OutputReader::new(ReportKind::Go);
        reader.output(Stream::Output, b"=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\n--- SKIP: TestC (0.00s)\n");
        assert_eq!(
            reader.tests,
            Tests { passed: 1, failed: 1, failed_names: vec!["TestB".into()], unfinished: 0 }
        );
    }
}
