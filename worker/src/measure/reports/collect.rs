//! Gets one command's report: asks its runner for it, and reads it from where that puts it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use thunderjar_common::{
    limits::PATCH_BYTES,
    measurement::ReportKind,
    process::{EnvVars, Lines, Stream, Watcher},
    shell::quote,
};

use super::{Tests, cargo::CargoOutput, go::GoOutput, json, junit};
use crate::{
    files::Beneath,
    workspace::{Area, RunPaths, Slot},
};

const REPORTS: &str = "reports";
const REPORT_FILE: &str = "reports/junit.xml";
const NEXTEST_CONFIG: &str = "reports/junit.xml.toml";
const HOOK_FILE: &str = "hook.cjs";

pub struct Collector {
    kind: ReportKind,
    lines: Lines,
    cargo: CargoOutput,
    go: GoOutput,
    tests: Tests,
}

impl Collector {
    /// The path that `{junit}` stands for.
    pub fn report_path(paths: &RunPaths) -> String {
        paths.of(Area::Exchange).join(REPORT_FILE).to_string_lossy().into_owned()
    }

    /// Removes earlier reports, and adds to `variables` what makes the runner write a new one.
    pub fn begin(
        kind: ReportKind,
        slot: &mut Slot,
        paths: &RunPaths,
        variables: &mut EnvVars,
    ) -> Result<Self> {
        let exchange = Beneath::open(&slot.area(Area::Exchange))?;
        exchange.remove(Path::new(REPORTS))?;
        fs::create_dir(slot.area(Area::Exchange).join(REPORTS))?;
        let seen = |name| paths.of(Area::Exchange).join(name).to_string_lossy().into_owned();
        let mut append = |name: &str, more: String| {
            let value = variables.entry(name.to_owned()).or_default();
            *value = format!("{value} {more}").trim_start().to_owned();
        };
        append("THUNDERJAR_JUNIT", seen(REPORT_FILE));
        match kind {
            ReportKind::Mocha | ReportKind::Jest => {
                exchange.write(Path::new(HOOK_FILE), include_bytes!("hook.cjs"), 0o644)?;
                append("NODE_OPTIONS", format!("--require {:?}", seen(HOOK_FILE)));
                append("THUNDERJAR_REPORTS", seen(REPORTS));
            }
            ReportKind::Rspec => {
                let formats = "--format progress --format json --out";
                append("SPEC_OPTS", format!("{formats} {}", quote(&seen(REPORT_FILE))));
            }
            ReportKind::Nextest => {
                let config = b"[profile.default]\nfail-fast = false\njunit = { path = 'junit.xml', store-success-output = true }\n";
                exchange.write(Path::new(NEXTEST_CONFIG), config, 0o644)?;
            }
            _ => {}
        }
        let work = Beneath::open(&slot.area(Area::Work))?;
        in_worktree(kind, slot)?.iter().try_for_each(|stale| work.remove(stale))?;

        let folder = |area| paths.of(area).to_string_lossy().into_owned();
        let folders = vec![
            (folder(Area::Work), "."),
            (folder(Area::Home), "~"),
            (folder(Area::Temp), "/tmp"),
        ];
        Ok(Self {
            kind,
            lines: Lines::new(1 << 16),
            cargo: CargoOutput::default(),
            go: GoOutput::default(),
            tests: Tests { folders, ..Tests::default() },
        })
    }

    /// The words to show for a failure, where the end of the output is of no use.
    pub fn excerpt(&self) -> Option<String> {
        self.go.excerpt()
    }

    pub fn finish(mut self, slot: &mut Slot) -> Result<Tests> {
        let (area, files) = match self.kind {
            ReportKind::Cargo | ReportKind::Go => return Ok(self.tests),
            ReportKind::Maven | ReportKind::Gradle | ReportKind::Nextest => {
                (Area::Work, in_worktree(self.kind, slot)?)
            }
            _ => {
                let entries = fs::read_dir(slot.area(Area::Exchange).join(REPORTS));
                let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name());
                (Area::Exchange, names.map(|name| Path::new(REPORTS).join(name)).collect())
            }
        };
        let folder = Beneath::open(&slot.area(area))?;
        for file in files {
            let Some(report) = folder.read(&file, PATCH_BYTES)? else { continue };
            let report = String::from_utf8_lossy_owned(report);
            match self.kind {
                ReportKind::Mocha | ReportKind::Jest => json::read_jest(&report, &mut self.tests),
                ReportKind::Rspec => json::read_rspec(&report, &mut self.tests),
                kind => junit::read(&report, kind == ReportKind::Nextest, &mut self.tests),
            }
        }
        Ok(self.tests)
    }
}

/// The reports of a runner that keeps them with its build, one for each module or class.
fn in_worktree(kind: ReportKind, slot: &mut Slot) -> Result<Vec<PathBuf>> {
    let (folders, start): (&[&str], _) = match kind {
        ReportKind::Maven => (&["surefire-reports", "failsafe-reports"], "TEST-"),
        ReportKind::Gradle => (&["test-results"], "TEST-"),
        ReportKind::Nextest => (&["nextest"], ""),
        _ => return Ok(Vec::new()),
    };
    // A project may keep such files as its tests' data.
    let enters = |folder: &Path| {
        ![".git", "resources", "test-classes", "fixtures"].iter().any(|name| folder.ends_with(name))
    };
    slot.refresh_work(&enters)?;
    let mut reports = Vec::new();
    slot.work().visit(&enters, &mut |path, _| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in_place =
            || path.iter().rev().take(3).any(|part| folders.iter().any(|it| part == *it));
        if name.starts_with(start) && name.ends_with(".xml") && is_in_place() {
            reports.push(path.to_owned());
        }
    });
    Ok(reports)
}

impl Watcher for Collector {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        match self.kind {
            ReportKind::Cargo => {
                self.lines.push(bytes, |line| self.cargo.read(line, &mut self.tests))
            }
            ReportKind::Go => self.lines.push(bytes, |line| self.go.read(line, &mut self.tests)),
            _ => {}
        }
    }
}
