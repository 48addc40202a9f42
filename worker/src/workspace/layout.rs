//! A worker's data folder, and keeping it small.

use std::{
    fs::{
        File, {self},
    },
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use thunderjar_common::{
    blobs::BlobDir,
    durable::{
        create_private_dir, if_found, {self},
    },
    ids::{Digest, WorkerId},
    plan::RunSpec,
};

use super::Slot;
use crate::files::remove_path;

const ID_FILE: &str = "id";
const SLOTS: &str = "slots";
const CLONES: &str = "clones";
const DOWNLOADS: &str = "downloads";
const ASSETS: &str = "assets";
/// What several slots share. Any of it can be fetched again.
const CACHES: [&str; 3] = [CLONES, DOWNLOADS, ASSETS];

const MOST_REPAIRS: u32 = 30;
const REPAIR_PAUSE: Duration = Duration::from_millis(500);

const CACHE_BYTES: u64 = 20 << 30;
const CACHE_AGE: Duration = Duration::from_hours(30 * 24);

/// Several processes may share one: each claims the slots that it uses.
#[derive(Clone)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn open(path: &Path) -> Result<Self> {
        let create = || {
            CACHES
                .iter()
                .chain([&SLOTS])
                .try_for_each(|name| create_private_dir(&path.join(name)))?;
            path.canonicalize()
        };
        create()
            .map(Self)
            .with_context(|| format!("cannot create the worker's folder {}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn assets(&self) -> io::Result<BlobDir> {
        BlobDir::open(self.0.join(ASSETS))
    }

    pub fn cache_for(&self, spec: &RunSpec) -> PathBuf {
        self.0
            .join(CLONES)
            .join(Digest::of(&(&spec.project, &spec.environment.source.origin)).as_str())
    }

    /// Projects do not share downloads, so one cannot plant a package for another.
    pub fn downloads_for(&self, spec: &RunSpec) -> PathBuf {
        self.0.join(DOWNLOADS).join(Digest::of(&(&spec.project, &spec.environment.setup)).as_str())
    }

    /// The id of the one worker that owns this folder, and the lock that makes it the only one.
    pub fn identity(&self) -> Result<(WorkerId, File)> {
        let lock = File::create(self.0.join("owner.lock"))?;
        lock.try_lock().ok().with_context(|| {
            format!(
                "another worker is using {}; give each worker its own --data folder",
                self.0.display()
            )
        })?;
        let kept = if_found(fs::read_to_string(self.0.join(ID_FILE)))?;
        Ok((kept.map_or_else(|| self.new_id(), |id| Ok(id.parse()?))?, lock))
    }

    /// Draws an id, and keeps it in place of any other.
    pub fn new_id(&self) -> Result<WorkerId> {
        let id = WorkerId::random();
        durable::write(&self.0.join(ID_FILE), id.as_str().as_bytes())?;
        Ok(id)
    }

    /// Takes the first `count` slots that no other process holds.
    pub fn claim_slots(&self, count: u32) -> Result<Vec<Slot>> {
        let claims = self.slot_folders().map(|folder| Slot::claim(folder, count as usize));
        claims.filter_map(Result::transpose).take(count as usize).collect()
    }

    fn slot_folders(&self) -> impl Iterator<Item = PathBuf> {
        (0..).map(|number: u32| self.0.join(SLOTS).join(number.to_string()))
    }

    /// False once someone has begun to delete this folder, or the slot in it.
    pub fn is_whole(&self, slot: &Slot) -> bool {
        slot.is_whole() && CACHES.iter().all(|name| self.0.join(name).exists())
    }

    /// Makes again what has been deleted. Whoever deletes may still be at it, so this goes on until
    /// its work has lasted through a pause.
    pub fn repair(&self, slot: &mut Slot) -> Result<()> {
        let mut repaired = Ok(());
        for _ in 0..MOST_REPAIRS {
            if repaired.is_ok() && self.is_whole(slot) {
                break;
            }
            std::thread::sleep(REPAIR_PAUSE);
            repaired = Self::open(&self.0).and_then(|_| slot.renew(self.slot_folders()));
            std::thread::sleep(REPAIR_PAUSE);
        }
        repaired
    }

    /// Held during an attempt, so that the caches stay under it.
    pub fn use_caches(&self) -> io::Result<File> {
        let lock = File::create(self.0.join("caches.lock"))?;
        lock.lock_shared()?;
        Ok(lock)
    }

    /// Removes the caches that are stale or do not fit, least recently used first. It does
    /// nothing while any attempt runs.
    pub fn prune_caches(&self) -> io::Result<()> {
        self.prune_to(CACHE_BYTES)
    }

    fn prune_to(&self, mut room: u64) -> io::Result<()> {
        let lock = File::create(self.0.join("caches.lock"))?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        let mut entries = Vec::new();
        for cache in CACHES {
            for entry in fs::read_dir(self.0.join(cache))? {
                let entry = entry?;
                entries.push((entry.metadata()?.modified()?, entry.path()));
            }
        }
        entries.sort();
        for (used, path) in entries.into_iter().rev() {
            let is_fresh = room > 0 && used.elapsed().unwrap_or_default() < CACHE_AGE;
            match is_fresh.then(|| room.checked_sub(size_of_tree(&path))).flatten() {
                Some(left) => room = left,
                None => remove_path(&path)?,
            }
        }
        Ok(())
    }

    /// Returns how many slots went and how many stay.
    fn remove_unused_slots(&self) -> Result<(usize, usize)> {
        let (mut removed, mut kept) = (0, 0);
        for entry in fs::read_dir(self.0.join(SLOTS))? {
            let path = entry?.path();
            if path.is_dir() {
                *if Slot::remove_if_unused(&path)? { &mut removed } else { &mut kept } += 1;
            }
        }
        Ok((removed, kept))
    }

    /// Removes the slots that no process holds, and the caches unless an attempt runs.
    pub fn remove_all_unused(&self) -> Result<()> {
        self.remove_unused_slots()?;
        Ok(self.prune_to(0)?)
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        let stat = rustix::fs::statvfs(&self.0)?;
        Ok(stat.f_bavail * stat.f_frsize)
    }
}

/// Removes everything in a data folder that is not in use. Returns how many slots went and how
/// many stay.
pub fn clean(folder: &Path) -> Result<(usize, usize)> {
    let data = DataDir::open(folder)?;
    let (removed, kept) = data.remove_unused_slots()?;
    if kept == 0 {
        data.prune_to(0)?;
    }
    Ok((removed, kept))
}

/// Marks a cache as just used.
pub fn touch(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}

fn size_of_tree(path: &Path) -> u64 {
    let files = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    files.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum()
}
