//! Makes a test runner report on its tests. An exit code is no proof that any ran: runners exit 0
//! when a filter matches nothing, and when the code under test calls `exit(0)` as it loads.

use super::all;
use crate::{
    measurement::ReportKind,
    paths::RepoPath,
    shell::{Link, Script, Word, quote, substitute},
};
use serde_json::Value;

pub const JUNIT: &str = "{junit}";
const DEEPEST_SCRIPT: u8 = 4;
const BEFORE_A_RUNNER: [&str; 11] =
    ["-m", "--", "bunx", "c8", "exec", "node", "npx", "nyc", "pnpm", "run", "yarn"];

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
    Subcommands(&'static str, &'static str),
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
            Call::Subcommands(outer, inner) => {
                first.filter(|word| word.text == outer)?;
                arguments.iter().find(|word| word.text == inner)?
            }
            Call::OptionalSubcommand(name) => first.filter(|it| it.text == name).unwrap_or(program),
            Call::Flag(name) => arguments.iter().find(|word| word.text == name)?,
        };
        Some(last.span.end)
    }
}

/// The command, made to report on its tests, and how to read that report. For a runner that
/// we do not know, there is only the exit code. `package` is the project's package.json, if any.
pub fn with_test_report(command: &str, package: &Value) -> (String, Option<ReportKind>) {
    if command.contains(JUNIT) {
        return (command.to_owned(), Some(ReportKind::Junit));
    }
    let Some((end, runner)) = last_call(command) else {
        return (command.to_owned(), report_behind_scripts(command, package, DEEPEST_SCRIPT));
    };
    if runner.report == ReportKind::Mocha && drops_node_options(command) {
        return (command.to_owned(), None);
    }
    let gap = if runner.flags.is_empty() { "" } else { " " };
    (format!("{}{gap}{}{}", &command[..end], runner.flags, &command[end..]), Some(runner.report))
}

/// The same for a script whose exit code is that of its one test runner.
pub fn script_with_test_report(text: &str, package: &Value) -> Option<(String, ReportKind)> {
    let script = Script::read(text);
    let commands = Vec::from_iter(script.top_commands());
    let (last, earlier) = commands.split_last()?;
    let is_shell = !text.starts_with("#!") || text.lines().next()?.contains("sh");
    let may_not_run = earlier.last().is_some_and(|before| before.link == Link::Or);
    let before = &text[..last.span.start];
    if !is_shell || script.is_uncertain || last.is_condition || may_not_run {
        return None;
    }
    // Nobody has said that this is a test command, so a runner's name may be a mere argument.
    let call = last.call();
    let is_called = |at: usize| at == 0 || BEFORE_A_RUNNER.contains(&call[at - 1].file_name());
    let starts_runner =
        |&at: &usize| all(|it| it.runners).any(|it| it.end_of_call(&call[at..]).is_some());
    if (0..call.len()).rfind(starts_runner).is_some_and(|at| !is_called(at)) {
        return None;
    }
    let (command, report) = with_test_report(&text[last.span.clone()], package);
    let command = command.replace(JUNIT, "\"$THUNDERJAR_JUNIT\"");
    let is_only_one = with_test_report(before, package).1.is_none();
    Some((format!("{before}{command}{}", &text[last.span.end..]), report.filter(|_| is_only_one)?))
}

/// The test file is appended unless the command has a place for it. bun needs the leading `./`,
/// without which it takes the path as a filter.
pub fn for_test_file(command: &str, file: &RepoPath, report: &str) -> String {
    let path = format!("./{file}");
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    let stem = file.as_path().file_stem().and_then(|stem| stem.to_str()).unwrap_or(name);
    let places = [("{file}", path.as_str()), ("{stem}", stem), ("{dir}", folder)];
    let complete = substitute(command, &[&places[..], &[(JUNIT, report)]].concat());
    if places.iter().any(|(place, _)| command.contains(place)) {
        complete
    } else {
        format!("{} {}", complete.trim_end(), quote(&path))
    }
}

