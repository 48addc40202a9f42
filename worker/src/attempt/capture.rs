//! Reads the agent's work out of the slot.

use anyhow::Result;
use thunderjar_common::{result::FlagKind, words::some_of};

use super::{Finished, lifecycle::Attempt};
use crate::{
    files::{Beneath, Node},
    workspace::{Area, Patch, Snapshot},
};

impl Attempt<'_> {
    pub(super) fn slot_as_it_is(&mut self, baseline: &Snapshot) -> Result<Node> {
        let tracking = baseline.tracking(&self.slot.contents(&self.cache.repo))?;
        self.slot.refresh_work(&|folder| tracking.enters(folder))?;
        Ok(self.slot.work().clone())
    }

    /// `untouched` is the worktree as the agent found it, where that is not the baseline.
    pub(super) fn capture(
        &mut self,
        baseline: &Snapshot,
        untouched: Option<&Node>,
        finished: &mut Finished,
    ) -> Result<Patch> {
        let repo = &self.cache.repo;
        let tracking = baseline.tracking(&self.slot.contents(repo))?;
        self.slot.refresh_work(&|folder| tracking.enters(folder))?;
        let mut differences = tracking.differences(
            &repo.find_tree(tracking.tree)?,
            baseline.work(),
            self.slot.work(),
        );
        if let Some(untouched) = untouched {
            let stamp = |node: Option<&Node>| node.map(|node| node.stamp);
            differences.retain(|difference| {
                stamp(untouched.get(&difference.path)) != stamp(difference.new)
            });
        }
        let mut patch = Patch::capture(
            repo,
            tracking.tree,
            &Beneath::open(&self.slot.area(Area::Work))?,
            differences,
            &self.shell.secrets,
        )?;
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
        Ok(patch)
    }
}
