//! A folder that can still be found after it, or one above it, is renamed.

use std::{
    fs::{self, File, Metadata},
    io,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct HeldFolder {
    opened_at: PathBuf,
    handle: File,
}

impl HeldFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { opened_at: path.to_owned(), handle: File::open(path)? })
    }

    pub fn opened_at(&self) -> &Path {
        &self.opened_at
    }

    fn is_at(&self, path: &Path) -> bool {
        let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
        let own = self.handle.metadata().map(identity);
        own.is_ok_and(|own| fs::metadata(path).is_ok_and(|there| identity(there) == own))
    }

    /// Whether it was moved or deleted.
    pub fn has_left(&self) -> bool {
        !self.is_at(&self.opened_at)
    }

    pub async fn until_it_leaves(&self) {
        while !self.has_left() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// `None` if it has not moved, was deleted, or the system cannot tell.
    pub fn moved_to(&self) -> Option<PathBuf> {
        let link = self.has_left().then(|| format!("/proc/self/fd/{}", self.handle.as_raw_fd()))?;
        fs::read_link(link).ok().filter(|path| self.is_at(path))
    }

    /// Where it is now, or else where it was.
    pub fn path(&self) -> PathBuf {
        self.moved_to().unwrap_or_else(|| self.opened_at.clone())
    }
}
