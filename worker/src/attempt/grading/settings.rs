//! The test settings inside manifests, whose other parts are the agent's to edit.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::Result;
use thunderjar_common::{
    limits::PATCH_FILE_BYTES, result::FlagKind, toolchains::manifest_with_test_settings,
};

use super::Grading;
use crate::{files::Beneath, workspace::SavedChanges};

impl Grading<'_, '_> {
    /// Empty if it has no such file.
    pub(super) fn in_baseline(&self, path: &Path) -> Vec<u8> {
        let contents = self.attempt.slot.contents(&self.attempt.cache.repo);
        self.baseline.work().get(path).and_then(|node| contents.read(node).ok()).unwrap_or_default()
    }

    /// The solution's version where that changes the test settings, and else the baseline's.
    fn trusted(&self, path: &Path) -> Result<Vec<u8>> {
        let mut of_solution = self.attempt.spec.task.solution_manifests.iter();
        Ok(match of_solution.find(|file| file.path.as_path() == path) {
            Some(file) => fs::read(self.attempt.host.assets.path(&file.blob))?,
            None => self.in_baseline(path),
        })
    }

    pub(super) fn flag_edited_settings(&mut self) -> Result<()> {
        for change in &self.patch.changes {
            let path = change.path();
            let Some(manifest) = manifest_with_test_settings(path) else { continue };
            let edited = self.patch.read(change, PATCH_FILE_BYTES)?.unwrap_or_default();
            let versions = [self.in_baseline(path), self.trusted(path)?];
            if versions.iter().all(|it| manifest.with_test_settings_of(&edited, it).is_some()) {
                let detail = format!("the test settings in {} changed", path.display());
                self.execution.flag(FlagKind::TestSettingsEdited, detail);
            }
        }
        Ok(())
    }

    pub(super) fn put_back_settings(&self, changes: &SavedChanges, work: &Beneath) -> Result<()> {
        let of_solution =
            self.attempt.spec.task.solution_manifests.iter().map(|it| it.path.as_path());
        for path in BTreeSet::from_iter(changes.paths().chain(of_solution)) {
            if let Some(manifest) = manifest_with_test_settings(path)
                && let Some(edited) = work.read(path, PATCH_FILE_BYTES)?
                && let Some(text) = manifest.with_test_settings_of(&edited, &self.trusted(path)?)
            {
                work.write(path, text.as_bytes(), 0o644)?;
            }
        }
        Ok(())
    }
}
