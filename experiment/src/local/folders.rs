//! Where this machine keeps a store, and the worktrees of its runs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use thunderjar_common::{durable::create_private_dir, ids::Digest};

pub struct DataFolders {
    /// The store is in here, and the worktrees' folder is named after it.
    parent: PathBuf,
}

impl DataFolders {
    pub(crate) fn in_folder(parent: PathBuf) -> Self {
        Self { parent }
    }

    pub fn store_dir(&self) -> PathBuf {
        self.parent.join("thunderjar")
    }

    pub fn create_store_dir(&self) -> Result<PathBuf> {
        let store = self.store_dir();
        create_private_dir(&store)
            .with_context(|| format!("cannot create {}; check its permissions", store.display()))?;
        Ok(store)
    }

    /// Holds the worktrees of all the user's repositories.
    pub fn cache_root() -> Result<PathBuf> {
        Ok(etcetera::choose_base_strategy()
            .context("cannot find your cache folder; set HOME")?
            .cache_dir()
            .join("thunderjar"))
    }

    pub fn worker_dir(&self) -> Result<PathBuf> {
        Ok(Self::cache_root()?.join(self.key().as_str()))
    }

    /// For when files in HOME would get in the way of runs below it.
    pub fn spare_worker_dir(&self) -> PathBuf {
        format!("/var/tmp/thunderjar-{}/{}", rustix::process::geteuid().as_raw(), self.key()).into()
    }

    fn key(&self) -> Digest {
        Digest::of(&self.parent.as_os_str())
    }

    /// Removes the worktrees and caches that are not in use. Returns how many worktrees went and
    /// how many stay.
    pub fn clean(&self) -> Result<(usize, usize)> {
        let (mut removed, mut kept) = (0, 0);
        for folder in
            [self.worker_dir()?, self.spare_worker_dir()].iter().filter(|folder| folder.exists())
        {
            let counts = thunderjar_worker::clean(folder)?;
            (removed, kept) = (removed + counts.0, kept + counts.1);
        }
        Ok((removed, kept))
    }
}
