//! Opens the data folder, and makes writes to it durable.

use std::{
    fs::{
        File, TryLockError, {self},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use thunderjar_common::{blobs::BlobDir, durable};

use super::documents::Documents;

pub(super) const FORMAT_VERSION: u32 = 1;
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
    /// sled's own flush stops short of fsync.
    index_file: File,
    _lock: File,
}

/// Changes to the index that become visible, and durable, together.
#[derive(Default)]
pub(super) struct Changes(sled::Batch);

impl Changes {
    pub fn set(&mut self, key: Vec<u8>, value: Vec<u8>) -> Result<()> {
        ensure!(
            key.len() + value.len() <= LARGEST_VALUE,
            "a record of {} bytes is too large",
            value.len()
        );
        self.0.insert(key, value);
        Ok(())
    }

    pub fn remove(&mut self, key: Vec<u8>) {
        self.0.remove(key);
    }
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_folder(folder)
            .with_context(|| format!("cannot open the store in {}", folder.display()))
    }

    fn open_folder(folder: &Path) -> Result<Self> {
        let is_new = !check_format(folder)?;
        durable::create_private_dir(folder)?;
        let lock = File::create(folder.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(StoreBusy(folder.to_owned()).into()),
            other => other?,
        }
        if is_new {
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
            _lock: lock,
        };
        // What a killed process wrote but never synced is about to be served as stored.
        store.index_file.sync_data()?;
        durable::sync_dir(&index_dir)?;
        durable::sync_dir(folder)?;
        Ok(store)
    }

    /// Documents must be synced first, so that no record points past the end of their file.
    pub(super) fn commit(&self, changes: Changes) -> Result<()> {
        self.index.apply_batch(changes.0)?;
        self.index.flush()?;
        Ok(self.index_file.sync_data()?)
    }
}

/// Returns whether the folder holds a store. It changes nothing.
pub(super) fn check_format(folder: &Path) -> Result<bool> {
    let Some(text) = durable::if_found(fs::read_to_string(folder.join(FORMAT_FILE)))? else {
        return Ok(false);
    };
    let version: u32 =
        text.trim().parse().context("its `format` file is damaged; restore a backup")?;
    ensure!(
        version <= FORMAT_VERSION,
        "it has format {version} and this Thunderjar reads up to {FORMAT_VERSION}; upgrade Thunderjar"
    );
    Ok(true)
}
