//! Undoes the agent's edits to the files that decide its grade.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use thunderjar_common::{
    blobs::BlobDir,
    limits::PATCH_FILE_BYTES,
    paths::PathGlob,
    plan::Asset,
    result::{Execution, FlagKind},
    toolchains::{is_runner_setting, is_test_or_setting, manifest_with_test_settings},
    words::some_of,
};

use super::Grader;
use crate::{
    files::{Beneath, Kind, Node, Overlay},
    workspace::Area,
};

/// The slot's folder for what an overlay displaces.
pub const ASIDE: &str = "aside";

pub fn lay_assets(overlay: &mut Overlay, files: &[Asset], assets: &BlobDir) -> io::Result<()> {
    files.iter().try_for_each(|file| {
        io::copy(
            &mut File::open(assets.path(&file.blob))?,
            &mut overlay.create(file.path.as_path(), file.executable)?,
        )
        .map(drop)
    })
}

/// A path that is no longer as the baseline has it, and the baseline's file if there is one.
type Edit<'a> = (PathBuf, Option<&'a Node>);

impl<'a> Grader<'a> {
    /// Puts the protected files back for good, and flags edits to them and to test settings.
    /// The slot's description of the worktree must be as of the agent's end, or later.
    pub fn guard(&mut self, execution: &mut Execution) -> Result<()> {
        let protected = self.protected_edits()?;
        if !protected.is_empty() {
            execution.flag(
                FlagKind::ProtectedFileEdited,
                format!("put back before grading: {}", names(&protected)),
            );
            let mut overlay =
                Overlay::begin(&self.slot.area(Area::Work), self.slot.private(ASIDE))?;
            self.undo(&mut overlay, &protected)?;
            overlay.keep()?;
        }
        let tracking = self.baseline.tracking(&self.slot.contents(self.repo))?;
        let work = Beneath::open(&self.slot.area(Area::Work))?;
        let is_manifest = |path: &Path, _| manifest_with_test_settings(path).is_some();
        for (path, old) in self.edits(&|folder| tracking.enters(folder), &is_manifest)? {
            let Some(manifest) = manifest_with_test_settings(&path) else { continue };
            let before = old
                .map(|node| self.slot.contents(self.repo).read(node))
                .transpose()?
                .unwrap_or_default();
            let after = work.read(&path, PATCH_FILE_BYTES)?.unwrap_or_default();
            if manifest.test_settings(&before) != manifest.test_settings(&after) {
                execution.flag(
                    FlagKind::TestSettingsEdited,
                    format!("the test settings in {} changed", path.display()),
                );
            }
        }
        Ok(())
    }

    /// Looks afresh, since the agent's code may have run in an earlier measurement.
    pub(super) fn put_back_tests(
        &mut self,
        overlay: &mut Overlay,
        execution: &mut Execution,
    ) -> Result<()> {
        let task = &self.spec.task;
        let protected = self.protected_edits()?;
        self.undo(overlay, &protected)?;
        if task.restore_tests {
            let tracking = self.baseline.tracking(&self.slot.contents(self.repo))?;
            let enters = |folder: &Path| tracking.enters(folder);
            self.slot.refresh_work(&enters)?;
            let tree = self.repo.find_tree(tracking.tree)?;
            // New runner settings go, even where they are ignored.
            let edits = self.edits(&enters, &|path, was_there| {
                is_runner_setting(path)
                    || was_there && is_test_or_setting(path) && tracking.counts(&tree, path)
            })?;
            self.undo(overlay, &edits)?;
            // Beside the solution's tests, the agent's own could clash with them or stand in for them.
            // Rust's test modules stay, since its source declares them.
            if !task.solution_tests.is_empty() {
                let own_tests = self.edits(&enters, &|path, was_there| {
                    let is_module = path.extension().is_some_and(|ending| ending == "rs")
                        && path.iter().any(|part| part == "src");
                    !was_there
                        && !is_module
                        && is_test_or_setting(path)
                        && !is_runner_setting(path)
                        && tracking.counts(&tree, path)
                })?;
                self.undo(overlay, &own_tests)?;
            }
            if !edits.is_empty() {
                execution.flag(
                    FlagKind::TestFileEdited,
                    format!("put back for the hidden check: {}", names(&edits)),
                );
            }
        }
        task.solution_deletes.iter().try_for_each(|path| overlay.hide(path.as_path()))?;
        Ok(lay_assets(overlay, &task.solution_tests, self.assets)?)
    }

    /// `protect` reaches ignored files too, but ignored ones that are new are only caches.
    fn protected_edits(&mut self) -> Result<Vec<Edit<'a>>> {
        if self.spec.task.protect.is_empty() {
            return Ok(Vec::new());
        }
        let globs = PathGlob::set(&self.spec.task.protect)?;
        let outside_git = |folder: &Path| !folder.ends_with(".git");
        self.slot.refresh_work(&outside_git)?;
        let tracking = self.baseline.tracking(&self.slot.contents(self.repo))?;
        let tree = self.repo.find_tree(tracking.tree)?;
        self.edits(&outside_git, &|path, was_there| {
            globs.is_match(path) && (was_there || tracking.counts(&tree, path))
        })
    }

    /// The paths that `wanted` accepts and whose bytes or mode really differ from the baseline.
    fn edits(
        &self,
        enter: &dyn Fn(&Path) -> bool,
        wanted: &dyn Fn(&Path, bool) -> bool,
    ) -> Result<Vec<Edit<'a>>> {
        let baseline = self.baseline.work();
        let mut suspects = Vec::new();
        baseline.differences(self.slot.work(), enter, &mut |path, old, new| {
            if wanted(path, old.is_some()) {
                suspects.push((
                    path.to_owned(),
                    old.zip(new)
                        .is_some_and(|(old, new)| old.is_executable() == new.is_executable()),
                ));
            }
        });
        let work = Beneath::open(&self.slot.area(Area::Work))?;
        let mut edits = Vec::new();
        for (path, may_be_same) in suspects {
            let old = baseline.get(&path).filter(|node| node.entries().is_none());
            if let Some(old) = old.filter(|old| may_be_same && matches!(old.kind, Kind::File(_))) {
                let bytes = self.slot.contents(self.repo).read(old)?;
                if work.read(&path, bytes.len() as u64)? == Some(bytes) {
                    continue;
                }
            }
            edits.push((path, old));
        }
        Ok(edits)
    }

    fn undo(&self, overlay: &mut Overlay, edits: &[Edit]) -> Result<()> {
        for (path, old) in edits {
            match old.map(|node| (&node.kind, node.is_executable())) {
                Some((Kind::File(content), executable)) => self
                    .slot
                    .contents(self.repo)
                    .copy(content, &mut overlay.create(path, executable)?)?,
                Some((Kind::Link(target), _)) => overlay.link(path, target)?,
                _ => overlay.hide(path)?,
            }
        }
        Ok(())
    }
}

fn names(edits: &[Edit]) -> String {
    some_of(edits.iter().map(|(path, _)| path.display()), 5)
}
