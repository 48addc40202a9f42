//! The file and grep measurements. All are read as the agent ends, before any command can
//! format the code or write coverage files.

use crate::workspace::RunPaths;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Repository;
use thunderjar_common::{
    measurement::{Check, FileTarget, Grep, GrepScope, Measurement},
    paths::PathGlob,
    result::Measured,
    words::some_of,
};

use super::{
    Grade,
    grep::{Haystack, search},
};
use crate::{
    files::Beneath,
    workspace::{Area, Patch, Slot, Snapshot},
};

pub struct FinalFiles<'a> {
    pub slot: &'a mut Slot,
    pub paths: &'a RunPaths,
    pub repo: &'a Repository,
    pub baseline: &'a Snapshot,
    pub patch: &'a Patch,
}

impl FinalFiles<'_> {
    /// One for each measurement; `None` for those that run a command.
    pub fn read(mut self, measurements: &[Measurement]) -> Result<Vec<Option<Measured>>> {
        let read_one = |measurement: &Measurement| {
            let grade = match &measurement.check {
                Check::FileCreated(target) => self.file_created(target)?,
                Check::FileExists(target) => self.file_exists(target)?,
                Check::Grep(grep) => self.grep(grep)?,
                _ => return Ok(None),
            };
            Ok(Some(grade.of(measurement)))
        };
        measurements.iter().map(read_one).collect()
    }

    /// A link counts only if it leads to something inside the worktree.
    fn exists(&self, path: &Path) -> bool {
        let work = self.slot.area(Area::Work);
        // An absolute link names the worktree as the run saw it.
        let target = work.join(path).read_link().unwrap_or_default();
        let path = target.strip_prefix(self.paths.of(Area::Work)).unwrap_or(path);
        work.join(path).canonicalize().is_ok_and(|real| real.starts_with(work))
    }

    fn file_created(&self, target: &FileTarget) -> Result<Grade> {
        let was_created = |path: &Path| {
            self.patch.changes.get(path).is_some_and(|change| change.created) && self.exists(path)
        };
        Ok(match target {
            FileTarget::Path(path) if was_created(path.as_path()) => Grade::pass(),
            FileTarget::Path(path) if self.baseline.work().get(path.as_path()).is_some() => {
                Grade::fail("it was already in the baseline")
            }
            FileTarget::Path(path) if self.exists(path.as_path()) => {
                Grade::fail("it exists, but is ignored or is a folder, so it is not in the patch")
            }
            FileTarget::Path(_) => Grade::fail("no such file was created"),
            FileTarget::Glob(glob) => {
                let glob = PathGlob::set([glob])?;
                let created = self
                    .patch
                    .changes
                    .keys()
                    .filter(|path| glob.is_match(path) && was_created(path));
                found_or(created.cloned().collect(), "no created file matches")
            }
        })
    }

    fn file_exists(&mut self, target: &FileTarget) -> Result<Grade> {
        Ok(match target {
            FileTarget::Path(path) if self.exists(path.as_path()) => Grade::pass(),
            FileTarget::Path(_) => Grade::fail("no such file exists"),
            FileTarget::Glob(glob) => {
                // Ignored files count here, and the patch did not need to look at them.
                let outside_git = |folder: &Path| !folder.ends_with(".git");
                self.slot.refresh_work(&outside_git)?;
                let mut files = self.matching(glob, &outside_git)?;
                files.retain(|path| self.exists(path));
                found_or(files, "no file matches")
            }
        })
    }

    fn matching(&self, glob: &PathGlob, enter: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        let (glob, mut paths) = (PathGlob::set([glob])?, Vec::new());
        self.slot.work().visit(enter, &mut |path, _| {
            paths.extend(glob.is_match(path).then(|| path.to_owned()))
        });
        Ok(paths)
    }

    fn grep(&self, grep: &Grep) -> Result<Grade> {
        let haystacks: Vec<_> = if grep.scope == GrepScope::Worktree {
            let tracking = self.baseline.tracking(&self.slot.contents(self.repo))?;
            let tree = self.repo.find_tree(tracking.tree)?;
            let paths = self.matching(&grep.glob, &|folder| tracking.enters(folder))?.into_iter();
            paths
                .filter(|path| tracking.counts(&tree, path))
                .map(|path| Haystack { path, lines: None })
                .collect()
        } else {
            let glob = PathGlob::set([&grep.glob])?;
            let changed = self.patch.changes.iter().filter(|(path, _)| glob.is_match(path));
            let only_added = grep.scope == GrepScope::AddedLines;
            changed
                .map(|(path, change)| Haystack {
                    path: path.clone(),
                    lines: change.added_lines.as_deref().filter(|_| only_added),
                })
                .collect()
        };
        search(grep, &Beneath::open(&self.slot.area(Area::Work))?, &haystacks)
    }
}

fn found_or(files: Vec<PathBuf>, failure: &str) -> Grade {
    if files.is_empty() {
        return Grade::fail(failure);
    }
    Grade { detail: Some(some_of(files.iter().map(|path| path.display()), 5)), ..Grade::pass() }
}
