//! The change that solved a task.

use git2::Tree;
use std::path::{Path, PathBuf};
use thunderjar_common::git::mended_patch;

use anyhow::{Context, Result};
use git2::{Diff, DiffFormat, Oid};
use thunderjar_common::{
    git::{append_line, patch_options},
    ids::CommitId,
    paths::RepoPath,
    toolchains::is_test_or_setting,
};

use super::materialize::materialize;
use crate::checkout::Checkout;

pub struct Solution<'a> {
    pub diff: Diff<'a>,
    /// The files once it is made.
    pub tree: Tree<'a>,
    hidden: &'a [RepoPath],
}

/// A line that a solution adds.
pub struct AddedLine {
    pub is_test: bool,
    pub text: String,
}

impl<'a> Solution<'a> {
    /// What it does to the `hidden` files is no part of it, since no worktree has them.
    pub fn between(
        checkout: &'a Checkout,
        base: &CommitId,
        solution: &CommitId,
        hidden: &'a [RepoPath],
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
        Ok(Self { diff, tree: after, hidden })
    }

    fn visible_path(&self, delta: &git2::DiffDelta) -> Option<PathBuf> {
        let is_visible =
            |path: &&Path| !self.hidden.iter().any(|hidden| path.starts_with(hidden.as_path()));
        delta.new_file().path().filter(is_visible).map(Path::to_owned)
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.diff.deltas().filter_map(|delta| self.visible_path(&delta))
    }

    fn each_line(&self, mut visit: impl FnMut(&Path, git2::DiffLine)) -> Result<()> {
        let printed = self.diff.print(DiffFormat::Patch, |delta, _, line| {
            if let Some(path) = self.visible_path(&delta) {
                visit(&path, line);
            }
            true
        });
        printed.context("cannot read the solution's changes")
    }

    pub fn patch(&self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        self.each_line(|_, line| append_line(&mut text, &line))?;
        Ok(mended_patch(text))
    }

    pub fn added_lines(&self) -> Result<Vec<AddedLine>> {
        let mut lines = Vec::new();
        self.each_line(|path, line| {
            if line.origin() == '+' {
                let text = String::from_utf8_lossy(line.content()).trim().to_owned();
                lines.push(AddedLine { is_test: is_test_or_setting(path), text });
            }
        })?;
        Ok(lines)
    }
}
