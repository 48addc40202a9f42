//! Files that survive a power cut, whole or not at all.

use std::{
    fs::{DirBuilder, File},
    io::{
        Write, {self},
    },
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::Path,
};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

/// Makes a folder, and its parents, that only this user can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// For a folder in a place that all users share, where another could have made it first.
pub fn create_own_dir(path: &Path) -> anyhow::Result<()> {
    create_private_dir(path).with_context(|| format!("cannot create {}", path.display()))?;
    let metadata = path.symlink_metadata()?;
    let is_private =
        metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0;
    ensure!(metadata.is_dir() && is_private, "{} is not yours alone; remove it", path.display());
    Ok(())
}

pub fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// A file to fill and then [`persist`] at `path`.
pub fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder_of(path))
}

/// Gives a finished temporary file its name, and returns once both are on disk.
pub fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_data()?;
    file.persist(path)?;
    sync_dir(folder_of(path))
}

/// Replaces `path` with a file of mode 0600.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = temporary_beside(path)?;
    file.write_all(bytes)?;
    persist(file, path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Turns "not found" into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
