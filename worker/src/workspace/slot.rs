//! A slot: the folders in which one run at a time happens.

use std::{
    fs::{
        File, TryLockError, {self},
    },
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};
use thunderjar_common::ids::Digest;

use anyhow::Result;
use git2::{Oid, Repository};
use thunderjar_common::{durable::create_private_dir, ids::CommitId};

use super::{
    Snapshot, SnapshotEntry,
    ports::Ports,
    snapshots::{Snapshots, read_cached, write_cached},
};
use crate::files::{
    Contents, Node, Watches, Writers, refresh, remove_path, restore, wait_for_clock,
};

/// The folders that a run can write to. A snapshot covers them all.
#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    Work,
    Home,
    Temp,
    /// Files that the worker and the run hand each other, such as the task's text.
    Exchange,
}

impl Area {
    pub const ALL: [Self; 4] = [Self::Work, Self::Home, Self::Temp, Self::Exchange];

    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Home => "home",
            Self::Temp => "tmp",
            Self::Exchange => "run",
        }
    }
}

const AREAS: &str = "fs";
const LIVE_FILE: &str = "live";
const PORT_FILE: &str = "port";
const SNAPSHOTS: &str = "snapshots";
const CHECKPOINT_FILE: &str = "checkpoint";
/// A tree of up to this many entries is walked faster than it is watched.
const SMALL_TREE: usize = 500;

pub struct Slot {
    folder: PathBuf,
    lock: File,
    pub ports: Ports,
    /// What the areas held when last looked at. Its stamps show what is out of date.
    live: Node,
    watches: Option<Watches>,
    /// Until the next restore.
    pub writers: Writers,
    /// How many slots its worker has.
    one_of: usize,
    pub snapshots: Snapshots,
    /// The commit of the last run, whose files are mostly still in place.
    pub warm_for: Option<CommitId>,
}

