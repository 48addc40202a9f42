//! A slot's bounded cache of snapshots.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};
use thunderjar_agents::set_up::SetUp;
use thunderjar_common::toolchains::{Imports, is_source};

use anyhow::Result;
use git2::Oid;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use thunderjar_common::{
    durable::create_private_dir,
    ids::{CommitId, Digest},
};

use super::{Area, Tracking};
use crate::files::{Contents, FileStore, Node, SegmentId};

const MOST_BYTES: u64 = 20 << 30;
const MOST_SNAPSHOTS: usize = 400;
const MOST_IN_MEMORY: usize = 4;
const INDEX_FILE: &str = "index";
/// Part of every cached file's checksum. Change it with the types that are cached.
const CACHE_FORMAT: &str = "thunderjar slot cache 3";

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    /// Holds the slot's areas.
    pub root: Node,
    /// The git tree of the commit's visible files.
    pub checkout: [u8; 20],
    /// The git tree of the worktree.
    baseline: [u8; 20],
    /// Of what a prompt has changed in it.
    pub prompt_changes: Digest,
    #[serde(skip)]
    pub set_up: OnceLock<SetUp>,
    #[serde(skip)]
    tracking: OnceLock<Tracking>,
    #[serde(skip)]
    imports: OnceLock<Imports>,
}

impl Snapshot {
    pub(super) fn new(
        root: Node,
        checkout: Oid,
        baseline: Oid,
        prompt_changes: Digest,
    ) -> Result<Self> {
        let (checkout, baseline) =
            (checkout.as_bytes().try_into()?, baseline.as_bytes().try_into()?);
        Ok(Self {
            root,
            checkout,
            baseline,
            prompt_changes,
            set_up: OnceLock::new(),
            tracking: OnceLock::new(),
            imports: OnceLock::new(),
        })
    }

    pub fn baseline(&self) -> Result<Oid> {
        Ok(Oid::from_bytes(&self.baseline)?)
    }

    /// Which paths a patch against this snapshot covers.
    pub fn tracking(&self, contents: &Contents) -> Result<&Tracking> {
        if let Some(tracking) = self.tracking.get() {
            return Ok(tracking);
        }
        let tracking = Tracking::new(contents.repo, self.baseline()?, self.work(), &|_, node| {
            contents.read(node)
        })?;
        Ok(self.tracking.get_or_init(|| tracking))
    }

    /// What its source files import.
    pub fn imports(&self, contents: &Contents) -> Result<&Imports> {
        let tracking = self.tracking(contents)?;
        Ok(self.imports.get_or_init(|| {
            let mut imports = Imports::default();
            self.work().visit(&|folder| tracking.enters(folder), &mut |path, node| {
                if is_source(path) {
                    imports.add(&contents.read(node).unwrap_or_default());
                }
            });
            imports
        }))
    }

    pub fn work(&self) -> &Node {
        self.root.get(Area::Work.name()).unwrap_or(&self.root)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SnapshotEntry {
    pub key: Digest,
    pub commit: CommitId,
    /// Shared by the snapshots of one setup on different commits. Absent once a prompt is in.
    pub setup: Option<Digest>,
}

pub struct Snapshots {
    pub store: FileStore,
    /// Least recently used first.
    index: Vec<(SnapshotEntry, BTreeSet<SegmentId>)>,
    loaded: VecDeque<(Digest, Arc<Snapshot>)>,
}

impl Snapshots {
    pub(super) fn open(folder: PathBuf) -> io::Result<Self> {
        create_private_dir(&folder)?;
        let index = read_cached(&folder.join(INDEX_FILE)).unwrap_or_default();
        Ok(Self { store: FileStore(folder), index, loaded: VecDeque::new() })
    }

    fn tree_path(&self, key: &Digest) -> PathBuf {
        self.store.0.join(format!("{key}.tree"))
    }

    pub fn entries(&self) -> impl Iterator<Item = &SnapshotEntry> {
        self.index.iter().map(|(entry, _)| entry)
    }

    pub fn get(&mut self, key: &Digest) -> Option<Arc<Snapshot>> {
        let at = self.entries().position(|entry| entry.key == *key)?;
        self.index[at..].rotate_left(1);
        let in_memory = self
            .loaded
            .iter()
            .position(|(loaded, _)| loaded == key)
            .and_then(|at| self.loaded.remove(at));
        let snapshot = in_memory
            .map(|(_, snapshot)| snapshot)
            .or_else(|| read_cached(&self.tree_path(key)))?;
        self.remember(key.clone(), snapshot.clone());
        Some(snapshot)
    }

    pub(super) fn latest(&mut self) -> Option<Arc<Snapshot>> {
        self.get(&self.index.last()?.0.key.clone())
    }

    fn remember(&mut self, key: Digest, snapshot: Arc<Snapshot>) {
        self.loaded.push_front((key, snapshot));
        self.loaded.truncate(MOST_IN_MEMORY);
    }

    pub(super) fn insert(
        &mut self,
        entry: SnapshotEntry,
        snapshot: Snapshot,
    ) -> Result<Arc<Snapshot>> {
        write_cached(&self.tree_path(&entry.key), &snapshot)?;
        let snapshot = Arc::new(snapshot);
        self.index.retain(|(other, _)| other.key != entry.key);
        self.remember(entry.key.clone(), snapshot.clone());
        self.index.push((entry, FileStore::used_by(&snapshot.root)));
        self.evict()?;
        Ok(snapshot)
    }

    /// Keeps the newest that fit. The last two always stay: a setup, and a prompt on top of it.
    fn evict(&mut self) -> Result<()> {
        let mut needed = HashSet::from([self.store.0.join(INDEX_FILE)]);
        let (mut bytes, mut kept) = (0, 0);
        for (entry, segments) in self.index.iter().rev().take(MOST_SNAPSHOTS) {
            let files = segments
                .iter()
                .map(|&segment| self.store.path(segment))
                .chain([self.tree_path(&entry.key)]);
            let new: Vec<_> = files.filter(|path| !needed.contains(path)).collect();
            bytes +=
                new.iter().filter_map(|path| Some(fs::metadata(path).ok()?.len())).sum::<u64>();
            if bytes > MOST_BYTES && kept >= 2 {
                break;
            }
            needed.extend(new);
            kept += 1;
        }
        self.index.drain(..self.index.len() - kept);
        self.save()?;
        for entry in fs::read_dir(&self.store.0)? {
            let path = entry?.path();
            if !needed.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    pub(super) fn clear(&mut self) -> Result<()> {
        self.index.clear();
        self.loaded.clear();
        self.evict()
    }

    pub(super) fn save(&self) -> Result<()> {
        write_cached(&self.store.0.join(INDEX_FILE), &self.index)
    }
}

/// Caches are not synced. One that a crash or another version left fails its checksum.
pub(super) fn write_cached(path: &Path, value: &impl Serialize) -> Result<()> {
    let mut bytes = postcard::to_stdvec(value)?;
    bytes.extend(blake3::derive_key(CACHE_FORMAT, &bytes));
    Ok(fs::write(path, bytes)?)
}

pub(super) fn read_cached<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    let (bytes, checksum) = bytes.split_last_chunk()?;
    (blake3::derive_key(CACHE_FORMAT, bytes) == *checksum)
        .then(|| postcard::from_bytes(bytes).ok())?
}
