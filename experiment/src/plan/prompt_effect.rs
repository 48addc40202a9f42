//! Works out what a prompt does to a commit's files, without running anything.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::{Path, PathBuf},
};

use git2::{ObjectType, Repository, Tree, TreeWalkMode, TreeWalkResult};
use thunderjar_common::{
    paths::{PathGlob, RepoPath},
    plan::{Asset, Install},
    shell::{Command, Link, Redirect, RedirectKind, Script, Word},
};

use super::Assets;

/// A worktree once a prompt is installed.
pub struct Effect<'a> {
    repo: &'a Repository,
    base: Tree<'a>,
    /// Where it differs from the commit. `None` stands for a file that is gone.
    pub changes: BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// What is laid over the worktree while `apply` runs.
    overlay: BTreeMap<PathBuf, Vec<u8>>,
    made_folders: BTreeSet<PathBuf>,
}

fn path_of(word: &str) -> Option<PathBuf> {
    match word {
        "." | "./" => Some(PathBuf::new()),
        _ => Some(word.parse::<RepoPath>().ok()?.as_path().to_owned()),
    }
}

impl<'a> Effect<'a> {
    /// `None` where `apply` is more than a chain of `cp`, `cat`, `echo`, `mkdir` and `rm`.
    pub fn of(
        install: &Install,
        repo: &'a Repository,
        base: Tree<'a>,
        assets: &Assets,
    ) -> Option<Self> {
        let content = |asset: &Asset| {
            let mut bytes = Vec::new();
            assets.copy_of(&asset.blob).ok()?.read_to_end(&mut bytes).ok()?;
            Some((asset.path.as_path().to_owned(), bytes))
        };
        let overlay = install.assets.iter().map(content).collect::<Option<_>>()?;
        let mut effect =
            Self { repo, base, changes: BTreeMap::new(), overlay, made_folders: BTreeSet::new() };
        if !install.remove.is_empty() {
            let removed = PathGlob::set(&install.remove).ok()?;
            let doomed = effect.files().into_iter().filter(|path| removed.is_match(path));
            doomed.for_each(|path| effect.set(path, None));
        }
        for file in &install.files {
            let (path, bytes) = content(file)?;
            effect.set(path, Some(bytes));
        }
        let apply = Script::read(install.apply.as_deref().unwrap_or_default());
        // Only a shell knows what comes of anything else, and `echo` differs on backslashes.
        let is_plain = |word: &Word| word.is_literal && !word.text.contains(['\\', '{']);
        if apply.is_compound || apply.is_uncertain || !apply.words().all(is_plain) {
            return None;
        }
        apply.commands.iter().try_for_each(|command| effect.follow(command))?;
        effect.overlay.clear();
        Some(effect)
    }

    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        match (self.changes.get(path), self.overlay.get(path)) {
            (Some(changed), _) => changed.clone(),
            (None, Some(laid)) => Some(laid.clone()),
            (None, None) => self.committed(path),
        }
    }

    pub fn files(&self) -> BTreeSet<PathBuf> {
        let mut files: BTreeSet<_> =
            self.overlay.keys().chain(self.changes.keys()).cloned().collect();
        let walked = self.base.walk(TreeWalkMode::PreOrder, |folder, entry| {
            if entry.kind() == Some(ObjectType::Blob) {
                files.insert(Path::new(folder).join(&*String::from_utf8_lossy(entry.name_bytes())));
            }
            TreeWalkResult::Ok
        });
        // A tree that cannot be read is the worker's to report.
        walked.ok();
        files.retain(|path| self.changes.get(path) != Some(&None));
        files
    }

    fn committed(&self, path: &Path) -> Option<Vec<u8>> {
        let entry = self.base.get_path(path).ok()?;
        Some(self.repo.find_blob(entry.id()).ok()?.content().to_owned())
    }

    fn set(&mut self, path: PathBuf, content: Option<Vec<u8>>) {
        if self.committed(&path) == content {
            self.changes.remove(&path);
        } else {
            self.changes.insert(path, content);
        }
    }

    fn below(&self, path: &Path) -> Vec<PathBuf> {
        match self.read(path) {
            Some(_) => vec![path.to_owned()],
            None => self.files().into_iter().filter(|file| file.starts_with(path)).collect(),
        }
    }

    fn is_folder(&self, path: &Path) -> bool {
        let mut made = self.made_folders.iter().chain(self.changes.keys());
        path.as_os_str().is_empty()
            || self.base.get_path(path).is_ok_and(|entry| entry.kind() == Some(ObjectType::Tree))
            || self.made_folders.contains(path)
            || made.any(|other| other != path && other.starts_with(path))
    }

    fn follow(&mut self, command: &Command) -> Option<()> {
        let is_plain_flag = |word: &&str| ["-r", "-R", "-f", "-rf", "-p", "-a"].contains(word);
        let words = command.words.iter().map(|word| word.text.as_str());
        let words: Vec<_> = words.filter(|word| !is_plain_flag(word)).collect();
        if !matches!(command.link, Link::Next | Link::And)
            || words.iter().any(|word| word.starts_with('-'))
        {
            return None;
        }
        match &command.redirects[..] {
            [] => {}
            [redirect] => return self.write(&words, redirect),
            _ => return None,
        }
        match words[..] {
            [] | ["true" | ":"] => {}
            ["mkdir", ref folders @ ..] => {
                self.made_folders.extend(folders.iter().filter_map(|folder| path_of(folder)));
            }
            ["rm", ref paths @ ..] => {
                for path in paths {
                    self.below(&path_of(path)?).into_iter().for_each(|file| self.set(file, None));
                }
            }
            ["cp", ref sources @ .., target] => {
                sources.iter().try_for_each(|source| self.copy(source, target))?;
            }
            _ => return None,
        }
        Some(())
    }

    fn write(&mut self, words: &[&str], redirect: &Redirect) -> Option<()> {
        let target = path_of(&redirect.target.text)?;
        let mut content = match redirect.kind {
            RedirectKind::Output => Vec::new(),
            RedirectKind::AppendedOutput => self.read(&target).unwrap_or_default(),
            _ => return None,
        };
        match words {
            ["echo", operands @ ..] => content.extend(format!("{}\n", operands.join(" ")).bytes()),
            ["cat", sources @ ..] => {
                for source in sources {
                    content.extend(self.read(&path_of(source)?)?);
                }
            }
            _ => return None,
        }
        self.set(target, Some(content));
        Some(())
    }

    fn copy(&mut self, source: &str, target: &str) -> Option<()> {
        let (from, mut to) = (path_of(source.trim_end_matches("/."))?, path_of(target)?);
        if self.is_folder(&to) && !source.ends_with("/.") {
            to.push(from.file_name()?);
        }
        // A source that is not here may be one that `setup` makes.
        for file in Some(self.below(&from)).filter(|files| !files.is_empty())? {
            let copy = to.iter().chain(file.strip_prefix(&from).ok()?).collect();
            self.set(copy, self.read(&file));
        }
        Some(())
    }
}
