//! Lays a patch over the baseline, less its edits to the files and settings that decide its grade.

use crate::files::Time;
use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    path::Path,
    time::Duration,
};
use thunderjar_common::{
    syntax::Code,
    toolchains::{is_data, is_in_test_folder},
};

use anyhow::Result;
use thunderjar_common::{
    limits::PATCH_FILE_BYTES,
    measurement::Check,
    paths::PathGlob,
    result::FlagKind,
    toolchains::{Imports, is_runner_setting, is_source, is_test_or_setting},
    words::some_of,
};

use super::{
    Grading,
    round::{Stage, Subject},
};
use crate::{
    files::Beneath,
    workspace::{Area, SavedChanges},
};

impl Grading<'_, '_> {
    pub(super) fn lay_on_baseline(
        &mut self,
        subject: Subject,
        changes: &SavedChanges,
        stage: Stage,
    ) -> Result<()> {
        self.return_to_baseline()?;
        let task = &self.attempt.spec.task;
        let (protected, restores_tests) =
            (PathGlob::set(&task.protect)?, stage == Stage::Hidden && task.restore_tests);
        let (mut left_out, mut edited_tests) = (BTreeSet::new(), BTreeSet::new());
        let mut new_imports = None;
        for path in changes.paths() {
            if protected.is_match(path) {
                left_out.insert(path);
            } else if restores_tests && self.is_put_back(path, changes, &mut new_imports)? {
                left_out.insert(path);
                let is_edit = is_runner_setting(path) || self.baseline.work().get(path).is_some();
                edited_tests.extend(is_edit.then_some(path));
            }
        }
        let work = Beneath::open(&self.attempt.slot.area(Area::Work))?;
        // Python takes a file of the same size and second for the one that it has compiled.
        let now = Time::now();
        let mut old = changes.paths().filter_map(|path| self.baseline.work().get(path));
        if old.any(|old| old.modified.seconds == now.seconds) {
            std::thread::sleep(
                Duration::from_millis(1010) - Duration::from_nanos(now.nanos.into()),
            );
        }
        for change in &changes.changes {
            // A file in the place of their folder would take them away too.
            let nearest = left_out.range(change.path()..).next();
            if !nearest.is_some_and(|kept| kept.starts_with(change.path())) {
                changes.lay(change, &work)?;
            }
        }
        if restores_tests {
            self.put_back_settings(changes, &work)?;
        }
        if stage == Stage::Hidden {
            self.lay_solutions_tests()?;
        }
        if subject == Subject::Patch && !edited_tests.is_empty() {
            let names = some_of(edited_tests.iter().map(|path| path.display()), 5);
            self.execution
                .flag(FlagKind::TestFileEdited, format!("put back for the hidden check: {names}"));
        }
        Ok(())
    }

    pub(super) fn lay_solutions_tests(&self) -> Result<()> {
        let task = &self.attempt.spec.task;
        let work = Beneath::open(&self.attempt.slot.area(Area::Work))?;
        task.solution_deletes
            .iter()
            .try_for_each(|path| work.remove_with_empty_folders(path.as_path()))?;
        for file in &task.solution_tests {
            let mut copy =
                work.create(file.path.as_path(), if file.executable { 0o755 } else { 0o644 })?;
            io::copy(&mut File::open(self.attempt.host.assets.path(&file.blob))?, &mut copy)?;
        }
        for tests in &task.inline_tests {
            let path = tests.path.as_path();
            // Where the file is missing, so are tests that must pass.
            if let Some(code) =
                work.read(path, PATCH_FILE_BYTES)?.and_then(|it| Code::parse(path, &it))
            {
                let tests = fs::read_to_string(self.attempt.host.assets.path(&tests.blob))?;
                work.write(path, code.with_inline_tests(&tests).as_bytes(), 0o644)?;
            }
        }
        Ok(())
    }

    /// Whether a hidden check does without the patch's version of this file.
    fn is_put_back(
        &self,
        path: &Path,
        changes: &SavedChanges,
        new_imports: &mut Option<Imports>,
    ) -> Result<bool> {
        let task = &self.attempt.spec.task;
        if task.solution_tests.iter().any(|file| file.path.as_path() == path) {
            return Ok(true);
        }
        if !is_test_or_setting(path) || task.solution_sources.iter().any(|it| it.as_path() == path)
        {
            return Ok(false);
        }
        let is_new = self.baseline.work().get(path).is_none();
        // The source, or a test inside it, may read such a file.
        if is_data(path) && (is_new || !is_in_test_folder(path)) || is_runner_setting(path) {
            return Ok(is_runner_setting(path));
        }
        let could_be_source = !Imports::names_of(path).is_empty();
        let contents = self.attempt.slot.contents(&self.attempt.cache.repo);
        if !is_new {
            return Ok(!could_be_source
                || self.holds_required_tests(path)?.unwrap_or(true)
                    && !self.baseline.imports(&contents)?.has(path));
        }
        // The agent's own tests could clash with the hidden ones, stand in for them, or need its settings.
        // Rust's test modules stay, since its source declares them.
        let is_module =
            path.extension().is_some_and(|it| it == "rs") && path.iter().any(|part| part == "src");
        let has_script =
            task.measurements.iter().any(|it| matches!(it.check, Check::Script { .. }));
        let may_be_asked_for = task.solution_tests.is_empty()
            && (has_script && !changes.paths().any(is_runner_setting)
                || !path.file_name().is_some_and(|name| is_test_or_setting(name.as_ref())));
        if is_module || may_be_asked_for {
            return Ok(false);
        }
        if could_be_source && new_imports.is_none() {
            let imports = new_imports.insert(Imports::default());
            for change in changes.changes.iter().filter(|change| is_source(change.path())) {
                imports.add(&changes.read(change, PATCH_FILE_BYTES)?.unwrap_or_default());
            }
        }
        Ok(!could_be_source
            || !new_imports.as_ref().is_some_and(|imports| imports.has(path))
                && !self.baseline.imports(&contents)?.has(path))
    }

    /// What the runner itself says of a file that only its own name makes a test. `None` where the task
    /// has no list that names tests by their files.
    fn holds_required_tests(&self, path: &Path) -> Result<Option<bool>> {
        let task = &self.attempt.spec.task;
        let list = task.measurements.iter().find_map(|measurement| match &measurement.check {
            Check::Script { suite: Some(suite), .. } => suite.must_pass.as_ref(),
            _ => None,
        });
        let Some(list) = list.filter(|_| !is_in_test_folder(path)) else { return Ok(None) };
        let list = fs::read_to_string(self.attempt.host.assets.path(list))?;
        let names =
            |path: &Path| list.contains(&*path.file_stem().unwrap_or_default().to_string_lossy());
        let is_whole = task.solution_tests.iter().any(|file| names(file.path.as_path()))
            && list.lines().count() > task.solution_tests.len();
        Ok(is_whole.then(|| names(path)))
    }
}
