//! The agent's set-up in a run's baseline, and what the prompt did to that.

use std::path::{Path, PathBuf};

use anyhow::Result;
use thunderjar_agents::set_up::{Entry, File, Files, SetUp, is_set_up};
use thunderjar_common::ids::{BlobId, Digest};

use crate::{
    files::{Contents, Kind, Node},
    workspace::{Area, Snapshot},
};

struct Stored<'a> {
    root: &'a Node,
    contents: &'a Contents<'a>,
}

impl Files for Stored<'_> {
    fn entry(&self, path: &Path) -> Option<Entry> {
        let node = self.root.get(path)?;
        Some(match &node.kind {
            Kind::Link(target) => Entry::Link(target.into()),
            _ if let Some(entries) = node.entries() => {
                Entry::Folder(entries.keys().cloned().collect())
            }
            _ => Entry::File(File {
                bytes: self.contents.read(node).ok()?,
                is_executable: node.is_executable(),
            }),
        })
    }
}

impl Snapshot {
    /// That of the worktree, and below `~` that of HOME.
    pub(super) fn set_up(&self, contents: &Contents) -> Result<&SetUp> {
        let tracking = self.tracking(contents)?;
        let read = |root: &Node, enters: &dyn Fn(&Path) -> bool| {
            let mut own = Vec::new();
            let enters = |folder: &Path| {
                is_set_up(folder) && !folder.ends_with("node_modules") || enters(folder)
            };
            root.visit(&enters, &mut |path, _| {
                own.extend(is_set_up(path).then(|| path.to_owned()))
            });
            SetUp::read(&Stored { root, contents }, own)
        };
        Ok(self.set_up.get_or_init(|| {
            let mut set_up = read(self.work(), &|folder| tracking.enters(folder));
            let personal = self
                .root
                .get(Area::Home.name())
                .map(|home| read(home, &|_| false))
                .unwrap_or_default();
            set_up.0.extend(
                personal.0.into_iter().map(|(path, file)| (Path::new("~").join(path), file)),
            );
            set_up
        }))
    }
}

/// Of each file's path and bytes where the two differ, in any area.
pub fn digest_of_changes(before: &Node, after: &Node, contents: &Contents) -> Result<Digest> {
    let mut pairs: Vec<(PathBuf, _)> = Vec::new();
    before.differences(after, &|folder| !folder.ends_with(".git"), &mut |path, old, new| {
        pairs.push((path.to_owned(), [old, new]));
    });
    let state = |node: &Node| match &node.kind {
        Kind::Link(target) => anyhow::Ok((BlobId::of(target.as_encoded_bytes()), None)),
        _ => Ok((BlobId::of(&contents.read(node)?), Some(node.is_executable()))),
    };
    let mut changes = Vec::new();
    for (path, nodes) in pairs {
        let [old, new] = nodes.map(|node| node.map(state).transpose());
        let (old, new) = (old?, new?);
        changes.extend((old != new).then(|| (path.to_string_lossy().into_owned(), new)));
    }
    changes.sort();
    Ok(Digest::of(&changes))
}
