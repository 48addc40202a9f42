//! Shares package downloads between setups.
//!
//! Each run has its caches in its own HOME, where the tools look for them and may write. They are
//! copied in before a setup and out after it, so nothing that an agent does reaches another run.
//! A later commit may download a release that has an earlier task's fix. So each commit keeps what its
//! own setup downloaded, and a setup gets that of its commit's ancestors.

use std::{
    collections::HashMap,
    fs::{
        File, {self},
    },
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use git2::{Oid, Repository};
use thunderjar_common::toolchains::download_caches;

use super::layout::touch;
use crate::{files::Beneath, sandbox::StopFlag};

const READY_MARK: &str = "filled";
const COMMITS: &str = "commits";

/// The files that a setup was given, each with its time of modification.
pub type Lent = HashMap<PathBuf, SystemTime>;

pub struct Downloads(pub PathBuf);

impl Downloads {
    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(self.0.join(COMMITS))?;
        touch(&self.0)?;
        File::create(self.0.join("lock"))
    }

    /// A project's first setup runs alone, so that the others find its downloads. Hold the lock
    /// that this returns until they are collected.
    pub fn await_first_setup(&self, stop: &StopFlag) -> io::Result<Option<File>> {
        fs::create_dir_all(&self.0)?;
        let lock = File::create(self.0.join("first.lock"))?;
        loop {
            let is_ours = lock.try_lock().is_ok();
            if self.0.join(READY_MARK).exists() || stop.is_raised() {
                return Ok(None);
            }
            if is_ours {
                return Ok(Some(lock));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn copy_into(&self, home: &Path, repo: &Repository, commit: Oid) -> io::Result<Lent> {
        let lock = self.lock()?;
        lock.lock_shared()?;
        let mut lent = Lent::new();
        for folder in fs::read_dir(self.0.join(COMMITS))?.flatten() {
            let other = folder.file_name().to_str().and_then(|name| Oid::from_str(name).ok());
            if other.is_some_and(|it| {
                it == commit || repo.graph_descendant_of(commit, it).unwrap_or(false)
            }) {
                let copied = copy_newer(&folder.path(), home, &lent)?;
                lent.extend(copied);
            }
        }
        Ok(lent)
    }

    pub fn collect_from(&self, home: &Path, commit: Oid, lent: &Lent) -> io::Result<()> {
        let lock = self.lock()?;
        lock.lock()?;
        // A half-copied package must not look like a whole one to the next setup.
        let (unfinished, own) =
            (self.0.join("unfinished"), self.0.join(COMMITS).join(commit.to_string()));
        crate::files::remove_path(&unfinished)?;
        if own.exists() { fs::rename(&own, &unfinished) } else { fs::create_dir(&unfinished) }?;
        if !copy_newer(home, &unfinished, lent)?.is_empty() || fs::remove_dir(&unfinished).is_err()
        {
            fs::rename(unfinished, own)?;
        }
        File::create(self.0.join(READY_MARK)).map(drop)
    }
}

/// Copies and returns what is newer than in `known`. Links are left behind: they name paths in the slot that made them.
fn copy_newer(from_home: &Path, to_home: &Path, known: &Lent) -> io::Result<Lent> {
    let (source, target) = (Beneath::open(from_home)?, Beneath::open(to_home)?);
    let mut copied = Lent::new();
    for cache in download_caches()
        .map(|cache| from_home.join(cache))
        .filter(|cache| cache.is_dir() && !cache.is_symlink())
    {
        for entry in ignore::WalkBuilder::new(cache).standard_filters(false).build().flatten() {
            let Ok(path) = entry.path().strip_prefix(from_home) else { continue };
            let Some(metadata) = entry.metadata().ok().filter(fs::Metadata::is_file) else {
                continue;
            };
            let modified = metadata.modified()?;
            if known.get(path) < Some(&modified)
                && let Some(mut file) = source.file(path)?
            {
                let mut copy =
                    target.create(path, std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777)?;
                io::copy(&mut file, &mut copy)?;
                copy.set_modified(modified)?;
                copied.insert(path.to_owned(), modified);
            }
        }
    }
    Ok(copied)
}
