//! The events of `go test -json`.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use thunderjar_common::words::clip;

use super::{Tests, tally::Status};

const LINES_SHOWN: usize = 15;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: Action,
    package: String,
    test: String,
    output: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Run,
    Output,
    BuildOutput,
    Pass,
    Fail,
    Skip,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default)]
struct Running {
    printed: Vec<String>,
    /// Before Go 1.20, a result that follows output with no line end comes as more output.
    printed_status: Option<Status>,
}

#[derive(Default)]
pub struct GoOutput {
    /// By package and test.
    running: HashMap<(String, String), Running>,
    /// Before Go 1.20, a test that exits with 0 gets the `pass` of its package.
    open_packages: HashSet<String>,
    packages_with_failures: HashSet<String>,
    /// What the compiler and the failed tests printed.
    shown: Vec<String>,
}

impl GoOutput {
    pub fn read(&mut self, line: &str, tests: &mut Tests) {
        let Ok(Event { action, package, test, output }) = serde_json::from_str(line) else {
            return self.read_text(line, tests);
        };
        let key = (package, test);
        match action {
            Action::Run => {
                tests.unfinished += 1 + usize::from(self.open_packages.insert(key.0.clone()));
                self.running.insert(key, Running::default());
            }
            Action::Output if let Some(running) = self.running.get_mut(&key) => {
                let own_result = result_in(&output).filter(|(name, _)| *name == key.1);
                running.printed_status =
                    own_result.map(|(_, status)| status).or(running.printed_status);
                remember(&mut running.printed, &output);
            }
            Action::BuildOutput => remember(&mut self.shown, &output),
            Action::Pass => self.end(key, Status::Passed, tests),
            Action::Fail => self.end(key, Status::Failed, tests),
            Action::Skip => self.end(key, Status::Skipped, tests),
            Action::Output | Action::Other => {}
        }
    }

    fn end(&mut self, key: (String, String), status: Status, tests: &mut Tests) {
        let (package, test) = &key;
        if test.is_empty() {
            tests.unfinished -= usize::from(self.open_packages.remove(package));
            let of_package = self.running.iter().filter(|((of, _), _)| of == package);
            let ended = of_package.filter_map(|(key, it)| Some((key.clone(), it.printed_status?)));
            Vec::from_iter(ended)
                .into_iter()
                .for_each(|(key, status)| self.end(key, status, tests));
        } else {
            let running = self.running.remove(&key).inspect(|_| tests.unfinished -= 1);
            let printed = running.filter(|_| status == Status::Failed).unwrap_or_default().printed;
            printed.iter().for_each(|line| remember(&mut self.shown, line));
            tests.add(package, test, status);
        }
        if status == Status::Failed
            && self.packages_with_failures.insert(package.clone())
            && test.is_empty()
        {
            tests.add(package, "(outside its tests)", status);
        }
    }

    /// Old versions of Go report a failed build as text, and a check that calls `go test -v` from
    /// behind `make` has nothing else.
    fn read_text(&mut self, line: &str, tests: &mut Tests) {
        if let Some((name, status)) = result_in(line) {
            tests.add("", name, status);
        } else if let Some(rest) = line.strip_prefix("FAIL\t").filter(|it| it.ends_with(" failed]"))
        {
            tests.add("", rest, Status::Failed);
        } else if !line.starts_with(['{', ' ']) {
            remember(&mut self.shown, line);
        }
    }

    /// `None` if no failure came with any words.
    pub fn excerpt(&self) -> Option<String> {
        (!self.shown.is_empty()).then(|| self.shown.join("\n"))
    }
}

fn result_in(line: &str) -> Option<(&str, Status)> {
    let marks = [
        ("--- PASS: ", Status::Passed),
        ("--- FAIL: ", Status::Failed),
        ("--- SKIP: ", Status::Skipped),
    ];
    marks
        .into_iter()
        .find_map(|(mark, status)| Some((line.split_once(mark)?.1.split(' ').next()?, status)))
}

fn remember(lines: &mut Vec<String>, line: &str) {
    let is_frame =
        ["=== ", "--- ", "FAIL", "PASS", "ok "].iter().any(|it| line.trim().starts_with(it));
    if lines.len() < LINES_SHOWN && !is_frame {
        lines.push(clip(line.trim(), 200));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_failed_tests_said_is_shown() {
        let events = [
            ("run", "TestA", ""),
            ("output", "TestA", "fine"),
            ("pass", "TestA", ""),
            ("run", "TestB", ""),
            ("output", "TestB", "b_test.go:9: got 1"),
            ("fail", "TestB", ""),
            ("run", "TestC", ""),
            ("fail", "", ""),
        ];
        let (mut reader, mut tests) = (super::GoOutput::default(), super::Tests::default());
        for (action, test, output) in events {
            let event = serde_json::json!({ "Action": action, "Package": "p", "Test": test, "Output": output });
            reader.read(&event.to_string(), &mut tests);
        }
        reader.read(".--- PASS: TestOld (0.00s)", &mut tests);
        assert_eq!(tests.summary(), r#"2 ["p TestA", "TestOld"] ["p TestB"] [] 1"#);
        assert_eq!(reader.excerpt().unwrap(), "b_test.go:9: got 1");
    }
}
