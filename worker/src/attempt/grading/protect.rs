//! Puts a task's protected files back among the agent's own, before any command sees them.

use std::path::Path;

use anyhow::Result;
use thunderjar_common::{paths::PathGlob, result::FlagKind, words::some_of};

use super::Grading;
use crate::{
    files::{Beneath, Kind},
    workspace::Area,
};

impl Grading<'_, '_> {
    /// `protect` reaches ignored files too, but ignored ones that are new are only caches.
    pub(super) fn guard(&mut self) -> Result<()> {
        let (slot, repo) = (&mut *self.attempt.slot, &self.attempt.cache.repo);
        if self.attempt.spec.task.protect.is_empty() {
            return Ok(());
        }
        let globs = PathGlob::set(&self.attempt.spec.task.protect)?;
        let outside_git = |folder: &Path| !folder.ends_with(".git");
        slot.refresh_work(&outside_git)?;
        let contents = slot.contents(repo);
        let tracking = self.baseline.tracking(&contents)?;
        let (tree, mut suspects) = (repo.find_tree(tracking.tree)?, Vec::new());
        self.baseline.work().differences(slot.work(), &outside_git, &mut |path, old, new| {
            if globs.is_match(path) && (old.is_some() || tracking.counts(&tree, path)) {
                suspects.push((path.to_owned(), old, new));
            }
        });
        let (work, mut edited) = (Beneath::open(&slot.area(Area::Work))?, Vec::new());
        for (path, old, new) in suspects {
            match old.map(|old| (old, &old.kind)) {
                Some((_, Kind::Link(target))) => work.link(&path, target)?,
                Some((old, _)) => {
                    let bytes = contents.read(old)?;
                    if new.is_some_and(|new| new.is_executable() == old.is_executable())
                        && work.read(&path, bytes.len() as u64)?.as_ref() == Some(&bytes)
                    {
                        continue;
                    }
                    work.write(&path, &bytes, old.mode)?;
                }
                None => work.remove(&path)?,
            }
            edited.push(path);
        }
        if !edited.is_empty() {
            let names = some_of(edited.iter().map(|path| path.display()), 5);
            self.execution
                .flag(FlagKind::ProtectedFileEdited, format!("put back before grading: {names}"));
        }
        Ok(())
    }
}
