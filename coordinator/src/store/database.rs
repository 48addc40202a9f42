//! Opens the data folder, and makes writes to it durable.

use std::{
    collections::HashMap,
    fs::{
        File, TryLockError, {self},
    },
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, Weak},
};

use anyhow::{Context, Result, ensure};
use thunderjar_common::{blobs::BlobDir, durable};

use super::documents::Documents;

pub(super) const FORMAT_VERSION: u32 = 2;
pub(super) const FORMAT_FILE: &str = "format";
pub(super) const DOCUMENTS_FILE: &str = "documents";
pub(super) const ASSETS_DIR: &str = "assets";
pub(super) const ARTIFACTS_DIR: &str = "artifacts";
pub(super) const INDEX_DIR: &str = "index";

/// sled moves larger values to files that it never syncs.
const LARGEST_VALUE: usize = 4000;
const CACHE_BYTES: u64 = 32 << 20;

#[derive(Debug, thiserror::Error)]
#[error("another coordinator is using {}; stop it, or choose another --data folder", .0.display())]
pub struct StoreBusy(PathBuf);

pub struct Store {
    pub assets: BlobDir,
    pub artifacts: BlobDir,
    pub(super) folder: PathBuf,
    pub(super) index: sled::Db,
    pub(super) documents: Documents,
    writer: Mutex<Writer>,
    /// sled's own flush stops short of fsync.
    index_file: File,
    _lock: File,
}

/// What each key held before its first change since a backup began. `None` if it was not there.
pub(super) type Originals = Mutex<HashMap<Vec<u8>, Option<sled::IVec>>>;

/// Whoever holds it is the only one to change the index.
#[derive(Default)]
pub(super) struct Writer {
    pub backups: Vec<Weak<Originals>>,
}

/// Changes to the index that become visible, and durable, together.
#[derive(Default)]
pub(super) struct Changes(Vec<(Vec<u8>, Option<Vec<u8>>)>);

impl Changes {
    pub fn set(&mut self, key: Vec<u8>, value: Vec<u8>) -> Result<()> {
        ensure!(
            key.len() + value.len() <= LARGEST_VALUE,
            "a record of {} bytes is too large",
            value.len()
        );
        self.0.push((key, Some(value)));
        Ok(())
    }

    pub fn remove(&mut self, key: Vec<u8>) {
        self.0.push((key, None));
    }
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_folder(folder)
            .with_context(|| format!("cannot open the store in {}", folder.display()))
    }

    fn open_folder(folder: &Path) -> Result<Self> {
        let format = read_format(folder)?;
        durable::create_private_dir(folder)?;
        let lock = File::create(folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(StoreBusy(folder.to_owned()).into()),
            other => other?,
        }
        // An older Thunderjar could not read the plans that this one writes.
        if format != Some(FORMAT_VERSION) {
            durable::write(&folder.join(FORMAT_FILE), format!("{FORMAT_VERSION}\n").as_bytes())?;
        }
        let index_dir = folder.join(INDEX_DIR);
        let config =
            sled::Config::new().path(&index_dir).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        let store = Self {
            assets: BlobDir::open(folder.join(ASSETS_DIR))?,
            artifacts: BlobDir::open(folder.join(ARTIFACTS_DIR))?,
            folder: folder.to_owned(),
            index: config.open()?,
            documents: Documents::open(&folder.join(DOCUMENTS_FILE))?,
            index_file: File::open(index_dir.join("db"))?,
            writer: Mutex::default(),
            _lock: lock,
        };
        // What a killed process wrote but never synced is about to be served as stored.
        store.index_file.sync_data()?;
        durable::sync_dir(&index_dir)?;
        durable::sync_dir(folder)?;
        Ok(store)
    }

    pub(super) fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().expect("no holder panics")
    }

    /// Documents must be synced first, so that no record points past the end of their file.
    pub(super) fn commit(&self, writer: &mut Writer, changes: Changes) -> Result<()> {
        writer.backups.retain(|backup| backup.strong_count() > 0);
        for originals in writer.backups.iter().filter_map(Weak::upgrade) {
            let mut originals = originals.lock().expect("no holder panics");
            for (key, _) in &changes.0 {
                originals.entry(key.clone()).or_insert(self.index.get(key)?);
            }
        }
        let mut batch = sled::Batch::default();
        for (key, value) in changes.0 {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        self.index.apply_batch(batch)?;
        self.index.flush()?;
        Ok(self.index_file.sync_data()?)
    }
}

/// `None` if the folder holds no store. It changes nothing.
pub(super) fn read_format(folder: &Path) -> Result<Option<u32>> {
    let Some(text) = durable::if_found(fs::read_to_string(folder.join(FORMAT_FILE)))? else {
        return Ok(None);
    };
    let version: u32 =
        text.trim().parse().context("its `format` file is damaged; restore a backup")?;
    ensure!(
        version <= FORMAT_VERSION,
        "it has format {version} and this Thunderjar reads up to {FORMAT_VERSION}; upgrade Thunderjar"
    );
    Ok(Some(version))
}
