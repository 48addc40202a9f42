//! Brings a tree in memory up to date with the disk, at the cost of one `stat` a file.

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

use rustix::fs::{self, CWD, FileType};

use super::{
    Content, Kind, Node, Time,
    beneath::{DEEPEST, file_type, mode, names_in, open_dir, permissions, stat_at},
    tree::Stamp,
};

/// Updates `tree` to describe `folder`. Changed files become [`Content::Unread`]. A folder that
/// `enter` declines keeps its old description, which a later refresh will correct.
pub fn refresh(tree: &mut Node, folder: &Path, enter: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    if !(Walk { path: PathBuf::new(), enter }).node(CWD, folder.as_os_str(), tree, 0)? {
        *tree = Node::fresh(Kind::Other, 0);
    }
    Ok(())
}

struct Walk<'a> {
    path: PathBuf,
    enter: &'a dyn Fn(&Path) -> bool,
}

impl Walk<'_> {
    /// Returns whether the entry still exists.
    fn node(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        node: &mut Node,
        depth: usize,
    ) -> io::Result<bool> {
        let Some(stat) = stat_at(parent, name)? else { return Ok(false) };
        let (stamp, modified) = (Some(Stamp::of(&stat)), Time::modified(&stat));
        let unchanged = node.stamp == stamp && node.modified == modified;
        let kind = match file_type(&stat) {
            FileType::Directory if depth < DEEPEST => {
                self.path.extend((depth > 0).then_some(name));
                if node.entries().is_none() {
                    *node = Node::default();
                }
                if depth == 0 || (self.enter)(&self.path) {
                    self.dir(parent, name, node, (permissions(&stat), unchanged), depth)?;
                    (node.stamp, node.modified, node.mode) = (stamp, modified, permissions(&stat));
                }
                self.path.pop();
                return Ok(true);
            }
            _ if unchanged => return Ok(true),
            FileType::RegularFile => Kind::File(Content::Unread),
            FileType::Symlink => {
                Kind::Link(OsString::from_vec(fs::readlinkat(parent, name, [])?.into_bytes()))
            }
            _ => Kind::Other,
        };
        *node = Node { kind, mode: permissions(&stat), modified, stamp };
        Ok(true)
    }

    fn dir(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        node: &mut Node,
        (bits, unchanged): (u32, bool),
        depth: usize,
    ) -> io::Result<()> {
        let Kind::Dir { entries, touched } = &mut node.kind else { return Ok(()) };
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
        for (name, child) in entries.iter_mut() {
            if !self.node(dir.as_fd(), name, child, depth + 1)? {
                vanished.push(name.clone());
            }
        }
        for name in vanished {
            entries.remove(&name);
        }
        if bits & 0o500 != 0o500 {
            fs::fchmod(&dir, mode(bits))?;
        }
        Ok(())
    }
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
