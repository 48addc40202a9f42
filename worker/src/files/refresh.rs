//! Brings a tree in memory up to date with the disk, at the cost of one `stat` for each file that
//! is not known to be quiet.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStringExt,
    },
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::fs::{
    CWD, FileType, Stat, {self},
};

use super::{
    Content, Kind, Node, Time,
    beneath::{DEEPEST, file_type, mode, names_in, open_dir, permissions, stat_at},
    reread::{stamps_miss_writes, still_holds},
    tree::Stamp,
};

/// Who else may be in the folder during a refresh.
#[derive(Clone, Copy, PartialEq)]
pub enum Writers {
    None,
    /// They may hold a file open, and write to it later with no event.
    Services,
}

/// Updates `tree` to describe `folder`. Changed files become [`Content::Unread`]. A folder that
/// `enter` declines keeps its old description, which a later refresh will correct.
pub fn refresh(
    tree: &mut Node,
    folder: &Path,
    enter: &dyn Fn(&Path) -> bool,
    writers: Writers,
) -> io::Result<()> {
    let mut walk =
        Walk { path: PathBuf::new(), enter, writers, rereads: stamps_miss_writes(folder) };
    if walk.node(CWD, folder.as_os_str(), tree, 0)? == Found::Gone {
        *tree = Node::fresh(Kind::Other, 0);
    }
    Ok(())
}

/// Up to this many entries are cheaper to `stat` by a longer path than their folders are to open.
const FEW_ENTRIES: usize = 10;

#[derive(PartialEq)]
enum Found {
    Same,
    Changed,
    Gone,
}

struct Walk<'a> {
    path: PathBuf,
    enter: &'a dyn Fn(&Path) -> bool,
    writers: Writers,
    rereads: bool,
}

impl Walk<'_> {
    fn node(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        node: &mut Node,
        depth: usize,
    ) -> io::Result<Found> {
        let Some(stat) = stat_at(parent, name)? else { return Ok(Found::Gone) };
        let (stamp, modified) = (Some(Stamp::of(&stat)), Time::modified(&stat));
        let unchanged = describes(node, &stat)
            && match &node.kind {
                Kind::File(content) if self.rereads => still_holds(parent, name, content)?,
                _ => true,
            };
        // The watch is on a file, not on a path, and this may be another.
        node.watch = node.watch.filter(|_| unchanged);
        if node.is_quiet() {
            return Ok(Found::Same);
        }
        let kind = match file_type(&stat) {
            FileType::Directory if depth < DEEPEST => {
                let mut found = Found::Same;
                if unchanged
                    && !self.rereads
                    && node.has_at_most(FEW_ENTRIES)
                    && self.all_unchanged(parent, name, node)
                {
                    return Ok(found);
                }
                self.path.extend((depth > 0).then_some(name));
                if node.entries().is_none() {
                    (*node, found) = (Node::default(), Found::Changed);
                }
                if depth == 0 || (self.enter)(&self.path) {
                    found = self.dir(parent, name, node, (permissions(&stat), unchanged), depth)?;
                    (node.stamp, node.modified, node.mode) = (stamp, modified, permissions(&stat));
                    self.mark_clean(node);
                }
                self.path.pop();
                return Ok(found);
            }
            _ if unchanged => {
                self.mark_clean(node);
                return Ok(Found::Same);
            }
            FileType::RegularFile => Kind::File(Content::Unread),
            FileType::Symlink => {
                Kind::Link(OsString::from_vec(fs::readlinkat(parent, name, [])?.into_bytes()))
            }
            _ => Kind::Other,
        };
        *node = Node { kind, mode: permissions(&stat), modified, stamp, watch: None };
        Ok(Found::Changed)
    }

    /// For a node that has just been checked. One that changed has lost its watch.
    fn mark_clean(&self, node: &mut Node) {
        let is_quiet = node.watch.is_some()
            && self.writers == Writers::None
            && node.entries().into_iter().flatten().all(|(_, child)| child.is_quiet());
        node.watch.iter_mut().for_each(|watch| watch.is_quiet = is_quiet);
    }

    /// It only looks, so a link that a live service swaps in on the way can do no harm.
    fn all_unchanged(&self, parent: BorrowedFd, path: &OsStr, node: &mut Node) -> bool {
        let is_same =
            node.children_mut().filter(|(_, child)| !child.is_quiet()).all(|(name, child)| {
                let mut below = OsString::with_capacity(path.len() + 1 + name.len());
                below.extend([path, "/".as_ref(), name]);
                stat_at(parent, &below)
                    .is_ok_and(|stat| stat.is_some_and(|stat| describes(child, &stat)))
                    && self.all_unchanged(parent, &below, child)
            });
        if is_same {
            self.mark_clean(node);
        }
        is_same
    }

    fn dir(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        node: &mut Node,
        (bits, mut unchanged): (u32, bool),
        depth: usize,
    ) -> io::Result<Found> {
        let Kind::Dir { entries, touched, version } = &mut node.kind else {
            return Ok(Found::Changed);
        };
        let old_edition = version.take();
        let dir = open_dir(parent, name, bits, 0o500)?;
        // A folder with its old stamp has its old names.
        if !unchanged {
            *touched = true;
            let listed = names_in(&dir)?.into_iter().map(|name| {
                let known = entries.remove(&name).unwrap_or_else(|| Node::fresh(Kind::Other, 0));
                (name, known)
            });
            *entries = listed.collect::<BTreeMap<_, _>>();
        }
        let mut vanished = Vec::new();
        let has_old_names = unchanged;
        for (name, child) in
            entries.iter_mut().filter(|(_, child)| !(has_old_names && child.is_quiet()))
        {
            let found = self.node(dir.as_fd(), name, child, depth + 1)?;
            unchanged &= found == Found::Same;
            vanished.extend((found == Found::Gone).then(|| name.clone()));
        }
        for name in vanished {
            entries.remove(&name);
        }
        if bits & 0o500 != 0o500 {
            fs::fchmod(&dir, mode(bits))?;
        }
        *version = old_edition.filter(|_| unchanged);
        Ok(if unchanged { Found::Same } else { Found::Changed })
    }
}

fn describes(node: &Node, stat: &Stat) -> bool {
    node.stamp == Some(Stamp::of(stat)) && node.modified == Time::modified(stat)
}

/// Returns once the file system's clock has moved on. Until then, a change could leave a file
/// with the very stamp that was just recorded for it. `probe` is any file of ours on that system.
pub fn wait_for_clock(probe: &File) -> io::Result<()> {
    let read_clock = || {
        probe.set_modified(SystemTime::now())?;
        io::Result::Ok(Stamp::of(&fs::fstat(probe)?).changed)
    };
    let start = read_clock()?;
    while read_clock()? == start {
        std::thread::sleep(Duration::from_micros(500));
    }
    Ok(())
}
