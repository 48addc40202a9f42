//! What git would see as changed in a worktree, worked out without the worktree's own `.git`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use git2::{Index, IndexEntry, IndexTime, Oid, Repository, Tree};
use thunderjar_common::git::{MODE_EXECUTABLE, MODE_FILE, MODE_LINK, path_of};

use super::ignore_rules::IgnoreRules;
use crate::files::{Beneath, Content, Kind, Node, with_lf};

/// Which paths count: those in a git tree, and those that its state's rules do not ignore.
pub struct Tracking {
    pub tree: Oid,
    rules: IgnoreRules,
    /// Every folder that the tree has. Most paths are settled by this alone.
    tracked_folders: HashSet<PathBuf>,
}

/// A path whose file may differ between two states.
pub struct Difference<'a> {
    pub path: PathBuf,
    pub old: Option<&'a Node>,
    pub new: Option<&'a Node>,
}

impl Tracking {
    /// `work` is the state whose ignore rules apply, and `read` gives its files' bytes.
    pub fn new(
        repo: &Repository,
        tree: Oid,
        work: &Node,
        read: &dyn Fn(&Path, &Node) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let mut tracked_folders = HashSet::new();
        let mut pending = vec![(PathBuf::new(), repo.find_tree(tree)?)];
        while let Some((folder, tree)) = pending.pop() {
            for entry in tree.iter().filter(|entry| entry.kind() == Some(git2::ObjectType::Tree)) {
                pending
                    .push((folder.join(path_of(entry.name_bytes())), repo.find_tree(entry.id())?));
            }
            tracked_folders.insert(folder);
        }
        Ok(Self { tree, rules: IgnoreRules::of(work, read)?, tracked_folders })
    }

    /// Whether anything in this folder could count.
    pub fn enters(&self, folder: &Path) -> bool {
        self.tracked_folders.contains(folder)
            || !(folder.ends_with(".git") || self.rules.ignores(folder, true))
    }

    pub fn counts(&self, tree: &Tree, file: &Path) -> bool {
        !(file.ends_with(".git") || self.rules.ignores(file, false))
            || blob_in(tree, file).is_some()
    }

    pub fn differences<'a>(
        &self,
        tree: &Tree,
        old: &'a Node,
        new: &'a Node,
    ) -> Vec<Difference<'a>> {
        let mut found = Vec::new();
        old.differences(new, &|folder| self.enters(folder), &mut |path, old, new| {
            if self.counts(tree, path) {
                found.push(Difference { path: path.to_owned(), old, new });
            }
        });
        found
    }

    /// Writes the tree that `git add --all` would, for a worktree that went from `old` to `new`.
    pub fn write_tree(
        &self,
        repo: &Repository,
        work: &Beneath,
        old: &Node,
        new: &Node,
    ) -> Result<Oid> {
        let tree = repo.find_tree(self.tree)?;
        let differences = self.differences(&tree, old, new);
        if differences.is_empty() {
            return Ok(self.tree);
        }
        let mut index = Index::new()?;
        index.read_tree(&tree)?;
        for difference in &differences {
            index.remove_path(&difference.path)?;
        }
        for (difference, node) in differences.iter().filter_map(|d| Some((d, d.new?))) {
            let bytes = difference
                .git_bytes(work, u64::MAX)?
                .context("a file vanished from the worktree")?;
            index.add(&index_entry(&difference.path, git_mode(node), repo.blob(&bytes)?))?;
        }
        Ok(index.write_tree_to(repo)?)
    }
}

impl Difference<'_> {
    /// Whether it is a file that `.gitattributes` gives those line ends on disk.
    pub fn has_crlf(&self) -> bool {
        let [old, new] = [self.old, self.new].map(|node| node.map(|node| &node.kind));
        matches!(
            (old, new),
            (Some(Kind::File(Content::Git { crlf: true, .. })), Some(Kind::File(_)))
        )
    }

    /// The new file as git stores it, or `None` if it has more than `limit` bytes.
    pub fn git_bytes(&self, work: &Beneath, limit: u64) -> Result<Option<Vec<u8>>> {
        if let Some(Kind::Link(target)) = self.new.map(|node| &node.kind) {
            return Ok(Some(target.as_encoded_bytes().to_vec()));
        }
        let bytes = work.read(&self.path, limit)?;
        if !self.has_crlf() {
            return Ok(bytes);
        }
        Ok(bytes.as_deref().map(with_lf))
    }
}

/// The mode and id of the file or link at `path`.
pub fn blob_in(tree: &Tree, path: &Path) -> Option<(u32, Oid)> {
    let entry =
        tree.get_path(path).ok().filter(|entry| entry.kind() == Some(git2::ObjectType::Blob))?;
    Some((entry.filemode() as u32, entry.id()))
}

pub fn git_mode(node: &Node) -> u32 {
    match node.kind {
        Kind::Link(_) => MODE_LINK,
        _ if node.is_executable() => MODE_EXECUTABLE,
        _ => MODE_FILE,
    }
}

pub fn index_entry(path: &Path, mode: u32, id: Oid) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    let path = path.as_os_str().as_encoded_bytes().to_vec();
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path,
    }
}
