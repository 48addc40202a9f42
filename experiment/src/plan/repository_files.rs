//! The files of the checkout and of a commit, as a set-up is read from them.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;
use git2::{ObjectType, Oid, Repository, Tree};
use thunderjar_agents::{
    Preset,
    set_up::{Entry, File, Files, SetUp, is_set_up},
};
use thunderjar_common::{
    git::{MODE_EXECUTABLE, MODE_LINK},
    limits::ASSET_BYTES,
    text_file::read_bytes,
};

use crate::checkout::Checkout;

/// What git ignores is personal or secret, and is left out. A team may well ignore its main instruction file.
pub struct WorkingTree<'a> {
    checkout: &'a Checkout,
    index: git2::Index,
}

impl<'a> WorkingTree<'a> {
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        Ok(Self { checkout, index: checkout.repo.index()? })
    }

    pub fn set_up(&self) -> SetUp {
        let root = &self.checkout.root;
        let mut walk = ignore::WalkBuilder::new(root);
        // A folder with a `.git` is another checkout, such as one of an agent's worktrees.
        let is_ours = |entry: &ignore::DirEntry| {
            entry.file_name() != ".git" && !entry.path().join(".git").exists()
        };
        let walked = walk.hidden(false).ignore(false).filter_entry(is_ours).build().flatten();
        let walked = walked.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        let walked =
            walked.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
        let tracked = self.index.iter().map(|entry| OsStr::from_bytes(&entry.path).into());
        let main = Preset::all().map(|preset| preset.instructions.file.into());
        let own = walked.chain(tracked).chain(main).filter(|path: &PathBuf| is_set_up(path));
        SetUp::read(self, std::collections::BTreeSet::from_iter(own))
    }
}

impl Files for WorkingTree<'_> {
    fn entry(&self, path: &Path) -> Option<Entry> {
        let full = self.checkout.root.join(path);
        let metadata = full.symlink_metadata().ok()?;
        let is_main = Preset::all().any(|preset| path == preset.instructions.file);
        let is_tracked = self.index.find_prefix(path).is_ok();
        if !is_main && !is_tracked && self.checkout.repo.is_path_ignored(path).unwrap_or(true) {
            return None;
        }
        Some(if metadata.is_symlink() {
            let target = full.read_link().ok()?;
            // A link may name its target in the checkout by the whole path.
            let up: PathBuf = path.iter().skip(1).map(|_| "..").collect();
            Entry::Link(
                target
                    .strip_prefix(&self.checkout.root)
                    .map_or(target.clone(), |rest| up.join(rest)),
            )
        } else if metadata.is_dir() {
            Entry::Folder(
                fs::read_dir(full).ok()?.flatten().map(|entry| entry.file_name()).collect(),
            )
        } else {
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            Entry::File(File {
                bytes: read_bytes(&full, ASSET_BYTES).ok().filter(|_| metadata.is_file())?,
                is_executable,
            })
        })
    }
}

pub struct Committed<'a> {
    pub repo: &'a Repository,
    pub tree: Tree<'a>,
}

impl Files for Committed<'_> {
    fn entry(&self, path: &Path) -> Option<Entry> {
        let entry = self.tree.get_path(path).ok()?;
        if let Ok(folder) = self.repo.find_tree(entry.id()) {
            return Some(Entry::Folder(
                folder.iter().map(|it| OsStr::from_bytes(it.name_bytes()).into()).collect(),
            ));
        }
        let (bytes, mode) =
            (self.repo.find_blob(entry.id()).ok()?.content().to_owned(), entry.filemode() as u32);
        Some(match mode {
            MODE_LINK => Entry::Link(OsStr::from_bytes(&bytes).into()),
            _ => Entry::File(File { bytes, is_executable: mode == MODE_EXECUTABLE }),
        })
    }
}

/// Finds the set-up's own files in commits. Commits share most of their folders, so each is read once.
#[derive(Default)]
pub struct SetUpPaths(HashMap<(Oid, PathBuf), Rc<[PathBuf]>>);

impl SetUpPaths {
    pub fn in_tree(
        &mut self,
        repo: &Repository,
        tree: Oid,
        folder: &Path,
    ) -> Result<Rc<[PathBuf]>> {
        if let Some(known) = self.0.get(&(tree, folder.to_owned())) {
            return Ok(known.clone());
        }
        let mut found = Vec::new();
        for entry in &repo.find_tree(tree)? {
            let path = folder.join(OsStr::from_bytes(entry.name_bytes()));
            match entry.kind() {
                Some(ObjectType::Tree) => {
                    found.extend(self.in_tree(repo, entry.id(), &path)?.iter().cloned())
                }
                _ => found.extend(is_set_up(&path).then_some(path)),
            }
        }
        Ok(self.0.entry((tree, folder.to_owned())).or_insert(found.into()).clone())
    }
}
