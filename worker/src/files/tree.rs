//! A folder tree in memory. The same type describes a snapshot and what is on disk now.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    time::SystemTime,
};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use super::SegmentId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time {
    pub seconds: i64,
    pub nanos: u32,
}

impl Time {
    /// The modification time of checked-out files. It is the same for every commit, so that a
    /// slot moves between commits without touching the files that they share.
    pub const CHECKOUT: Self = Self { seconds: 1_577_836_800, nanos: 0 };

    pub fn now() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { seconds: since_epoch.as_secs() as i64, nanos: since_epoch.subsec_nanos() }
    }

    pub fn modified(stat: &Stat) -> Self {
        Self { seconds: stat.st_mtime, nanos: stat.st_mtime_nsec as u32 }
    }
}

/// Changes whenever a file does in any way, and no process can set it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    pub changed: Time,
}

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        Self {
            inode: stat.st_ino,
            changed: Time { seconds: stat.st_ctime, nanos: stat.st_ctime_nsec as u32 },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchId(pub i32);

/// The kernel reports what happens to this file or folder.
#[derive(Clone, Copy, Debug)]
pub struct Watch {
    pub id: WatchId,
    /// Nothing has happened to it, or to anything in it, since its stamp was checked.
    pub is_quiet: bool,
}

/// Where a file's bytes can be had again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// A blob in the clone. With `crlf`, `.gitattributes` asks for those line ends on disk.
    Git {
        oid: [u8; 20],
        crlf: bool,
    },
    Stored {
        hash: [u8; 32],
        segment: SegmentId,
        offset: u64,
        length: u64,
    },
    /// Only on disk, and not looked at yet.
    Unread,
}

impl Content {
    /// False where it is not known.
    pub fn has_same_bytes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Stored { hash: ours, .. }, Self::Stored { hash: theirs, .. }) => ours == theirs,
            _ => self == other && *self != Self::Unread,
        }
    }
}

/// Folders of one version have identical entries, all the way down. A snapshot gives each folder
/// one, a restore passes it on, and any change takes it away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeVersion(u64);

