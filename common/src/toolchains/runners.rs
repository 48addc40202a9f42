//! Makes a test runner report on its tests. An exit code is no proof that any ran: runners exit 0
//! when a filter matches nothing, and when the code under test calls `exit(0)` as it loads.

use super::all;
use crate::{
    measurement::ReportKind,
    shell::{Script, Word},
};

pub const JUNIT: &str = "{junit}";

pub struct Runner {
    pub programs: &'static [&'static str],
    pub call: Call,
    /// They go right after the call.
    pub flags: &'static str,
    pub report: ReportKind,
}

/// What makes a program run tests.
pub enum Call {
    Alone,
    Subcommand(&'static str),
    OptionalSubcommand(&'static str),
    Flag(&'static str),
}

impl Runner {
    /// Where the call ends, if `words` start with one.
    fn end_of_call(&self, words: &[Word]) -> Option<usize> {
        let (program, arguments) = words.split_first()?;
        if !self.programs.contains(&program.file_name()) {
            return None;
        }
        // cargo takes a toolchain first, as in `cargo +nightly test`.
        let first = arguments.iter().find(|word| !word.text.starts_with('+'));
        let last = match self.call {
            Call::Alone => program,
            Call::Subcommand(name) => first.filter(|word| word.text == name)?,
            Call::OptionalSubcommand(name) => first.filter(|it| it.text == name).unwrap_or(program),
            Call::Flag(name) => arguments.iter().find(|word| word.text == name)?,
        };
        Some(last.span.end)
    }
}

/// The command, made to report on its tests, and how to read that report. For a runner that
/// we do not know, there is only the exit code.
pub fn with_test_report(command: &str) -> (String, Option<ReportKind>) {
    if command.contains(JUNIT) {
        return (command.to_owned(), Some(ReportKind::Junit));
    }
    // Any program may start the runner, and its last mention is the call, as in
    // `uv run --with pytest pytest`.
    let script = Script::read(command);
    let tails = script.commands.iter().flat_map(|it| (0..it.words.len()).map(|at| &it.words[at..]));
    let calls = tails.flat_map(|words| {
        let runners = all(|toolchain| toolchain.runners);
        runners.filter_map(|runner| Some((runner.end_of_call(words)?, runner)))
    });
    let Some((end, runner)) = calls.max_by_key(|(end, _)| *end) else {
        return (command.to_owned(), None);
    };
    let gap = if runner.flags.is_empty() { "" } else { " " };
    (format!("{}{gap}{}{}", &command[..end], runner.flags, &command[end..]), Some(runner.report))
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
            ("go test|cat # or pytest", "go test -v|cat # or pytest"),
            ("sh -c 'cd a && pytest'", "sh -c 'cd a && pytest --junitxml={junit}'"),
            ("pytest -k 'not pytest x'", "pytest --junitxml={junit} -k 'not pytest x'"),
            ("cargo test --test {stem}", "cargo test --test {stem}"),
            ("run-pytest-somehow", "run-pytest-somehow"),
            ("pytest --junitxml {junit}", "pytest --junitxml {junit}"),
        ] {
            assert_eq!(with_test_report(command).0, expected);
        }
        assert_eq!(with_test_report("cargo +nightly test").1, Some(ReportKind::Cargo));
    }
}
