//! The measurements that run something, and the files that are put in place for them.

use std::{io::Read, path::Path};

use anyhow::{Result, bail};
use git2::Repository;
use thunderjar_common::{
    blobs::BlobDir,
    measurement::{Check, Measurement},
    plan::{Asset, RunSpec},
    process::EnvVars,
    result::{Execution, Mark, Measured, TestReport},
    shell::quote,
};

use super::{ASIDE, lay_assets};
use crate::{
    files::Overlay,
    steps::Shell,
    workspace::{Area, Slot, Snapshot},
};

pub struct Grade {
    pub passed: bool,
    pub detail: Option<String>,
    pub tests: Option<TestReport>,
}

impl Grade {
    pub fn pass() -> Self {
        Self { passed: true, detail: None, tests: None }
    }

    pub fn fail(detail: impl Into<String>) -> Self {
        Self { passed: false, detail: Some(detail.into()), tests: None }
    }

    pub fn of(self, measurement: &Measurement) -> Measured {
        let result = if self.passed { Mark::Pass } else { Mark::Fail };
        Measured {
            measurement: measurement.definition.clone(),
            result,
            detail: self.detail,
            tests: self.tests,
        }
    }
}

pub struct Grader<'a> {
    pub slot: &'a mut Slot,
    pub repo: &'a Repository,
    pub baseline: &'a Snapshot,
    pub spec: &'a RunSpec,
    pub assets: &'a BlobDir,
    pub shell: &'a Shell,
    pub variables: &'a EnvVars,
    /// The agent's patch, as text.
    pub patch: &'a [u8],
}

impl Grader<'_> {
    pub fn measure(
        &mut self,
        measurement: &Measurement,
        execution: &mut Execution,
    ) -> Result<Measured> {
        let timeout =
            measurement.definition.timeout.unwrap_or(self.spec.environment.timeouts.measurement);
        let grade = match &measurement.check {
            Check::Command { run, exit_code } => self.command(run, *exit_code, timeout)?,
            Check::CorrectnessTest { runner, template } => {
                self.hidden(&measurement.check, execution, |grader| {
                    grader.correctness_test(runner, &template.path, timeout)
                })?
            }
            Check::Script { script, files, suite } => {
                let script = files.iter().find(|file| file.path == *script);
                let Some(command) = script.map(|script| self.script_command(script)).transpose()?
                else {
                    bail!("the plan lacks the task's check.sh");
                };
                self.hidden(&measurement.check, execution, |grader| match suite {
                    Some(suite) => grader.suite(&command, suite, timeout),
                    None => grader.command(&command, 0, timeout),
                })?
            }
            _ => bail!("a file measurement was not read when the agent ended"),
        };
        Ok(grade.of(measurement))
    }

    /// Runs a check among the base's tests and its own files, then gives the agent's files back.
    fn hidden(
        &mut self,
        check: &Check,
        execution: &mut Execution,
        run: impl FnOnce(&Self) -> Result<Grade>,
    ) -> Result<Grade> {
        let (work, aside) = (self.slot.area(Area::Work), self.slot.private(ASIDE));
        let mut overlay = Overlay::begin(&work, aside.clone())?;
        self.put_back_tests(&mut overlay, execution)?;
        lay_assets(&mut overlay, check.hidden_files(), self.assets)?;
        let grade = run(self);
        Overlay::lift(&work, &aside, true)?;
        grade
    }

    /// A script that names no interpreter is bash, as it is in the workflow that it comes from.
    fn script_command(&self, script: &Asset) -> Result<String> {
        let mut start = Vec::new();
        std::fs::File::open(self.assets.path(&script.blob))?.take(2).read_to_end(&mut start)?;
        let path = quote(&Path::new(".").join(script.path.as_path()).to_string_lossy());
        Ok(if start == b"#!" { path } else { format!("bash {path}") })
    }
}
