//! A task cut down to the tests that its solution adds or changes, which take far less time than all.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;
use thunderjar_common::{
    measurement::{Check, Definition, Measurement, MeasurementKind, Suite},
    paths::RepoPath,
    plan::{Asset, Task},
    toolchains::{
        JUNIT, for_test_file, is_data, is_program, is_runner_setting, is_test_or_setting,
        with_test_report,
    },
};

use super::{PlanTemplate, package_at};
use crate::config::TASKS_FOLDER;

const MOST_COMMANDS: usize = 10;
const ONE_CARGO_TARGET: &str = "--test {stem}";

pub fn is_named_as_test(file: &Asset) -> bool {
    file.path.as_path().file_name().is_some_and(|name| is_test_or_setting(name.as_ref()))
}

impl PlanTemplate<'_> {
    /// It has one check for each file. `None` if `runner` can run none of them.
    pub fn with_own_tests(&mut self, task: &Task, runner: &str) -> Result<Option<Task>> {
        let (runner, report) =
            with_test_report(runner, &package_at(&self.checkout.repo, &task.commit));
        let runner = runner.replace(JUNIT, "\"$THUNDERJAR_JUNIT\"");
        let can_run = |path: &Path| {
            !is_runner_setting(path) && (is_program(path) || report.is_none() && !is_data(path))
        };
        let mut files =
            Vec::from_iter(task.solution_tests.iter().filter(|it| can_run(it.path.as_path())));
        files.sort_by_key(|file| !is_named_as_test(file));
        let of_files =
            files.iter().map(|file| for_test_file(&runner, &target_of(&file.path), JUNIT));
        let inline = task.inline_tests.iter().filter(|_| runner.contains(ONE_CARGO_TARGET));
        let inline = inline.map(|file| {
            runner.replace(ONE_CARGO_TARGET, &self.unit_tests_of(task, file.path.as_path()))
        });
        let commands = IndexSet::<_>::from_iter(inline.chain(of_files));

        let mut measurements = Vec::new();
        for (number, command) in (1..).zip(commands.iter().take(MOST_COMMANDS)) {
            let script: RepoPath =
                format!("{TASKS_FOLDER}/{}/own-tests-{number}.sh", task.id).parse()?;
            let blob = self.assets.add_bytes(format!("#!/bin/sh\n{command}\n").as_bytes())?;
            let files = vec![Asset { path: script.clone(), blob, executable: true }];
            let suite = report.map(|it| Suite { lists_passed: true, ..Suite::with_no_failure(it) });
            let definition = Definition {
                path: Some(script.clone()),
                report,
                ..Definition::bare(MeasurementKind::Check)
            };
            measurements
                .push(Measurement { definition, check: Check::Script { script, files, suite } });
        }
        Ok((!measurements.is_empty()).then(|| Task { measurements, ..task.clone() }))
    }

    /// What has cargo run the tests inside a source file.
    fn unit_tests_of(&self, task: &Task, file: &Path) -> String {
        let source = file.ancestors().find(|it| it.ends_with("src")).unwrap_or(Path::new(""));
        let library = format!("{}:{}", task.commit, source.join("lib.rs").display());
        let is_program = file.ends_with("main.rs") || file.starts_with(source.join("bin"));
        let target = if !is_program && self.checkout.repo.revparse_single(&library).is_ok() {
            "--lib"
        } else {
            "--bins"
        };
        let module = file
            .file_stem()
            .and_then(|it| it.to_str())
            .filter(|it| !is_program && !["lib", "mod"].contains(it));
        format!(
            "{target} {}",
            module
                .map(|it| thunderjar_common::shell::quote(&format!("{it}::")).to_string())
                .unwrap_or_default()
        )
    }
}

/// A Rust file in a folder below `tests` is a module of the target that the folder names.
fn target_of(file: &RepoPath) -> RepoPath {
    let folder = file
        .as_path()
        .ancestors()
        .skip(1)
        .find(|it| it.parent().is_some_and(|up| up.ends_with("tests")));
    let target = folder
        .filter(|_| file.as_str().ends_with(".rs"))
        .and_then(|it| format!("{}.rs", it.display()).parse().ok());
    target.unwrap_or_else(|| file.clone())
}
