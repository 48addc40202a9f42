//! Spares a refresh the files that nothing has touched.
//!
//! Each file has a watch of its own, since its folder hears nothing of a write through a hard link
//! elsewhere. Even an open counts, since a write through a mapping is reported late or never.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    Node,
    inotify::Inotify,
    tree::{Watch, WatchId},
};

pub struct Watches {
    inotify: Inotify,
    /// How many it may hold. Files beyond that are looked at each time.
    most: usize,
}

impl Watches {
    /// One of `shares` equal parts of what Thunderjar may watch. `None` where the kernel cannot be
    /// relied on to report every change in `folder`.
    pub fn open(folder: &Path, shares: usize) -> Option<Self> {
        // Editors and the project's own tools draw on the same limit.
        let most = Inotify::user_limit()? / 4 / shares;
        Some(Self { inotify: Inotify::open(folder)?, most })
    }

    #[cfg(test)]
    pub fn holding(self, most: usize) -> Self {
        Self { most, ..self }
    }

    /// Marks what has been touched since the last call. It must come before each refresh.
    pub fn take_events(&self, tree: &mut Node) {
        match self.inotify.touched() {
            Some(touched) if touched.is_empty() => {}
            touched => drop(mark_dirty(tree, touched.as_ref())),
        }
    }

    /// Adds watches, which count once a refresh has checked their files again. No process of a run
    /// may be alive: it could swap a folder for a link.
    pub fn cover(&self, tree: &mut Node, folder: &Path) {
        let mut room = self.most.saturating_sub(count_watched(tree));
        self.cover_node(tree, &mut folder.to_owned(), &mut room);
    }

    fn cover_node(&self, node: &mut Node, path: &mut PathBuf, room: &mut usize) {
        if node.is_quiet() || *room == 0 {
            return;
        }
        if node.watch.is_none() {
            *room -= 1;
            let id = self.inotify.watch(path, node.entries().is_some());
            node.watch = id.map(|id| Watch { id, is_quiet: false });
        }
        for (name, child) in node.children_mut() {
            path.push(name);
            self.cover_node(child, path, room);
            path.pop();
        }
    }
}

/// Returns whether the node is still quiet. Without a list, anything may have been touched.
fn mark_dirty(node: &mut Node, touched: Option<&BTreeSet<WatchId>>) -> bool {
    let mut is_quiet = true;
    node.children_mut().for_each(|(_, child)| is_quiet &= mark_dirty(child, touched));
    if let Some(watch) = &mut node.watch {
        watch.is_quiet &= is_quiet && touched.is_some_and(|touched| !touched.contains(&watch.id));
    }
    node.is_quiet()
}

fn count_watched(node: &Node) -> usize {
    let below = node.entries().into_iter().flatten().map(|(_, child)| count_watched(child));
    usize::from(node.watch.is_some()) + below.sum::<usize>()
}