/// Any program may start the runner, and its last mention is the call, as in
/// `uv run --with pytest pytest`.
fn last_call(command: &str) -> Option<(usize, &'static Runner)> {
    let script = Script::read(command);
    let tails = script.commands.iter().flat_map(|it| (0..it.words.len()).map(|at| &it.words[at..]));
    let calls = tails.flat_map(|words| {
        let runners = all(|toolchain| toolchain.runners);
        runners.filter_map(|runner| Some((runner.end_of_call(words)?, runner)))
    });
    calls.max_by_key(|(end, _)| *end)
}

/// That variable is how mocha and jest are made to report where no flag can reach them.
fn drops_node_options(command: &str) -> bool {
    command.matches("NODE_OPTIONS").count() == 1 && command.contains("NODE_OPTIONS=")
}

/// For `npm test` and the like.
fn report_behind_scripts(command: &str, package: &Value, depth: u8) -> Option<ReportKind> {
    let script = Script::read(command);
    script.commands.iter().rev().find_map(|command| {
        let (program, arguments) = command.call().split_first()?;
        let mut operands = arguments.iter().map(|word| word.text.as_str());
        let name = operands.find(|word| !word.starts_with('-') && !word.starts_with("run"))?;
        let is_manager = ["npm", "pnpm", "yarn", "bun"].contains(&program.file_name());
        let inner = package["scripts"][name].as_str();
        let inner = inner.filter(|inner| is_manager && !drops_node_options(inner))?;
        match last_call(inner) {
            Some((_, runner)) => {
                Some(runner.report).filter(|it| matches!(it, ReportKind::Mocha | ReportKind::Jest))
            }
            None => report_behind_scripts(inner, package, depth.checked_sub(1)?),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn report_flags_follow_the_runner_itself() {
        for (command, expected) in [
            (".venv/bin/pytest -q", ".venv/bin/pytest --junitxml={junit} -q"),
            ("uv run --with pytest pytest", "uv run --with pytest pytest --junitxml={junit}"),
            ("cd app && go test {file}", "cd app && go test -json {file}"),
            ("go test|cat # or pytest", "go test -json|cat # or pytest"),
            ("sh -c 'cd a && pytest'", "sh -c 'cd a && pytest --junitxml={junit}'"),
            ("pytest -k 'not pytest x'", "pytest --junitxml={junit} -k 'not pytest x'"),
            ("cargo test --test {stem}", "cargo test --test {stem}"),
            ("run-pytest-somehow", "run-pytest-somehow"),
            ("pytest --junitxml {junit}", "pytest --junitxml {junit}"),
        ] {
            assert_eq!(with_test_report(command, &Value::Null).0, expected);
        }
    }

    #[test]
    fn a_runner_is_found_behind_a_packages_scripts() {
        let package = serde_json::json!({ "scripts": {
            "test": "npm run lint && npm run unit", "unit": "nyc mocha test/", "lint": "eslint",
            "esm": "NODE_OPTIONS=--x jest", "loop": "yarn loop",
        } });
        let report = |command| with_test_report(command, &package).1;
        assert_eq!(report("npm run test --"), Some(ReportKind::Mocha));
        assert_eq!(report("cargo +nightly test"), Some(ReportKind::Cargo));
        assert_eq!(["npm run lint", "yarn esm", "yarn loop", "make test"].map(report), [None; 4]);
    }

    #[test]
    fn a_script_reports_only_if_its_exit_code_is_its_runners() {
        let rewritten = |script| Some(script_with_test_report(script, &Value::Null)?.0);
        assert_eq!(
            rewritten("#!/bin/sh\n# pytest\ncd a\npytest -q\n").unwrap(),
            "#!/bin/sh\n# pytest\ncd a\npytest --junitxml=\"$THUNDERJAR_JUNIT\" -q\n"
        );
        let others = [
            "pytest || true",
            "! pytest",
            "pytest | tee a",
            "pytest a; pytest b",
            "a || pytest",
            "grep -q pytest a",
        ];
        assert_eq!(others.map(rewritten), [const { None }; 6]);
    }
}
