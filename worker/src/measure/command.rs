//! Commands and correctness tests, and telling the agent's failures from the machine's.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use anyhow::Result;
use regex::Regex;
use thunderjar_common::{
    limits::{FAILED_TESTS_NAMED, PATCH_FILE_BYTES, RESULT_BYTES},
    measurement::{ReportKind, Suite},
    paths::RepoPath,
    pattern::pattern,
    process::Ending,
    result::{ErrorKind, RunError, TestReport},
    shell::{quote, substitute},
    test_names::{missing, multiset_difference},
    toolchains::{JUNIT, is_known_program, with_test_report},
    words::{count, some_of},
};

use super::{
    Grader,
    grader::Grade,
    reports::{OutputReader, Tests},
};
use crate::{
    files::Beneath,
    steps::{Step, StepOutput},
    workspace::Area,
};

const REPORT_FILE: &str = "junit.xml";

impl Grader<'_> {
    pub(super) fn command(&self, command: &str, exit_code: u8, timeout: Duration) -> Result<Grade> {
        let ran = self.shell.run(
            &Step { name: "measurement", command, variables: self.variables, timeout },
            None,
        )?;
        if ran.ending == Ending::Exited(exit_code) {
            return Ok(Grade::pass());
        }
        let expected =
            if exit_code == 0 { String::new() } else { format!(", not with code {exit_code}") };
        self.failure(&ran, format!("{ran}{expected}"))
    }

    pub(super) fn correctness_test(
        &self,
        runner: &str,
        file: &RepoPath,
        timeout: Duration,
    ) -> Result<Grade> {
        let (command, report) = with_test_report(runner);
        let command = fill_in(&command, file, &self.report_path());
        let Some(report) = report else { return self.command(&command, 0, timeout) };
        self.tests(&command, &Suite::with_no_failure(report), timeout)
    }

    pub(super) fn suite(&self, script: &str, suite: &Suite, timeout: Duration) -> Result<Grade> {
        let command =
            format!("THUNDERJAR_JUNIT={} {script}", quote(&self.report_path().to_string_lossy()));
        self.tests(&command, suite, timeout)
    }

    fn report_path(&self) -> PathBuf {
        self.slot.area(Area::Exchange).join(REPORT_FILE)
    }

    fn tests(&self, command: &str, suite: &Suite, timeout: Duration) -> Result<Grade> {
        let exchange = Beneath::open(&self.slot.area(Area::Exchange))?;
        exchange.remove(Path::new(REPORT_FILE))?;
        let mut reader = OutputReader::new(suite.report);
        let step = Step { name: "hidden tests", command, variables: self.variables, timeout };
        let mut ran = self.shell.run(&step, Some(&mut reader))?;
        ran.tail = reader.go_failures.excerpt().unwrap_or(ran.tail);
        let tests = if suite.report == ReportKind::Junit {
            let report =
                exchange.read(Path::new(REPORT_FILE), PATCH_FILE_BYTES)?.unwrap_or_default();
            Tests::from_junit(
                &String::from_utf8_lossy(&report),
                &self.slot.area(Area::Work).to_string_lossy(),
            )
        } else {
            reader.tests
        };

        let grade = match self.shortfall(&tests, suite, &ran)? {
            Some(headline) => self.failure(&ran, headline)?,
            None => {
                Grade { detail: Some(count(tests.passed, "test") + " passed"), ..Grade::pass() }
            }
        };
        let Tests { passed, failed, mut failed_names, mut passed_names, .. } = tests;
        failed_names.truncate(FAILED_TESTS_NAMED);
        let mut room = suite.lists_passed.then_some(RESULT_BYTES / 2);
        passed_names.retain(|name| {
            room = room.and_then(|room| room.checked_sub(name.len() + 3));
            room.is_some()
        });
        Ok(Grade {
            tests: Some(TestReport { passed, failed, failed_names, passed_names }),
            ..grade
        })
    }

    fn shortfall(&self, tests: &Tests, suite: &Suite, ran: &StepOutput) -> Result<Option<String>> {
        let failures = multiset_difference(
            tests.failed_names.iter().map(String::as_str),
            &suite.known_failures,
        );
        let list =
            suite.must_pass.as_ref().map(|list| std::fs::read_to_string(self.assets.path(list)));
        let list = list.transpose()?.unwrap_or_default();
        let required = list.lines().map(str::trim).filter(|name| !name.is_empty());
        let required: Vec<_> = required.map(str::to_owned).collect();
        let missing = missing(&required, &tests.passed_names);
        // A known failure explains an exit code, but not a timeout or a signal.
        let ended_well =
            matches!(ran.ending, Ending::Exited(code) if code == 0 || tests.failed > 0);
        Ok(Some(if !failures.is_empty() {
            format!("{} failed: {}", count(failures.len(), "test"), some_of(failures, 10))
        } else if tests.passed == 0 {
            format!("no test ran; the runner {ran}")
        } else if !ended_well {
            format!("the runner {ran}")
        } else if tests.unfinished > 0 {
            "the runner exited before its tests had finished".to_owned()
        } else if !missing.is_empty() {
            format!(
                "{} that must pass did not run: {}",
                count(missing.len(), "test"),
                some_of(missing, 10)
            )
        } else {
            return Ok(None);
        }))
    }

    fn failure(&self, ran: &StepOutput, headline: String) -> Result<Grade> {
        if ran.ending == Ending::TimedOut {
            ran.unless_suspended()?;
        }
        if let Some(tool) = missing_tool(ran).filter(|tool| self.was_never_there(tool)) {
            let headline = format!(
                "{tool} is missing from the baseline; install it in `setup`, or put it on the worker's PATH"
            );
            return Err(RunError::new(ErrorKind::RunnerMissing, ran.explain(headline)).into());
        }
        Ok(Grade::fail(ran.explain(headline)))
    }

    /// False if the agent may have removed the tool, called for it, or been asked to write it.
    fn was_never_there(&self, tool: &str) -> bool {
        let name = tool.rsplit('/').next().unwrap_or(tool);
        let mut in_baseline = false;
        self.baseline
            .root
            .visit(&|_| true, &mut |path, _| in_baseline |= path.iter().any(|part| part == name));
        let search_path = self.variables.get("PATH").filter(|_| name == tool);
        let on_path =
            search_path.is_some_and(|path| which::which_in(name, Some(path), "/").is_ok());
        let is_the_agents = name != tool
            || self.spec.task.text.contains(name)
            || String::from_utf8_lossy(self.patch).contains(name);
        !in_baseline && !on_path && (is_known_program(name) || !is_the_agents)
    }
}

/// What the shell, `env` or Python said that it could not find, as its last word.
fn missing_tool(ran: &StepOutput) -> Option<&str> {
    static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?m)([^\s:'"‘’]+)['’]?: (?:command not found|not found|No such file or directory)$"#,
        )
    });
    match ran.ending {
        Ending::Exited(127) => Some(NOT_FOUND.captures_iter(&ran.tail).last()?.get(1)?.as_str()),
        Ending::Exited(1) => ran.tail.ends_with(": No module named pytest").then_some("pytest"),
        _ => None,
    }
}

/// The test file is appended unless the command has a place for it. bun needs the leading `./`,
/// without which it takes the path as a filter.
fn fill_in(command: &str, file: &RepoPath, report: &Path) -> String {
    let path = format!("./{file}");
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    let stem = file.as_path().file_stem().and_then(|stem| stem.to_str()).unwrap_or(name);
    let places = [("{file}", path.as_str()), ("{stem}", stem), ("{dir}", folder)];
    let complete =
        substitute(command, &[&places[..], &[(JUNIT, &report.to_string_lossy())]].concat());
    if places.iter().any(|(place, _)| command.contains(place)) {
        complete
    } else {
        format!("{} {}", complete.trim_end(), quote(&path))
    }
}