/// The lock lies beside the folder, so that the folder can be removed under it.
fn try_lock(folder: &Path) -> io::Result<Option<File>> {
    let lock = File::create(folder.with_extension("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// A sandbox is granted only folders that exist.
fn create_areas(folder: &Path) -> io::Result<()> {
    Area::ALL.iter().try_for_each(|area| create_private_dir(&folder.join(AREAS).join(area.name())))
}

impl Slot {
    /// `None` if another process holds it.
    pub(super) fn claim(folder: PathBuf, one_of: usize) -> Result<Option<Self>> {
        let Some(lock) = try_lock(&folder)? else { return Ok(None) };
        create_areas(&folder)?;
        let ports = Ports::claim(read_cached(&folder.join(PORT_FILE)))?;
        write_cached(&folder.join(PORT_FILE), &ports.first)?;
        let live = read_cached(&folder.join(LIVE_FILE)).unwrap_or_default();
        let snapshots = Snapshots::open(folder.join(SNAPSHOTS))?;
        Ok(Some(Self {
            folder,
            lock,
            ports,
            live,
            watches: None,
            writers: Writers::None,
            one_of,
            snapshots,
            warm_for: None,
        }))
    }

    /// False once anything is gone that no run can reach, so that someone else has deleted it.
    pub(super) fn is_whole(&self) -> bool {
        self.lock.metadata().is_ok_and(|lock| lock.nlink() > 0)
            && [AREAS, PORT_FILE, SNAPSHOTS].iter().all(|name| self.private(name).exists())
    }

    /// Claims its folder again, empty, or another if some other process has that by now.
    pub(super) fn renew(&mut self, others: impl Iterator<Item = PathBuf>) -> Result<()> {
        self.lock.unlock()?;
        for folder in [self.folder.clone()].into_iter().chain(others) {
            if let Some(slot) = Self::claim(folder, self.one_of)? {
                *self = slot;
                break;
            }
        }
        self.wipe()
    }

    /// A slot whose agent has finished holds paid work, so it stays until that is graded.
    pub(super) fn remove_if_unused(folder: &Path) -> io::Result<bool> {
        let lock = try_lock(folder)?.filter(|_| !folder.join(CHECKPOINT_FILE).exists());
        lock.map_or(Ok(false), |_lock| remove_path(folder).map(|()| true))
    }

    pub fn area(&self, area: Area) -> PathBuf {
        self.folder.join(AREAS).join(area.name())
    }

    /// A path in the slot that no run can reach.
    pub fn private(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn checkpoint_path(&self) -> PathBuf {
        self.private(CHECKPOINT_FILE)
    }

    pub fn contents<'a>(&'a self, repo: &'a Repository) -> Contents<'a> {
        Contents { repo, store: &self.snapshots.store }
    }

    /// The worktree as it was last refreshed.
    pub fn work(&self) -> &Node {
        self.live.get(Area::Work.name()).unwrap_or(&self.live)
    }

    /// Looks at the worktree again, in the folders that `enter` accepts.
    pub fn refresh_work(&mut self, enter: &dyn Fn(&Path) -> bool) -> io::Result<()> {
        self.take_events();
        let folder = self.area(Area::Work);
        let work = self.live.make(Area::Work.name()).ok_or(io::ErrorKind::NotADirectory)?;
        refresh(work, &folder, enter, self.writers)?;
        wait_for_clock(&self.lock)
    }

    fn take_events(&mut self) {
        self.watches.iter().for_each(|watches| watches.take_events(&mut self.live));
    }

    /// All the areas, as they were last refreshed.
    pub fn areas(&self) -> &Node {
        &self.live
    }

    pub fn refresh_all(&mut self) -> io::Result<()> {
        self.take_events();
        refresh(&mut self.live, &self.folder.join(AREAS), &|_| true, self.writers)
    }

    /// Makes every area equal to `target`. No process of a run may be alive.
    pub fn restore(&mut self, target: &Node, repo: &Repository) -> Result<()> {
        self.writers = Writers::None;
        self.refresh_all()?;
        let contents = Contents { repo, store: &self.snapshots.store };
        let areas = self.folder.join(AREAS);
        restore(&mut self.live, target, &areas, &contents)?;
        if self.watches.is_none() && !self.live.has_at_most(SMALL_TREE) {
            self.watches = Watches::open(&areas, self.one_of);
        }
        self.watches.iter().for_each(|watches| watches.cover(&mut self.live, &areas));
        Ok(wait_for_clock(&self.lock)?)
    }

    /// Keeps the areas as they are now, with the git trees that [`Snapshot`] describes.
    pub fn snapshot(
        &mut self,
        entry: SnapshotEntry,
        checkout: Oid,
        baseline: Oid,
        prompt_changes: impl FnOnce(&Self, &Node) -> Digest,
    ) -> Result<Arc<Snapshot>> {
        self.refresh_all()?;
        let earlier = self.snapshots.latest();
        let areas = self.folder.join(AREAS);
        let root = self.snapshots.store.snapshot(
            &mut self.live,
            &areas,
            earlier.as_ref().map(|s| &s.root),
        )?;
        let changes = prompt_changes(self, &root);
        self.snapshots.insert(entry, Snapshot::new(root, checkout, baseline, changes)?)
    }

    /// Removes what the last run left. The snapshots stay.
    pub fn empty(&mut self) -> Result<()> {
        (self.live, self.watches, self.warm_for) = (Node::default(), None, None);
        remove_path(&self.folder.join(AREAS))?;
        Ok(create_areas(&self.folder)?)
    }

    /// Forgets and removes everything, for when any of it is in doubt.
    pub fn wipe(&mut self) -> Result<()> {
        self.empty()?;
        self.snapshots.clear()
    }

    /// Lets the next process reuse the files. Without this it only starts more slowly.
    pub fn save(&self) -> Result<()> {
        self.snapshots.save()?;
        write_cached(&self.folder.join(LIVE_FILE), &self.live)
    }

    pub fn remove_private(&self, name: &str) -> io::Result<()> {
        thunderjar_common::durable::if_found(fs::remove_file(self.private(name))).map(drop)
    }
}
