//! The ignored files that a run has made or changed. They are no part of its patch.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};
use thunderjar_common::toolchains::is_runner_setting;

use anyhow::Result;
use git2::Repository;
use thunderjar_common::{paths::RepoPath, words::some_of};

use super::{Area, SavedChanges, Slot, Snapshot};
use crate::files::{Beneath, Node, remove_path};

const FOLDER: &str = "leftovers";

/// Dropping it removes them.
pub struct Leftovers {
    /// Each file is in it under its number.
    folder: PathBuf,
    paths: Vec<PathBuf>,
}

/// What tools make again by themselves cannot change a grade. A virtualenv may bear the same mark.
fn is_cache(work: &Node, folder: &Path) -> bool {
    let has = |name| work.get(folder.join(name)).is_some();
    folder.ends_with("__pycache__") || has("CACHEDIR.TAG") && !has("pyvenv.cfg")
}

impl Leftovers {
    /// Moves them out of the worktree, which costs no more than the removal that it spares.
    pub fn set_aside(
        slot: &mut Slot,
        repo: &Repository,
        baseline: &Snapshot,
        patch: &SavedChanges,
        caches: &[RepoPath],
    ) -> Result<Self> {
        slot.refresh_work(&|folder| !folder.ends_with(".git"))?;
        let tracking = baseline.tracking(&slot.contents(repo))?;
        let (tree, patched) =
            (repo.find_tree(tracking.tree)?, HashSet::<_>::from_iter(patch.paths()));
        let enters = |folder: &Path| {
            !(folder.ends_with(".git")
                || caches.iter().any(|cache| cache.as_path() == folder)
                || is_cache(slot.work(), folder))
        };
        let mut paths = Vec::new();
        baseline.work().differences(slot.work(), &enters, &mut |path, _, new| {
            let is_left = new.is_some() && !patched.contains(path) && !tracking.counts(&tree, path);
            paths.extend((is_left && !is_runner_setting(path)).then(|| path.to_owned()));
        });
        let leftovers = Self { folder: slot.private(FOLDER), paths };
        if !leftovers.is_empty() {
            remove_path(&leftovers.folder)?;
            fs::create_dir(&leftovers.folder)?;
            let work = Beneath::open(&slot.area(Area::Work))?;
            leftovers.files().try_for_each(|(path, aside)| work.move_out(path, &aside))?;
        }
        Ok(leftovers)
    }

    fn files(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        let paths = self.paths.iter().map(PathBuf::as_path);
        paths.zip((0u64..).map(|number| self.folder.join(number.to_string())))
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn names(&self) -> String {
        some_of(self.paths.iter().map(|path| path.display()), 5)
    }

    /// It can be done once.
    pub fn bring_back(&self, work: &Beneath) -> Result<()> {
        let mut kept = self.files().filter(|(_, aside)| aside.symlink_metadata().is_ok());
        Ok(kept.try_for_each(|(path, aside)| work.move_in(&aside, path))?)
    }

    /// Frees their space, and keeps their names.
    pub fn remove(&self) {
        if !self.is_empty() {
            remove_path(&self.folder).ok();
        }
    }
}

impl Drop for Leftovers {
    fn drop(&mut self) {
        self.remove();
    }
}
