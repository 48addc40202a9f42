//! Reads the agent's work out of the slot.

use crate::workspace::{Difference, SavedChanges};
use anyhow::Result;
use std::path::Path;
use thunderjar_common::{paths::PathGlob, result::FlagKind, words::some_of};

use super::{Finished, lifecycle::Attempt};
use crate::{
    files::{Beneath, Node},
    workspace::{Area, Patch, Snapshot},
};

const CHANGES_FILE: &str = "changes";

fn outside_git(folder: &Path) -> bool {
    !folder.ends_with(".git")
}

impl Attempt<'_> {
    fn refresh(&mut self, baseline: &Snapshot) -> Result<()> {
        let tracking = baseline.tracking(&self.slot.contents(&self.cache.repo))?;
        let keeps_ignored = !self.spec.task.keep.is_empty();
        let enters =
            |folder: &Path| tracking.enters(folder) || keeps_ignored && outside_git(folder);
        Ok(self.slot.refresh_work(&enters)?)
    }

    pub(super) fn slot_as_it_is(&mut self, baseline: &Snapshot) -> Result<Node> {
        self.refresh(baseline).map(|()| self.slot.work().clone())
    }

    /// Where the worktree may differ from the baseline, in the files that count as work.
    fn differences<'a>(&'a self, baseline: &'a Snapshot) -> Result<Vec<Difference<'a>>> {
        let repo = &self.cache.repo;
        let tracking = baseline.tracking(&self.slot.contents(repo))?;
        let tree = repo.find_tree(tracking.tree)?;
        let mut found = tracking.differences(&tree, baseline.work(), self.slot.work());
        if !self.spec.task.keep.is_empty() {
            let kept = PathGlob::set(&self.spec.task.keep)?;
            baseline.work().differences(self.slot.work(), &outside_git, &mut |path, old, new| {
                if path.ancestors().any(|part| kept.is_match(part)) && !tracking.counts(&tree, path)
                {
                    found.push(Difference { path: path.to_owned(), old, new });
                }
            });
        }
        Ok(found)
    }

    /// Saves the worktree's changes in the slot's private file `name`.
    pub(super) fn save_changes(&mut self, baseline: &Snapshot, name: &str) -> Result<SavedChanges> {
        self.refresh(baseline)?;
        let work = Beneath::open(&self.slot.area(Area::Work))?;
        SavedChanges::save(&self.differences(baseline)?, &work, self.slot.private(name))
    }

    /// `untouched` is the worktree as the agent found it, where that is not the baseline.
    pub(super) fn capture(
        &mut self,
        baseline: &Snapshot,
        untouched: Option<&Node>,
        finished: &mut Finished,
    ) -> Result<(Patch, SavedChanges)> {
        self.refresh(baseline)?;
        let mut differences = self.differences(baseline)?;
        if let Some(untouched) = untouched {
            let stamp = |node: Option<&Node>| node.map(|node| node.stamp);
            differences.retain(|difference| {
                stamp(untouched.get(&difference.path)) != stamp(difference.new)
            });
        }
        let (contents, work) =
            (self.slot.contents(&self.cache.repo), Beneath::open(&self.slot.area(Area::Work))?);
        let mut patch = Patch::capture(
            &contents,
            baseline.baseline()?,
            &work,
            &mut differences,
            &self.shell.secrets,
        )?;
        let changes = SavedChanges::save(&differences, &work, self.slot.private(CHANGES_FILE))?;
        finished.patch = std::mem::take(&mut patch.text);
        let execution = &mut finished.execution;
        execution.diff = Some(patch.size);
        if patch.masked {
            execution.flag(FlagKind::SecretMasked, "a credential was masked in the patch");
        }
        if !patch.left_out.is_empty() {
            let files = some_of(patch.left_out.iter().map(|path| path.display()), 5);
            execution.flag(
                FlagKind::PatchIncomplete,
                format!("graded, but past the limits of a stored patch: {files}"),
            );
        }
        Ok((patch, changes))
    }
}
