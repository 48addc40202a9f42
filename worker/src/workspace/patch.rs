//! The patch: baseline to final files, whatever the agent did to git.

use crate::files::Contents;
use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};
use thunderjar_common::git::mended_patch;

use anyhow::Result;
use git2::{Blob, Delta, Diff, DiffFindOptions, DiffFormat, Index, ObjectType, Oid, Repository};
use thunderjar_common::{
    git::{append_line, patch_options, path_of},
    limits::{PATCH_BYTES, PATCH_FILE_BYTES, PATCH_FILE_LINES, PATCH_LINES},
    result::DiffSize,
};

use super::{
    Difference,
    changes::{blob_in, git_mode, index_entry},
};
use crate::{files::Beneath, secrets::Secrets};

/// A file that the agent made or changed.
#[derive(Default)]
pub struct Change {
    /// Also true of a file that was moved here.
    pub created: bool,
    /// Ascending, from 1. `None` stands for every line.
    pub added_lines: Option<Vec<u32>>,
}

#[derive(Default)]
pub struct Patch {
    /// In the form of `git diff --binary`, with secrets masked.
    pub text: Vec<u8>,
    pub size: DiffSize,
    pub changes: BTreeMap<PathBuf, Change>,
    /// Files that are too large for `text`, or that git cannot name.
    pub left_out: Vec<PathBuf>,
    pub masked: bool,
}

impl Patch {
    /// Writes to `repo` go to memory from here on, so the agent's files never enter the clone.
    /// Of `differences`, only the real ones stay.
    pub fn capture(
        contents: &Contents,
        baseline: Oid,
        work: &Beneath,
        differences: &mut Vec<Difference>,
        secrets: &Secrets,
    ) -> Result<Self> {
        let (mut patch, repo) = (Self::default(), contents.repo);
        if differences.is_empty() {
            return Ok(patch);
        }
        repo.odb()?.add_new_mempack_backend(1000)?;
        let tree = repo.find_tree(baseline)?;
        // If not everything fits, edits come before new files, and shallow ones before deep ones.
        differences
            .sort_by_key(|difference| (difference.old.is_none(), difference.path.iter().count()));
        let (mut before, mut after) = (Index::new()?, Index::new()?);
        let (mut room, mut room_for_lines) = (PATCH_BYTES, PATCH_LINES);
        let mut unchanged = HashSet::new();
        for difference in differences.iter() {
            let (path, mut old) = (&difference.path, blob_in(&tree, &difference.path));
            // An ignored file that the task keeps is in the baseline, but not in its tree.
            if let (None, Some(node)) = (old, difference.old) {
                old = Some((git_mode(node), repo.blob(&contents.read(node)?)?));
            }
            let mut new = None;
            if let Some(node) = difference.new {
                let Some(bytes) = difference.git_bytes(work, room.min(PATCH_FILE_BYTES))? else {
                    patch.leave_out(difference, old.is_none());
                    continue;
                };
                if old.is_some()
                    && old == Some((git_mode(node), Oid::hash_object(ObjectType::Blob, &bytes)?))
                {
                    unchanged.insert(path.clone());
                    continue;
                }
                new = Some((git_mode(node), bytes));
            }
            let old_blob = old.map(|(_, id)| repo.find_blob(id)).transpose()?;
            let old_bytes = old_blob.as_ref().map_or(&[][..], Blob::content);
            let lines = [old_bytes, new.as_ref().map_or(&[], |(_, bytes)| bytes)].map(lines_in);
            let left = room_for_lines.checked_sub(lines.iter().sum());
            let Some(left) = left.filter(|_| lines.iter().all(|&it| it <= PATCH_FILE_LINES)) else {
                patch.leave_out(difference, old.is_none());
                continue;
            };
            room_for_lines = left;
            if let Some((mode, bytes)) = new {
                room = room.saturating_sub(bytes.len() as u64);
                if after.add(&index_entry(path, mode, patch.blob(repo, &bytes, secrets)?)).is_err()
                {
                    patch.leave_out(difference, old.is_none());
                    continue;
                }
            }
            if let Some((mode, mut id)) = old {
                if !secrets.is_empty() {
                    id = patch.blob(repo, old_bytes, secrets)?;
                }
                before.add(&index_entry(path, mode, id))?;
            }
        }
        differences.retain(|difference| !unchanged.contains(&difference.path));
        let mut diff = repo.diff_index_to_index(&before, &after, Some(&mut patch_options()?))?;
        diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(1000)))?;
        patch.render(&diff)?;
        patch.text = mended_patch(patch.text);
        // File names can hold a secret too.
        if let Some(text) = secrets.mask(&patch.text) {
            (patch.text, patch.masked) = (text, true);
        }
        Ok(patch)
    }

    /// Masks before git can compress or encode the bytes.
    fn blob(&mut self, repo: &Repository, bytes: &[u8], secrets: &Secrets) -> Result<Oid> {
        let masked = secrets.mask(bytes);
        self.masked |= masked.is_some();
        Ok(repo.blob(masked.as_deref().unwrap_or(bytes))?)
    }

    fn leave_out(&mut self, difference: &Difference, created: bool) {
        if difference.new.is_some() {
            self.changes.insert(difference.path.clone(), Change { created, added_lines: None });
        }
        self.left_out.push(difference.path.clone());
        self.size.files_changed += 1;
    }

    fn render(&mut self, diff: &Diff) -> Result<()> {
        let new_path = |delta: &git2::DiffDelta| {
            path_of(delta.new_file().path_bytes().unwrap_or_default()).to_owned()
        };
        for delta in diff.deltas() {
            self.size.files_changed += 1;
            if delta.status() != Delta::Deleted {
                let created = matches!(delta.status(), Delta::Added | Delta::Renamed);
                self.changes
                    .insert(new_path(&delta), Change { created, added_lines: Some(Vec::new()) });
            }
        }
        Ok(diff.print(DiffFormat::Patch, |delta, _, line| {
            append_line(&mut self.text, &line);
            self.size.deletions += u64::from(line.origin() == '-');
            if line.origin() == '+' {
                self.size.insertions += 1;
                let added = self
                    .changes
                    .get_mut(&new_path(&delta))
                    .and_then(|change| change.added_lines.as_mut());
                added.into_iter().for_each(|added| added.extend(line.new_lineno()));
            }
            true
        })?)
    }
}

fn lines_in(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
