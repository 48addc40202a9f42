//! Puts files in a worktree for a while, then gives back what they displaced.

use std::{
    ffi::OsStr,
    fs::File,
    io::{
        Write, {self},
    },
    os::fd::{AsFd, BorrowedFd},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rustix::fs::{
    AtFlags, FileType, {self},
};
use serde::{Deserialize, Serialize};
use thunderjar_common::durable::if_found;

use super::{
    Beneath,
    beneath::{create_file, file_type, mode, open_dir, permissions, remove_all, stat_at},
    remove_path,
};

const JOURNAL: &str = "journal";

/// Written before it is done, so that a worker that restarts can still lift the overlay.
#[derive(Serialize, Deserialize)]
struct Step {
    path: std::ffi::OsString,
    /// Whether something stood there. It is kept under the step's number.
    displaces: bool,
    /// A folder made on the way to a file. It stays if something else has been put in it.
    is_folder: bool,
}

pub struct Overlay {
    worktree: Beneath,
    aside: Aside,
}

struct Aside {
    folder: PathBuf,
    journal: File,
    steps: usize,
}

impl Overlay {
    /// `aside` is a folder to create, on the same file system and out of the sandbox's reach.
    pub fn begin(worktree: &Path, aside: PathBuf) -> io::Result<Self> {
        remove_path(&aside)?;
        std::fs::create_dir(&aside)?;
        let journal = File::create(aside.join(JOURNAL))?;
        Ok(Self {
            worktree: Beneath::open(worktree)?,
            aside: Aside { folder: aside, journal, steps: 0 },
        })
    }

    /// Clears `path`, and returns the folder and name to create something at.
    fn clear<'a>(&mut self, path: &'a Path) -> io::Result<(impl AsFd + use<>, &'a OsStr)> {
        let parent = self.worktree.parent_of(path, 0o700, |dir, walked| {
            self.aside.displace(dir, walked, true)?;
            Ok(fs::mkdirat(dir, walked.file_name().unwrap_or_default(), mode(0o755))?)
        })?;
        let (dir, name) = parent.ok_or(io::ErrorKind::NotADirectory)?;
        self.aside.displace(dir.as_fd(), path, false)?;
        Ok((dir, name))
    }

    /// The file gets the current time, or cargo and make would reuse what was built before.
    pub fn create(&mut self, path: &Path, executable: bool) -> io::Result<File> {
        let (dir, name) = self.clear(path)?;
        create_file(dir, name, if executable { 0o755 } else { 0o644 })
    }

    /// Undoes the overlay that was begun with `aside`, if there is one. What comes back gets the
    /// current time if `touch` is set.
    pub fn lift(worktree: &Path, aside: &Path, touch: bool) -> Result<()> {
        let Some(journal) = if_found(std::fs::read(aside.join(JOURNAL)))? else { return Ok(()) };
        let steps = serde_json::Deserializer::from_slice(&journal).into_iter::<Step>();
        let steps: Vec<_> = steps.map_while(Result::ok).collect();
        let (worktree, kept) = (Beneath::open(worktree)?, Beneath::open(aside)?);
        for (number, step) in steps.iter().enumerate().rev() {
            let number = std::ffi::OsString::from(number.to_string());
            let parent = worktree.parent_of(Path::new(&step.path), 0o700, |_, _| Ok(()))?;
            let Some((dir, name)) = parent else { continue };
            if !step.displaces && step.is_folder {
                fs::unlinkat(&dir, name, AtFlags::REMOVEDIR).ok();
            } else if !step.displaces {
                remove_all(dir.as_fd(), name)?;
            } else if stat_at(&kept, &number)?.is_some() {
                remove_all(dir.as_fd(), name)?;
                fs::renameat(&kept, &number, &dir, name)
                    .context("cannot put a displaced file back")?;
                if touch {
                    let now = fs::Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
                    let times = fs::Timestamps { last_access: now, last_modification: now };
                    fs::utimensat(&dir, name, &times, AtFlags::SYMLINK_NOFOLLOW)?;
                }
            }
        }
        Ok(remove_path(aside)?)
    }
}

impl Aside {
    fn displace(&mut self, dir: BorrowedFd, path: &Path, is_folder: bool) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default();
        let existing = stat_at(dir, name)?;
        let step = Step { path: path.into(), displaces: existing.is_some(), is_folder };
        self.journal.write_all(&serde_json::to_vec(&step)?)?;
        if let Some(stat) = existing {
            if file_type(&stat) == FileType::Directory {
                // Moving a folder writes to it.
                open_dir(dir, name, permissions(&stat), 0o700)?;
            }
            fs::renameat(dir, name, fs::CWD, self.folder.join(self.steps.to_string()))?;
        }
        self.steps += 1;
        Ok(())
    }
}
