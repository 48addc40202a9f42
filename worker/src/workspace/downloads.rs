//! Shares package downloads between setups.
//!
//! Each run has its caches in its own HOME, where the tools look for them and may write. They are
//! copied in before a setup and out after it, so nothing that an agent does reaches another run.

use std::{
    fs::{
        File, {self},
    },
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use thunderjar_common::toolchains::download_caches;

use super::layout::touch;
use crate::{files::Beneath, sandbox::StopFlag};

const READY_MARK: &str = "filled";

pub struct Downloads(pub PathBuf);

impl Downloads {
    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(self.0.join("home"))?;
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

    pub fn copy_into(&self, home: &Path) -> io::Result<()> {
        let lock = self.lock()?;
        lock.lock_shared()?;
        copy_newer(&self.0.join("home"), home)
    }

    pub fn collect_from(&self, home: &Path) -> io::Result<()> {
        let lock = self.lock()?;
        lock.lock()?;
        // A half-copied package must not look like a whole one to the next setup.
        let unfinished = self.0.join("unfinished");
        if unfinished.exists() {
            crate::files::remove_path(&self.0.join("home"))?;
            fs::create_dir(self.0.join("home"))?;
        }
        File::create(&unfinished)?;
        copy_newer(home, &self.0.join("home"))?;
        fs::rename(unfinished, self.0.join(READY_MARK))
    }
}

/// Links are left behind: they name paths in the slot that made them.
fn copy_newer(from_home: &Path, to_home: &Path) -> io::Result<()> {
    if from_home.with_file_name("unfinished").exists() {
        return Ok(());
    }
    let (source, target) = (Beneath::open(from_home)?, Beneath::open(to_home)?);
    for cache in download_caches()
        .map(|cache| from_home.join(cache))
        .filter(|cache| cache.is_dir() && !cache.is_symlink())
    {
        for entry in ignore::WalkBuilder::new(cache).standard_filters(false).build().flatten() {
            let Ok(path) = entry.path().strip_prefix(from_home) else { continue };
            let Some(metadata) = entry.metadata().ok().filter(fs::Metadata::is_file) else {
                continue;
            };
            let existing =
                fs::symlink_metadata(to_home.join(path)).and_then(|existing| existing.modified());
            if existing.ok() < Some(metadata.modified()?)
                && let Some(mut file) = source.file(path)?
            {
                let mut copy =
                    target.create(path, std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777)?;
                io::copy(&mut file, &mut copy)?;
                copy.set_modified(metadata.modified()?)?;
            }
        }
    }
    Ok(())
}