impl TreeVersion {
    pub fn random() -> Self {
        Self(rand::random())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Kind {
    Dir {
        entries: BTreeMap<OsString, Node>,
        /// Something about the folder itself changed, perhaps its owner or attributes.
        touched: bool,
        /// Lets a comparison pass over a folder in which nothing has happened.
        version: Option<TreeVersion>,
    },
    File(Content),
    Link(OsString),
    /// A socket, a pipe, or a folder nested too deeply. No snapshot holds one.
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    /// The permission bits.
    pub mode: u32,
    pub modified: Time,
    /// While the disk shows this stamp, the rest of the node is true of it.
    pub stamp: Option<Stamp>,
    #[serde(skip)]
    pub watch: Option<Watch>,
}

impl Default for Node {
    fn default() -> Self {
        Self::fresh(Kind::Dir { entries: BTreeMap::new(), touched: false, version: None }, 0o755)
    }
}

impl Node {
    pub fn fresh(kind: Kind, mode: u32) -> Self {
        Self { kind, mode, modified: Time::CHECKOUT, stamp: None, watch: None }
    }

    pub fn entries(&self) -> Option<&BTreeMap<OsString, Node>> {
        match &self.kind {
            Kind::Dir { entries, .. } => Some(entries),
            _ => None,
        }
    }

    pub fn entries_mut(&mut self) -> Option<&mut BTreeMap<OsString, Node>> {
        let Kind::Dir { entries, version, .. } = &mut self.kind else { return None };
        *version = None;
        Some(entries)
    }

    /// For changes to their watches alone, which leave the folder's version as it is.
    pub(super) fn children_mut(&mut self) -> impl Iterator<Item = (&OsString, &mut Node)> {
        let entries =
            if let Kind::Dir { entries, .. } = &mut self.kind { Some(entries) } else { None };
        entries.into_iter().flatten()
    }

    pub fn version(&self) -> Option<TreeVersion> {
        match self.kind {
            Kind::Dir { version, .. } => version,
            _ => None,
        }
    }

    pub fn has_version_of(&self, other: &Self) -> bool {
        self.version().is_some() && self.version() == other.version()
    }

    pub fn is_quiet(&self) -> bool {
        self.watch.is_some_and(|watch| watch.is_quiet)
    }

    /// Whether a folder has at most this many entries, at any depth.
    pub fn has_at_most(&self, entries: usize) -> bool {
        self.room_left(entries).is_some()
    }

    fn room_left(&self, room: usize) -> Option<usize> {
        let Some(entries) = self.entries() else { return Some(room) };
        entries
            .values()
            .try_fold(room.checked_sub(entries.len())?, |room, child| child.room_left(room))
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    pub fn get(&self, path: impl AsRef<Path>) -> Option<&Node> {
        path.as_ref().iter().try_fold(self, |node, name| node.entries()?.get(name))
    }

    /// The node at `path`, with folders made on the way. `None` if a file is in the way.
    pub fn make(&mut self, path: impl AsRef<Path>) -> Option<&mut Node> {
        path.as_ref()
            .iter()
            .try_fold(self, |node, name| Some(node.entries_mut()?.entry(name.into()).or_default()))
    }

    /// Whether both are files with the same bytes, or links with the same target.
    pub fn has_same_bytes(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::File(ours), Kind::File(theirs)) => ours.has_same_bytes(theirs),
            (Kind::Link(ours), Kind::Link(theirs)) => ours == theirs,
            _ => false,
        }
    }

    fn is_leaf(&self) -> bool {
        matches!(self.kind, Kind::File(_) | Kind::Link(_))
    }

    /// Visits every file and link, in the folders that `enter` accepts.
    pub fn visit<'a>(
        &'a self,
        enter: &dyn Fn(&Path) -> bool,
        visit: &mut dyn FnMut(&Path, &'a Node),
    ) {
        walk_pair(None, Some(self), &mut PathBuf::new(), enter, &mut |path, _, node| {
            node.into_iter().for_each(|node| visit(path, node));
        });
    }

    /// Visits each path where the files or links of the two trees may differ.
    pub fn differences<'a>(
        &'a self,
        new: &'a Node,
        enter: &dyn Fn(&Path) -> bool,
        visit: &mut PairVisitor<'a, '_>,
    ) {
        walk_pair(Some(self), Some(new), &mut PathBuf::new(), enter, visit);
    }
}

type PairVisitor<'a, 'f> = dyn FnMut(&Path, Option<&'a Node>, Option<&'a Node>) + 'f;

fn walk_pair<'a>(
    old: Option<&'a Node>,
    new: Option<&'a Node>,
    path: &mut PathBuf,
    enter: &dyn Fn(&Path) -> bool,
    visit: &mut PairVisitor<'a, '_>,
) {
    let (old_entries, new_entries) = (old.and_then(Node::entries), new.and_then(Node::entries));
    let removed = old_entries
        .into_iter()
        .flatten()
        .filter(|(name, _)| new_entries.is_none_or(|new| !new.contains_key(*name)));
    let present = new_entries
        .into_iter()
        .flatten()
        .map(|(name, new)| (name, old_entries.and_then(|old| old.get(name)), Some(new)));
    for (name, old, new) in removed.map(|(name, old)| (name, Some(old), None)).chain(present) {
        if old.zip(new).is_some_and(|(old, new)| {
            old.has_version_of(new)
                || old.has_same_bytes(new) && old.is_executable() == new.is_executable()
        }) {
            continue;
        }
        path.push(name);
        let leaves = (old.filter(|node| node.is_leaf()), new.filter(|node| node.is_leaf()));
        if leaves.0.or(leaves.1).is_some() {
            visit(path, leaves.0, leaves.1);
        }
        if old.and_then(Node::entries).or(new.and_then(Node::entries)).is_some() && enter(path) {
            walk_pair(old, new, path, enter, visit);
        }
        path.pop();
    }
}
