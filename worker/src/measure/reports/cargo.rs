//! What `cargo test` prints. Stable Rust has no other report.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use thunderjar_common::pattern::pattern;

use super::{Tests, tally::Status};

#[derive(Default)]
pub struct CargoOutput {
    /// The file whose tests are running.
    place: String,
    /// Whether they are unit tests or doctests.
    is_in_source: bool,
    /// What a test prints can stand where its result should, so only the closing list tells.
    begun: Vec<String>,
    failures: HashSet<String>,
    is_listing_failures: bool,
}

/// A doctest is named after its line, which any edit above it changes.
fn steady(name: &str) -> String {
    static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r" \(line \d+\)| - should panic$"));
    LINE.replace_all(name, "").into_owned()
}

impl CargoOutput {
    pub fn read(&mut self, line: &str, tests: &mut Tests) {
        let line = &*console::strip_ansi_codes(line);
        let number = |text: &str| text.split(' ').next()?.parse::<usize>().ok();
        if let Some(rest) =
            line.strip_prefix("     Running ").or(line.strip_prefix("   Doc-tests "))
        {
            self.is_in_source = rest.starts_with("unittests ") || line.contains("Doc-tests ");
            self.place = rest.trim_start_matches("unittests ").split(' ').take(1).collect();
        } else if line.strip_prefix("running ").and_then(number).is_some()
            && (line.ends_with(" test") || line.ends_with(" tests"))
        {
            tests.unfinished += 1;
            self.begun.clear();
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            let passed = summary.split_once(". ").and_then(|(_, counts)| number(counts));
            self.finish(passed.unwrap_or(0), tests);
        } else if let Some((name, ending)) =
            line.strip_prefix("test ").and_then(|it| it.split_once(" ... "))
        {
            let name = name.trim_end_matches(" - should panic").trim_end_matches(" - compile fail");
            match ending.starts_with("ignored") {
                true => tests.add(&self.place, &steady(name), Status::Skipped),
                false => self.begun.push(name.trim_end_matches(" - compile").to_owned()),
            }
        } else if line == "failures:" {
            self.failures.clear();
            self.is_listing_failures = true;
        } else if let Some(name) = line.strip_prefix("    ").filter(|_| self.is_listing_failures) {
            self.failures.insert(name.to_owned());
        } else {
            self.is_listing_failures = false;
        }
    }

    fn finish(&mut self, passed: usize, tests: &mut Tests) {
        let passed = tests.passed + passed;
        let status = if self.is_in_source { Status::PassedInSource } else { Status::Passed };
        for name in self.begun.drain(..).filter(|name| !self.failures.contains(name)) {
            tests.add(&self.place, &steady(&name), status);
        }
        let mut failures = Vec::from_iter(self.failures.drain());
        failures.sort();
        failures.iter().for_each(|name| tests.add(&self.place, &steady(name), Status::Failed));
        // With `--quiet` it names no passed test.
        (tests.passed, tests.unfinished) = (passed, tests.unfinished.saturating_sub(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &str) -> Tests {
        let (mut reader, mut tests) = (CargoOutput::default(), Tests::default());
        output.lines().for_each(|line| reader.read(line, &mut tests));
        tests
    }

    #[test]
    fn ids_have_no_colour_line_or_stray_output() {
        let output = "     Running unittests src/lib.rs (x)\nrunning 1 test\ntest inner ... ok\ntest result: ok. 1 passed;\n\
            \x1b[1m     Running\x1b[0m tests/t.rs (y)\nrunning 2 tests\ntest outer ... noise\nok\ntest later ... ignored, slow\ntest result: ok. 1 passed;\n   \
            Doc-tests a\nrunning 1 test\ntest src/lib.rs - f (line 3) ... FAILED\n\nfailures:\n\nfailures:\n    src/lib.rs - f (line 3)\n\ntest result: FAILED. 0 passed;\nrunning 1 test\n";
        assert_eq!(
            read(output).summary(),
            r#"2 ["tests/t.rs outer"] ["a src/lib.rs - f"] ["tests/t.rs later"] 1"#
        );
    }

    #[test]
    fn any_output_gives_ids_that_fit_a_list() {
        thunderjar_common::testing::RandomText::each(include_str!("cargo.rs"), |source| {
            let tests = read(&String::from_iter((0..50).map(|_| source.text())));
            let mut ids = tests.passed_ids.iter().chain(&tests.failed_ids);
            assert!(ids.all(|id| !id.contains(char::is_control) && id == id.trim()));
        });
    }
}
