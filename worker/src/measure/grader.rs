//! The measurements that run something, and the files that are put in place for them.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use thunderjar_common::{
    blobs::BlobDir,
    limits::CONFIG_FILE_BYTES,
    measurement::{Check, Measurement, ReportKind, Suite},
    plan::{Asset, RunSpec},
    process::EnvVars,
    shell::quote,
    text_file::as_read,
    toolchains::script_with_test_report,
};

use super::{Grade, suite::Proof};
use crate::{
    files::{Beneath, Overlay},
    steps::Shell,
    workspace::{Area, RunPaths, Slot, Snapshot},
};

/// The slot's folder for what an overlay displaces.
pub const ASIDE: &str = "aside";

pub fn lay_assets(overlay: &mut Overlay, files: &[Asset], assets: &BlobDir) -> io::Result<()> {
    files.iter().try_for_each(|file| {
        let mut copy = overlay.create(file.path.as_path(), file.executable)?;
        io::copy(&mut File::open(assets.path(&file.blob))?, &mut copy).map(drop)
    })
}

pub struct Grader<'a> {
    pub slot: &'a mut Slot,
    pub paths: &'a RunPaths,
    pub baseline: &'a Snapshot,
    pub spec: &'a RunSpec,
    pub assets: &'a BlobDir,
    pub shell: &'a Shell,
    pub variables: &'a EnvVars,
    /// The agent's patch, as text.
    pub patch: &'a [u8],
}

impl Grader<'_> {
    pub fn measure(&mut self, Measurement { definition, check }: &Measurement) -> Result<Grade> {
        let timeout = definition.timeout.unwrap_or(self.spec.environment.timeouts.measurement);
        if let Check::Command { run, exit_code } = check {
            return self.command(run, *exit_code, timeout);
        }
        let (work, aside) = (self.slot.area(Area::Work), self.slot.private(ASIDE));
        let mut overlay = Overlay::begin(&work, aside.clone())?;
        lay_assets(&mut overlay, check.hidden_files(), self.assets)?;
        let grade = match check {
            Check::CorrectnessTest { runner, template } => {
                self.correctness_test(runner, &template.path, timeout)
            }
            Check::Script { script, files, suite } => {
                let script = files.iter().find(|file| file.path == *script);
                let script = script.context("the plan lacks the task's check.sh")?;
                self.script(script, suite.as_ref(), &mut overlay, timeout)
            }
            _ => bail!("a file measurement was not read when the agent ended"),
        };
        Overlay::lift(&work, &aside, true)?;
        grade
    }

    /// The worktree's package.json, whose scripts may hide the runner.
    pub(super) fn package(&self) -> Result<Value> {
        let work = Beneath::open(&self.slot.area(Area::Work))?;
        let json = work.read(Path::new("package.json"), CONFIG_FILE_BYTES)?.unwrap_or_default();
        Ok(serde_json::from_str(&as_read(&String::from_utf8_lossy(&json))).unwrap_or_default())
    }

    fn script(
        &mut self,
        script: &Asset,
        suite: Option<&Suite>,
        overlay: &mut Overlay,
        timeout: Duration,
    ) -> Result<Grade> {
        let bytes = fs::read(self.assets.path(&script.blob))?;
        let path = quote(&Path::new(".").join(script.path.as_path()).to_string_lossy());
        // One that names no interpreter is bash, as it is in the workflow that it comes from.
        let command = if bytes.starts_with(b"#!") { path } else { format!("bash {path}") };
        let lacks_flags = |text: &&str| match suite.map(|suite| suite.report) {
            Some(ReportKind::Go) => !text.contains(" -json"),
            Some(_) => !text.contains("THUNDERJAR_JUNIT"),
            None => !text.to_lowercase().contains("junit"),
        };
        let package = self.package()?;
        let text = str::from_utf8(&bytes).ok().filter(lacks_flags);
        let reporting = text.and_then(|text| script_with_test_report(text, &package));
        let reporting = reporting.filter(|(_, kind)| suite.is_none_or(|it| it.report == *kind));
        if let Some((text, _)) = &reporting {
            overlay.create(script.path.as_path(), true)?.write_all(text.as_bytes())?;
        }
        match (suite, reporting) {
            (Some(suite), _) => self.tests(&command, suite, Proof::Required, timeout),
            (None, Some((_, kind))) => {
                self.tests(&command, &Suite::with_no_failure(kind), Proof::IfGiven, timeout)
            }
            (None, None) => self.command(&command, 0, timeout),
        }
    }
}
