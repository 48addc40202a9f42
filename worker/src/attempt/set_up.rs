//! The agent's set-up in a run's baseline, and what the prompt did to that.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use thunderjar_agents::set_up::{Entry, File, Files, SetUp, is_set_up, lost_with, read};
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
        let found_in = |root: &Node, enters: &dyn Fn(&Path) -> bool| {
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
            let mut set_up = found_in(self.work(), &|folder| tracking.enters(folder));
            let personal = self
                .root
                .get(Area::Home.name())
                .map(|home| found_in(home, &|_| false))
                .unwrap_or_default();
            set_up.0.extend(
                personal.0.into_iter().map(|(path, file)| (Path::new("~").join(path), file)),
            );
            set_up
        }))
    }
}

/// Of each file's path and bytes where the two differ, in any area. Links are followed where they can be.
pub fn digest_of_changes(before: &Node, after: &Node, contents: &Contents) -> Digest {
    let [old, new] = [before, after].map(|root| Stored { root, contents });
    let state = |files: &Stored, path: &Path| match read(files, path) {
        Some(file) => Some((BlobId::of(&file.bytes), Some(file.is_executable))),
        None if let Some(Entry::Link(target)) = files.entry(path) => {
            Some((BlobId::of(target.as_os_str().as_encoded_bytes()), None))
        }
        None => None,
    };
    let mut changes = BTreeMap::new();
    before.differences(after, &|folder| !folder.ends_with(".git"), &mut |path, _, node| {
        let paths = match node {
            Some(_) => vec![path.to_owned()],
            None => lost_with(&old, path, |inner| read(&new, inner).is_some()),
        };
        for path in paths {
            let now = state(&new, &path);
            changes.extend(
                (now != state(&old, &path)).then(|| (path.to_string_lossy().into_owned(), now)),
            );
        }
    });
    Digest::of(&Vec::from_iter(changes))
}
