//! A copy of one commit after another, in which a command is tried in a sandbox.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::Result;
use git2::Oid;
use tempfile::TempDir;
use thunderjar_agents::set_up::{Entry, File, Files};
use thunderjar_worker::{Sandbox, try_in_folder};

use super::{prompt_effect::Changes, repository_files::Committed};
use crate::{checkout::Checkout, local::Machine};

/// The inode and the change time.
type Stamp = (u64, i64, i64);

pub struct ScratchCopy {
    sandbox: Sandbox,
    folder: TempDir,
    /// What it holds, but at the `touched` paths.
    tree: Option<Oid>,
    touched: BTreeSet<PathBuf>,
}

impl ScratchCopy {
    pub fn new(checkout: &Checkout) -> Result<Self> {
        let (sandbox, folder) = (Machine::default().probe(checkout)?, tempfile::tempdir()?);
        Ok(Self { sandbox, folder, tree: None, touched: BTreeSet::new() })
    }

    /// Runs `command` on `base` with the changes `before`. Returns what each path holds that either has
    /// touched, or `None` if it fails.
    pub fn try_command(
        &mut self,
        command: &str,
        base: &Committed,
        before: &Changes,
    ) -> Result<Option<Changes>> {
        self.move_to(base)?;
        self.touched.extend(before.keys().cloned());
        for (path, bytes) in before {
            self.put(
                path,
                bytes.clone().map(|bytes| Entry::File(File { bytes, is_executable: true })),
            )?;
        }
        let earlier = self.listing();
        // A variable that only a run has must not pass for an empty one.
        let worked =
            try_in_folder(&self.sandbox, self.folder.path(), &format!("set -u\n{command}"));
        let later = self.listing();
        self.touched.extend(earlier.symmetric_difference(&later).map(|(path, _)| path.clone()));
        let state = |path: &PathBuf| {
            let full = self.folder.path().join(path);
            let bytes = match full.symlink_metadata() {
                Ok(found) if found.is_dir() => return None,
                Ok(found) if found.is_file() => fs::read(full).ok(),
                _ => full.read_link().ok().map(|it| it.into_os_string().into_encoded_bytes()),
            };
            Some((path.clone(), bytes))
        };
        Ok(worked?.then(|| self.touched.iter().filter_map(state).collect()))
    }

    fn move_to(&mut self, base: &Committed) -> Result<()> {
        let held = self.tree.map(|tree| base.repo.find_tree(tree)).transpose()?;
        let diff = base.repo.diff_tree_to_tree(held.as_ref(), Some(&base.tree), None)?;
        self.touched.extend(diff.deltas().filter_map(|it| Some(it.new_file().path()?.to_owned())));
        for path in &self.touched {
            self.put(path, base.entry(path))?;
        }
        (self.tree, self.touched) = (Some(base.tree.id()), BTreeSet::new());
        Ok(())
    }

    /// Each path, with what shows that a file there was written.
    fn listing(&self) -> HashSet<(PathBuf, Option<Stamp>)> {
        let all = ignore::WalkBuilder::new(&self.folder).standard_filters(false).build();
        let stamped = all.flatten().filter_map(|entry| {
            let file = Some(entry.metadata().ok()?).filter(|it| !it.is_dir());
            let path = entry.path().strip_prefix(&self.folder).ok()?.to_owned();
            Some((path, file.map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))))
        });
        stamped.collect()
    }

    /// It follows no link, since a commit's may lead anywhere.
    fn put(&self, path: &Path, entry: Option<Entry>) -> Result<()> {
        let parts = Vec::from_iter(path.ancestors().map(|part| self.folder.path().join(part)));
        let (full, folders) = (&parts[0], &parts[1..parts.len() - 1]);
        let is_file = |part: &&PathBuf| part.symlink_metadata().is_ok_and(|it| !it.is_dir());
        match (parts.iter().rev().skip(1).find(is_file), &entry) {
            (Some(above), None) if above != full => return Ok(()),
            (Some(in_the_way), _) => fs::remove_file(in_the_way)?,
            (None, Some(Entry::Folder(_))) => {}
            (None, _) if full.exists() => fs::remove_dir_all(full)?,
            (None, _) => {}
        }
        let Some(entry) = entry else {
            folders.iter().try_for_each(fs::remove_dir).ok();
            return Ok(());
        };
        fs::create_dir_all(&parts[1])?;
        match entry {
            Entry::Folder(_) => fs::create_dir_all(full)?,
            Entry::Link(target) => symlink(target, full)?,
            Entry::File(File { bytes, is_executable }) => {
                fs::write(full, bytes)?;
                fs::set_permissions(
                    full,
                    fs::Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }),
                )?;
            }
        }
        Ok(())
    }
}
