//! What a prompt does to a commit's files. Its `apply` is really run, in a sandbox, on a scratch copy.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::Result;
use thunderjar_agents::set_up::{lost_with, read};
use thunderjar_common::{
    paths::PathGlob,
    plan::{Asset, Install},
};

use super::{Assets, repository_files::Committed, scratch_copy::ScratchCopy};
use crate::checkout::Checkout;

/// Where a worktree differs from its commit. `None` stands for a file that is gone.
pub type Changes = BTreeMap<PathBuf, Option<Vec<u8>>>;

pub struct Effects<'a> {
    checkout: &'a Checkout,
    assets: &'a Assets,
    /// Made for the first `apply`. It holds `None` on a machine without a sandbox.
    scratch: Option<Option<ScratchCopy>>,
}

impl<'a> Effects<'a> {
    pub fn new(checkout: &'a Checkout, assets: &'a Assets) -> Self {
        Self { checkout, assets, scratch: None }
    }

    fn bytes_of(&self, asset: &Asset) -> Result<(PathBuf, Vec<u8>)> {
        let mut bytes = Vec::new();
        self.assets.copy_of(&asset.blob)?.read_to_end(&mut bytes)?;
        Ok((asset.path.as_path().to_owned(), bytes))
    }

    /// `own` are the base's own set-up files. `None` where `apply` needs more than a bare copy has, such as
    /// what `setup` makes or a run's variables. The runs then show what it left.
    pub fn of(
        &mut self,
        install: &Install,
        base: &Committed,
        own: &[PathBuf],
    ) -> Result<Option<Changes>> {
        let removed = PathGlob::set(&install.remove)?;
        let mut changes = Changes::from_iter(
            own.iter().filter(|it| removed.is_match(it)).map(|it| (it.clone(), None)),
        );
        let missing = install
            .missing_files
            .iter()
            .filter(|it| base.tree.get_path(it.path.as_path()).is_err());
        for file in install.files.iter().chain(missing) {
            let (path, bytes) = self.bytes_of(file)?;
            changes.insert(path, Some(bytes));
        }
        if let Some(command) = &install.apply {
            let mut before = changes.clone();
            for asset in &install.assets {
                before.insert(asset.path.as_path().to_owned(), Some(self.bytes_of(asset)?.1));
            }
            let scratch = self.scratch.get_or_insert_with(|| ScratchCopy::new(self.checkout).ok());
            let tried = scratch.as_mut().map(|it| it.try_command(command, base, &before));
            let Some(Ok(Some(mut left))) = tried else { return Ok(None) };
            // Its own files are there only while it runs.
            install.assets.iter().for_each(|asset| drop(left.remove(asset.path.as_path())));
            changes.extend(left);
        }
        let is_there = |path: &Path| changes.get(path).is_some_and(Option::is_some);
        let gone = changes.iter().filter(|(_, new)| new.is_none());
        let lost = Vec::from_iter(gone.flat_map(|(path, _)| lost_with(base, path, is_there)));
        changes.retain(|path, new| new.is_some() && *new != read(base, path).map(|old| old.bytes));
        changes.extend(lost.into_iter().map(|path| (path, None)));
        Ok(Some(changes))
    }
}
