//! Reads a tree of files that may have links, and never leaves it.

use std::{
    ffi::OsString,
    path::{Component, Path, PathBuf},
};

use super::MOST_FILES;

const MOST_LINKS: usize = 16;
/// A link may lead to a folder above itself.
const DEEPEST: usize = 24;

#[derive(Clone)]
pub struct File {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

pub enum Entry {
    File(File),
    Link(PathBuf),
    Folder(Vec<OsString>),
}

/// A checkout, a commit or a run's baseline.
pub trait Files {
    /// No folder above `path` is a link.
    fn entry(&self, path: &Path) -> Option<Entry>;
}

pub(super) fn is_prose(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ["md", "mdc", "markdown"].iter().any(|it| ending == *it))
}

/// `relative` as seen from `folder`. `None` if that lies outside the tree.
pub(super) fn join(folder: &Path, relative: &Path) -> Option<PathBuf> {
    let mut joined = folder.to_owned();
    for part in relative.components() {
        match part {
            Component::Normal(name) if name != ".git" => joined.push(name),
            Component::CurDir => {}
            Component::ParentDir if joined.pop() => {}
            _ => return None,
        }
    }
    Some(joined)
}

fn follow(files: &dyn Files, path: &Path, links_left: usize) -> Option<(PathBuf, Entry)> {
    let mut found = (PathBuf::new(), Entry::Folder(Vec::new()));
    for name in path {
        let inner = found.0.join(name);
        found = match files.entry(&inner)? {
            Entry::Link(target) => {
                follow(files, &join(&found.0, &target)?, links_left.checked_sub(1)?)?
            }
            entry => (inner, entry),
        };
    }
    Some(found)
}

/// Through any links.
pub fn read(files: &dyn Files, path: &Path) -> Option<File> {
    match follow(files, path, MOST_LINKS)?.1 {
        Entry::File(file) => Some(file),
        _ => None,
    }
}

/// The file at `path`, or up to `most` of those below it.
pub(super) fn expand(files: &dyn Files, path: &Path, most: usize) -> Vec<(PathBuf, File)> {
    let (mut found, mut pending, mut steps) = (Vec::new(), vec![path.to_owned()], 0..4 * most);
    while let Some(path) = pending.pop().filter(|_| found.len() < most && steps.next().is_some()) {
        match follow(files, &path, MOST_LINKS) {
            Some((_, Entry::File(file))) => found.push((path, file)),
            Some((_, Entry::Folder(names))) if path.iter().count() < DEEPEST => {
                pending.extend(names.iter().map(|name| path.join(name)));
            }
            _ => {}
        }
    }
    found
}

/// Where a link or a folder is gone, the files that it led to and that `is_there` no longer finds. A copy in
/// the place of a link is no change.
pub fn lost_with(
    before: &dyn Files,
    path: &Path,
    is_there: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let files = expand(before, path, MOST_FILES);
    if files.is_empty() {
        return Vec::from_iter(before.entry(path).map(|_| path.to_owned()));
    }
    files.into_iter().map(|(path, _)| path).filter(|path| !is_there(path)).collect()
}
