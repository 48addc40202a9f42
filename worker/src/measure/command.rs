//! A command that its exit code judges, and telling its failure from a missing tool.

use std::{sync::LazyLock, time::Duration};

use anyhow::Result;
use regex::Regex;
use thunderjar_common::{
    pattern::pattern,
    process::Ending,
    result::{ErrorKind, RunError},
    toolchains::is_known_program,
};

use super::{Grade, Grader};
use crate::steps::{Disturbance, Step, StepOutput};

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

    pub(super) fn failure(&self, ran: &StepOutput, headline: String) -> Result<Grade> {
        if let Some(tool) = missing_tool(ran).filter(|tool| self.was_never_there(tool)) {
            let headline = format!(
                "{tool} is missing from the baseline; install it in `setup`, or put it on the worker's PATH"
            );
            return Err(RunError::new(ErrorKind::RunnerMissing, ran.explain(headline)).into());
        }
        // A disk can fill and be freed again between two looks at it.
        let was_refused = ran.tail.contains("No space left on device");
        let disturbance = ran.disturbance.or(was_refused.then_some(Disturbance::FullDisk));
        Ok(Grade { disturbance, ..Grade::fail(ran.explain(headline)) })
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
