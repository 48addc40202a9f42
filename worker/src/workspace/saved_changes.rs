//! A patch as the files that it leads to, kept where no run can reach them. Laying them over the
//! baseline gives what `git apply` would, with no process and no limit of size.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use thunderjar_common::git::{MODE_EXECUTABLE, MODE_LINK};

use super::{Difference, changes::git_mode};
use crate::files::{Beneath, Kind, remove_path, with_crlf};

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedChanges {
    /// Holds the new bytes, end to end.
    file: PathBuf,
    /// Deletions come first, since a file may take the place of a folder.
    pub changes: Vec<SavedChange>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedChange {
    path: OsString,
    /// `None` for a deletion.
    new: Option<NewFile>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct NewFile {
    git_mode: u32,
    offset: u64,
    length: u64,
}

impl SavedChange {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }
}

impl SavedChanges {
    pub fn none() -> Self {
        Self { file: PathBuf::new(), changes: Vec::new() }
    }

    pub fn save(differences: &[Difference], work: &Beneath, path: PathBuf) -> Result<Self> {
        remove_path(&path)?;
        let (mut file, mut changes, mut offset) = (File::create(&path)?, Vec::new(), 0);
        for difference in differences {
            let mut new = None;
            if let Some(node) = difference.new {
                let vanished = "a file vanished from the worktree";
                let length = if matches!(node.kind, Kind::Link(_)) || difference.has_crlf() {
                    let bytes = difference.git_bytes(work, u64::MAX)?.context(vanished)?;
                    let bytes = if difference.has_crlf() { with_crlf(&bytes) } else { bytes };
                    io::copy(&mut &bytes[..], &mut file)?
                } else {
                    io::copy(&mut work.file(&difference.path)?.context(vanished)?, &mut file)?
                };
                new = Some(NewFile { git_mode: git_mode(node), offset, length });
                offset += length;
            }
            changes.push(SavedChange { path: difference.path.clone().into(), new });
        }
        changes.sort_by_key(|change| change.new.is_some());
        Ok(Self { file: path, changes })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.changes.iter().map(SavedChange::path)
    }

    fn copy(&self, NewFile { offset, length, .. }: NewFile, to: &mut impl Write) -> io::Result<()> {
        let mut file = File::open(&self.file)?;
        file.seek(SeekFrom::Start(offset))?;
        io::copy(&mut file.take(length), to).map(drop)
    }

    /// `None` for a deletion, or for more than `limit` bytes.
    pub fn read(&self, change: &SavedChange, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(new) = change.new.filter(|new| new.length <= limit) else { return Ok(None) };
        let mut bytes = Vec::new();
        self.copy(new, &mut bytes).map(|()| Some(bytes))
    }

    /// The file gets the current time, so that build tools see it as changed.
    pub fn lay(&self, change: &SavedChange, work: &Beneath) -> io::Result<()> {
        match change.new {
            None => work.remove_with_empty_folders(change.path()),
            Some(NewFile { git_mode: MODE_LINK, .. }) => {
                let target = self.read(change, u64::MAX)?.unwrap_or_default();
                work.link(change.path(), OsStr::from_bytes(&target))
            }
            Some(new) => {
                let mode = if new.git_mode == MODE_EXECUTABLE { 0o755 } else { 0o644 };
                self.copy(new, &mut work.create(change.path(), mode)?)
            }
        }
    }
}
