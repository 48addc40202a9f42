//! The files of the checkout and of a commit, as a set-up is read from them.

use std::{
    cell::RefCell,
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

/// The folders of instructions that a CLI's own folder may have.
const KINDS: [&str; 4] = ["skills", "rules", "agents", "commands"];

/// What git ignores may be personal or secret, and is left out. But a team may well ignore its instructions.
fn counts_if_ignored(path: &Path) -> bool {
    let is_main = |name| Preset::all().any(|preset| name == preset.instructions.file);
    let is_litter = |name: &&OsStr| {
        name.as_bytes().starts_with(b".") || *name == "node_modules" || *name == "__pycache__"
    };
    is_set_up(path)
        && match Vec::from_iter(path)[..] {
            [name] => is_main(name) || is_set_up(&path.join("skills")),
            [folder, name, ref rest @ ..] => {
                folder.as_bytes().starts_with(b".")
                    && (is_main(name) || KINDS.iter().any(|kind| name == *kind))
                    && !rest.iter().any(is_litter)
            }
            [] => false,
        }
}

pub struct WorkingTree<'a> {
    checkout: &'a Checkout,
    index: git2::Index,
}

impl<'a> WorkingTree<'a> {
    pub fn of(checkout: &'a Checkout) -> Result<Self> {
        Ok(Self { checkout, index: checkout.repo.index()? })
    }

    /// Its main instruction files, and what they import.
    pub fn instructions(&self) -> SetUp {
        SetUp::read(self, main_files())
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
        let inside = |folder: PathBuf| {
            let entries = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten();
            entries.map(move |entry| folder.join(entry.file_name()))
        };
        let in_folders = inside(PathBuf::new()).filter(|it| is_set_up(it)).flat_map(inside);
        let ignored = main_files().chain(in_folders.filter(|it| counts_if_ignored(it)));
        let own = walked.chain(tracked).chain(ignored).filter(|path: &PathBuf| is_set_up(path));
        SetUp::read(self, std::collections::BTreeSet::from_iter(own))
    }
}

fn main_files() -> impl Iterator<Item = PathBuf> {
    Preset::all().map(|preset| preset.instructions.file.into())
}

impl Files for WorkingTree<'_> {
    fn entry(&self, path: &Path) -> Option<Entry> {
        let full = self.checkout.root.join(path);
        let metadata = full.symlink_metadata().ok()?;
        let is_tracked =
            self.index.get_path(path, 0).is_some() || self.index.find_prefix(path.join("")).is_ok();
        if !is_tracked
            && !counts_if_ignored(path)
            && self.checkout.repo.is_path_ignored(path).unwrap_or(true)
        {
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
    /// libgit2 would read a large one again for each path below it.
    folders: RefCell<HashMap<Oid, Tree<'a>>>,
}

impl<'a> Committed<'a> {
    pub fn new(repo: &'a Repository, tree: Tree<'a>) -> Self {
        Self { repo, tree, folders: RefCell::default() }
    }

    fn folder(&self, id: Oid) -> Option<Tree<'a>> {
        let known = self.folders.borrow().get(&id).cloned();
        known.or_else(|| {
            self.repo
                .find_tree(id)
                .ok()
                .inspect(|it| drop(self.folders.borrow_mut().insert(id, it.clone())))
        })
    }
}

impl Files for Committed<'_> {
    fn entry(&self, path: &Path) -> Option<Entry> {
        let (mut folder, mut reached) = (self.tree.clone(), PathBuf::new());
        for name in path {
            reached.push(name);
            let entry = folder.get_name_bytes(name.as_bytes())?.to_owned();
            folder = match entry.kind()? {
                ObjectType::Tree => self.folder(entry.id())?,
                ObjectType::Commit => {
                    let repo = &Repository::open(self.repo.workdir()?.join(&reached)).ok()?;
                    let tree = repo.find_commit(entry.id()).ok()?.tree().ok()?;
                    return Committed::new(repo, tree).entry(path.strip_prefix(reached).ok()?);
                }
                _ if reached != path => return None,
                _ => {
                    let bytes = self.repo.find_blob(entry.id()).ok()?.content().to_owned();
                    return Some(match entry.filemode() as u32 {
                        MODE_LINK => Entry::Link(OsStr::from_bytes(&bytes).into()),
                        mode => Entry::File(File { bytes, is_executable: mode == MODE_EXECUTABLE }),
                    });
                }
            };
        }
        Some(Entry::Folder(
            folder.iter().map(|it| OsStr::from_bytes(it.name_bytes()).into()).collect(),
        ))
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
