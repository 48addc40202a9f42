//! What the failed tests of `go test -v` printed. It lies among the lines of all that passed.

use std::collections::VecDeque;

use thunderjar_common::words::clip;

const LINES_REMEMBERED: usize = 2000;
const LINES_SHOWN: usize = 15;

#[derive(Default)]
pub struct GoFailures {
    /// The test that is printing.
    current: String,
    /// Each line with its test, whose result may come much later.
    recent: VecDeque<(String, String)>,
    shown: Vec<String>,
}

impl GoFailures {
    pub fn read(&mut self, line: &str) {
        if let Some(heading) = line.strip_prefix("=== ") {
            self.current = heading.split_whitespace().nth(1).unwrap_or_default().into();
        } else if let Some(ending) = line.trim_start().strip_prefix("--- FAIL: ") {
            let name = ending.split(' ').next().unwrap_or_default();
            let said =
                self.recent.iter().filter(|(test, _)| test == name).map(|(_, line)| line.clone());
            self.shown.extend(said.take(LINES_SHOWN - self.shown.len()));
        } else if line.starts_with("    ") && !line.trim_start().starts_with("--- ") {
            self.recent.drain(..self.recent.len().saturating_sub(LINES_REMEMBERED));
            self.recent.push_back((self.current.clone(), clip(line.trim(), 200)));
        }
    }

    /// `None` if they said nothing, as when the build fails or a test panics.
    pub fn excerpt(&self) -> Option<String> {
        (!self.shown.is_empty()).then(|| self.shown.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_failed_tests_said_is_kept() {
        let output = "=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:9: got 1, want 2\n=== RUN   TestA/y\n    a_test.go:9: fine\n\
            --- FAIL: TestA (0.00s)\n    --- FAIL: TestA/x (0.00s)\n    --- PASS: TestA/y (0.00s)\n=== RUN   TestB\n--- PASS: TestB (0.00s)\nFAIL";
        let mut failures = super::GoFailures::default();
        output.lines().for_each(|line| failures.read(line));
        assert_eq!(failures.excerpt().unwrap(), "a_test.go:9: got 1, want 2");
    }
}
