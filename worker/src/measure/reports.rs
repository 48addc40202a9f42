//! Reads which tests passed and failed, from a JUnit file or from a runner's output.

use thunderjar_common::{
    limits::NAME_BYTES,
    measurement::ReportKind,
    process::{Lines, Stream, Watcher},
    words::clip,
};

use super::go_failures::GoFailures;

const NAMES_KEPT: usize = 200_000;

#[derive(Default, Debug, PartialEq)]
pub struct Tests {
    pub passed: usize,
    pub failed: usize,
    /// Without those that live in the source, which another solution need not have.
    pub passed_names: Vec<String>,
    pub failed_names: Vec<String>,
    /// Suites that began and gave no result.
    pub unfinished: usize,
}

fn keep(names: &mut Vec<String>, name: &str) {
    if names.len() < NAMES_KEPT {
        names.push(clip(&name.replace(char::is_control, " "), NAME_BYTES).trim().to_owned());
    }
}

impl Tests {
    fn fail(&mut self, name: &str) {
        self.failed += 1;
        keep(&mut self.failed_names, name);
    }

    /// `worktree` is cut from the names, since it differs between slots.
    pub fn from_junit(xml: &str, worktree: &str) -> Self {
        let mut tests = Self::default();
        let Ok(report) = roxmltree::Document::parse(xml) else { return tests };
        for case in report.descendants().filter(|node| node.has_tag_name("testcase")) {
            let has = |tag| case.children().any(|child| child.has_tag_name(tag));
            let [class, name] = ["classname", "name"]
                .map(|key| case.attribute(key).unwrap_or_default().replace(worktree, "."));
            // Node reports a file in which no test ran as a passed test of that name.
            let is_file = class == "test"
                && [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"]
                    .iter()
                    .any(|ending| name.ends_with(ending))
                && (name.starts_with("./") || !name.contains(' '));
            let is_doctest = !class.is_empty()
                && name.starts_with(&class)
                && !name.contains([' ', '['])
                && name.contains('.');
            if has("failure") || has("error") {
                tests.fail(&name);
            } else if !has("skipped") && !is_file {
                tests.passed += 1;
                if !is_doctest {
                    keep(&mut tests.passed_names, &format!("{class} {name}"));
                }
            }
        }
        tests
    }
}

/// Counts tests in the output of the runners that write no report file.
pub struct OutputReader {
    kind: ReportKind,
    lines: Lines,
    /// Whether cargo is running unit tests or doctests.
    is_in_source: bool,
    pub tests: Tests,
    pub go_failures: GoFailures,
}

impl OutputReader {
    pub fn new(kind: ReportKind) -> Self {
        Self {
            kind,
            lines: Lines::new(4096),
            is_in_source: false,
            tests: Tests::default(),
            go_failures: GoFailures::default(),
        }
    }
}

impl Watcher for OutputReader {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        match self.kind {
            ReportKind::Cargo => self
                .lines
                .push(bytes, |line| read_cargo(line, &mut self.is_in_source, &mut self.tests)),
            ReportKind::Go => self.lines.push(bytes, |line| {
                read_go(line.trim_start(), &mut self.tests);
                self.go_failures.read(line);
            }),
            ReportKind::Junit => {}
        }
    }
}

fn read_cargo(line: &str, is_in_source: &mut bool, tests: &mut Tests) {
    let number = |text: &str| text.split(' ').next()?.parse::<usize>().ok();
    if line.starts_with("     Running ") || line.starts_with("   Doc-tests ") {
        *is_in_source = line.contains("Running unittests ") || line.contains("Doc-tests ");
    } else if line.strip_prefix("running ").and_then(number).is_some()
        && (line.ends_with(" test") || line.ends_with(" tests"))
    {
        tests.unfinished += 1;
    } else if let Some(summary) = line.strip_prefix("test result: ") {
        tests.unfinished = tests.unfinished.saturating_sub(1);
        tests.passed +=
            summary.split_once(". ").and_then(|(_, counts)| number(counts)).unwrap_or(0);
    } else if let Some((name, ending)) =
        line.strip_prefix("test ").and_then(|rest| rest.rsplit_once(" ... "))
    {
        match ending {
            "FAILED" => tests.fail(name),
            "ok" if !*is_in_source => keep(&mut tests.passed_names, name),
            _ => {}
        }
    }
}

fn read_go(line: &str, tests: &mut Tests) {
    let name_after = |start| line.strip_prefix(start).and_then(|rest: &str| rest.split(' ').next());
    if let Some(name) = name_after("--- FAIL: ") {
        tests.fail(name);
    } else if let Some(name) = name_after("--- PASS: ") {
        tests.passed += 1;
        keep(&mut tests.passed_names, name);
    } else if let Some(package) =
        line.strip_prefix("FAIL\t").filter(|rest| rest.ends_with(" failed]"))
    {
        tests.fail(package);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: ReportKind, output: &str) -> String {
        let mut reader = OutputReader::new(kind);
        reader.output(Stream::Output, output.as_bytes());
        let Tests { passed, passed_names, failed_names, .. } = reader.tests;
        format!("{passed} {passed_names:?} {failed_names:?}")
    }

    #[test]
    fn output_gives_counts_and_the_names_of_tests_outside_the_source() {
        let go = "=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\n--- SKIP: TestC (0.00s)\nFAIL\tp [build failed]\n";
        assert_eq!(read(ReportKind::Go, go), r#"1 ["TestA"] ["TestB", "p [build failed]"]"#);
        let cargo = "     Running unittests src/lib.rs (x)\ntest inner ... ok\ntest result: ok. 1 passed;\n     \
            Running tests/t.rs (y)\ntest outer ... ok\ntest broken ... FAILED\ntest result: FAILED. 1 passed;\n";
        assert_eq!(read(ReportKind::Cargo, cargo), r#"2 ["outer"] ["broken"]"#);
    }

    #[test]
    fn any_test_output_gives_names_that_fit_a_list() {
        let code = concat!(include_str!("reports.rs"), include_str!("go_failures.rs"));
        thunderjar_common::testing::RandomText::each(code, |source| {
            for kind in [ReportKind::Cargo, ReportKind::Go] {
                let mut reader = OutputReader::new(kind);
                (0..50).for_each(|_| reader.output(Stream::Output, source.text().as_bytes()));
                let mut names = reader.tests.passed_names.iter().chain(&reader.tests.failed_names);
                assert!(names.all(|name| !name.contains(char::is_control) && name == name.trim()));
            }
        });
    }
}
