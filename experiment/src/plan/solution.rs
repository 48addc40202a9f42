//! The change that solved a task.

use super::{ChangedFile, Version};
use crate::hunks::Hunk;
use git2::{Repository, Tree};
use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};
use thunderjar_common::git::mended_patch;

use anyhow::{Context, Result};
use git2::{Diff, DiffFormat, Oid};
use thunderjar_common::{
    git::{append_line, patch_options},
    ids::CommitId,
    paths::RepoPath,
    syntax::Code,
    toolchains::is_source,
};

use super::materialize::materialize;
use crate::checkout::Checkout;

pub struct Solution<'a> {
    pub diff: Diff<'a>,
    /// The files once it is made.
    pub tree: Tree<'a>,
    repo: &'a Repository,
    hidden: Vec<RepoPath>,
}

impl<'a> Solution<'a> {
    /// What it does to the `hidden` files is no part of it, since no worktree has them.
    pub fn between(
        checkout: &'a Checkout,
        base: &CommitId,
        solution: &CommitId,
        hidden: &[RepoPath],
    ) -> Result<Self> {
        let repo = &checkout.repo;
        let [base, solution] = [base, solution].map(|id| Oid::from_str(id.as_str()));
        let (base, solution) = (repo.find_commit(base?)?, repo.find_commit(solution?)?);
        // A solution that was reverted lies in the past, and only its own changes are the task's.
        let lies_ahead = repo.graph_descendant_of(solution.id(), base.id())?;
        let before = if lies_ahead { Some(base) } else { solution.parent(0).ok() };
        let tree_of = |commit: git2::Commit| {
            anyhow::Ok(repo.find_commit(materialize(checkout, commit.id(), hidden)?)?.tree()?)
        };
        let (before, after) = (before.map(tree_of).transpose()?, tree_of(solution)?);
        let diff =
            repo.diff_tree_to_tree(before.as_ref(), Some(&after), Some(&mut patch_options()?))?;
        Ok(Self { diff, tree: after, repo, hidden: hidden.to_vec() })
    }

    fn visible_path(&self, delta: &git2::DiffDelta) -> Option<PathBuf> {
        let is_visible =
            |path: &&Path| !self.hidden.iter().any(|hidden| path.starts_with(hidden.as_path()));
        delta.new_file().path().filter(is_visible).map(Path::to_owned)
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.diff.deltas().filter_map(|delta| self.visible_path(&delta))
    }

    /// Each line comes with the number of its hunk, which a file's header has not.
    fn each_line(&self, mut visit: impl FnMut(&Path, Option<usize>, git2::DiffLine)) -> Result<()> {
        let mut hunks = 0;
        let printed = self.diff.print(DiffFormat::Patch, |delta, hunk, line| {
            hunks += usize::from(line.origin() == 'H');
            if let Some(path) = self.visible_path(&delta) {
                visit(&path, hunk.map(|_| hunks), line);
            }
            true
        });
        printed.context("cannot read the solution's changes")
    }

    pub fn patch(&self) -> Result<Vec<u8>> {
        self.patch_without(None)
    }

    pub fn patch_without(&self, hunk: Option<&Hunk>) -> Result<Vec<u8>> {
        let is_in_file = |path: &Path| hunk.is_some_and(|it| path == Path::new(&it.path));
        let (mut text, mut header) = (Vec::new(), Vec::new());
        self.each_line(|path, number, line| match number {
            _ if !is_in_file(path) => append_line(&mut text, &line),
            // A header with no hunk after it would not apply.
            None => append_line(&mut header, &line),
            number if number == hunk.map(|it| it.number) => {}
            Some(_) => {
                text.append(&mut header);
                append_line(&mut text, &line);
            }
        })?;
        Ok(mended_patch(text))
    }

    pub fn changed_files(&self) -> Result<Vec<ChangedFile>> {
        let mut lines = HashMap::<PathBuf, [BTreeSet<usize>; 2]>::new();
        self.each_line(|path, _, line| {
            let [removed, added] = lines.entry(path.to_owned()).or_default();
            match line.origin() {
                '-' => removed.extend(line.old_lineno().map(|it| it as usize)),
                '+' => added.extend(line.new_lineno().map(|it| it as usize)),
                _ => {}
            }
        })?;
        let file = |delta: git2::DiffDelta| {
            let path = self.visible_path(&delta)?;
            let version = |file: git2::DiffFile, lines| {
                let blob = self.repo.find_blob(file.id()).ok().filter(|it| !it.is_binary());
                let bytes = blob.as_ref().map_or(&[][..], |it| it.content());
                Version {
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    code: Code::parse(&path, bytes),
                    lines,
                }
            };
            let [removed, added] = lines.remove(&path)?;
            let (before, after) =
                (version(delta.old_file(), removed), version(delta.new_file(), added));
            Some(ChangedFile { path, before, after })
        };
        Ok(self.diff.deltas().filter_map(file).collect())
    }

    /// Those that change more than comments, tests, documents and data.
    pub fn hunks_of_code(&self) -> Result<Vec<Hunk>> {
        let sources = self.changed_files()?.into_iter().filter(|file| is_source(&file.path));
        let code: HashMap<_, _> = sources
            .map(|it| (it.path, [it.before, it.after].map(|it| it.lines_of_code())))
            .collect();
        let (mut hunks, mut next_line) = (Vec::<Hunk>::new(), 1);
        self.each_line(|path, number, line| {
            let [old, new] =
                [line.old_lineno(), line.new_lineno()].map(|it| it.map(|it| it as usize));
            let is_code = code.get(path).is_some_and(|[removed, added]| match line.origin() {
                '-' => old.is_some_and(|it| removed.contains(&it)),
                '+' => new.is_some_and(|it| added.contains(&it)),
                _ => false,
            });
            if let Some(number) =
                number.filter(|it| is_code && hunks.last().is_none_or(|last| last.number != *it))
            {
                hunks.push(Hunk {
                    path: path.to_string_lossy().into_owned(),
                    line: new.unwrap_or(next_line),
                    number,
                });
            }
            next_line = if number.is_none() { 1 } else { new.map_or(next_line, |it| it + 1) };
        })?;
        Ok(hunks)
    }
}
