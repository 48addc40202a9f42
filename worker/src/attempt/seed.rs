//! Lets a setup start from the build output of an ancestor commit.

use std::{path::Path, sync::Arc};

use git2::{Oid, Repository};
use thunderjar_common::{ids::Digest, paths::RepoPath};

use crate::{
    files::{Node, Time},
    workspace::{Slot, Snapshot},
};

/// The snapshot of this setup on the nearest ancestor. A descendant's would hold the answer.
pub fn nearest_ancestor(
    slot: &mut Slot,
    repo: &Repository,
    setup: &Digest,
    commit: Oid,
) -> Option<Arc<Snapshot>> {
    let descends = |later, earlier| repo.graph_descendant_of(later, earlier).unwrap_or(false);
    let same_setup = slot.snapshots.entries().filter(|entry| entry.setup.as_ref() == Some(setup));
    let candidates = same_setup
        .filter_map(|entry| Some((Oid::from_str(entry.commit.as_str()).ok()?, &entry.key)));
    let ancestors = candidates.filter(|(other, _)| descends(commit, *other));
    let (_, key) =
        ancestors.reduce(|best, next| if descends(next.0, best.0) { next } else { best })?;
    let key = key.clone();
    slot.snapshots.get(&key)
}

/// Copies the `cache` paths of `seed` into `work`. Build tools go by time, so every file that is
/// not as the seed's build saw it becomes new.
pub fn plant(work: &mut Node, seed: &Node, cache: &[RepoPath]) {
    date(work, Some(seed), Time::now());
    for path in cache.iter().map(RepoPath::as_path) {
        plant_one(work, seed, path);
    }
}

fn plant_one(work: &mut Node, seed: &Node, path: &Path) -> Option<()> {
    // A path that the commit itself has is source, whatever the config calls it.
    let output = seed.get(path).filter(|_| work.get(path).is_none())?;
    *work.make(path)? = output.clone();
    Some(())
}

fn date(node: &mut Node, seed: Option<&Node>, now: Time) {
    let seed_entries = seed.and_then(Node::entries);
    let is_same = match (node.entries(), seed) {
        (Some(entries), _) => seed_entries.is_some_and(|old| old.keys().eq(entries.keys())),
        (None, Some(seed)) => node.has_same_bytes(seed),
        (None, None) => false,
    };
    node.modified = seed.filter(|_| is_same).map_or(now, |seed| seed.modified);
    for (name, child) in node.entries_mut().into_iter().flatten() {
        date(child, seed_entries.and_then(|entries| entries.get(name)), now);
    }
}
