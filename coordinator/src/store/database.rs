//! Opens the data folder, and makes writes to it durable.

use super::salvage;
use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, RwLock},
    time::{Duration, SystemTime},
};
use thunderjar_common::words::count;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use thunderjar_common::{blobs::BlobDir, durable};
use tokio::sync::Notify;

use super::{
    catalog::{Catalog, Changes, Records},
    documents::{Appender, Documents},
    format1, index,
    keys::Table,
};

pub(super) const FORMAT_VERSION: u32 = 2;
pub(super) const FORMAT_FILE: &str = "format";
pub(super) const DOCUMENTS_FILE: &str = "documents";
pub(super) const ASSETS_DIR: &str = "assets";
pub(super) const ARTIFACTS_DIR: &str = "artifacts";

#[derive(Debug, thiserror::Error)]
#[error("another coordinator is using {}; stop it, or choose another --data folder", .0.display())]
pub struct StoreBusy(PathBuf);

#[derive(Debug, thiserror::Error)]
#[error("the coordinator is stopping")]
pub struct StoreClosed;

pub struct Store {
    pub assets: BlobDir,
    pub artifacts: BlobDir,
    /// What was mended as it opened.
    pub repairs: Vec<String>,
    /// Fires if the index turns out to be damaged while in use. The next start rebuilds it.
    pub index_failed: Notify,
    pub(super) folder: PathBuf,
    pub(super) documents: Documents,
    /// Written while bytes are erased, and read by whoever goes through all of them.
    pub(super) erasing: RwLock<()>,
    /// `None` once it is closed.
    index: RwLock<Option<sled::Db>>,
    writer: Mutex<Writer>,
    _lock: File,
}

/// Whoever holds it is the only one to change the store.
pub(super) struct Writer {
    pub catalog: Catalog,
    pub ends: Ends,
}

/// How far the store has come.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ends {
    /// No offset is used twice, even if the file has been cut.
    pub documents: u64,
    newest_batch: Option<SystemTime>,
}

/// The makings of one commit.
pub(super) struct Transaction<'a> {
    pub changes: Changes,
    pub documents: Appender<'a>,
    pub writer: MutexGuard<'a, Writer>,
}

impl Transaction<'_> {
    /// The time, but later than that of every earlier batch however the clock has been set.
    pub fn next_batch_time(&mut self) -> SystemTime {
        let newest = &mut self.writer.ends.newest_batch;
        let after_newest = newest.map(|time| time + Duration::from_micros(1));
        *newest.insert(SystemTime::now().max(after_newest.unwrap_or(SystemTime::UNIX_EPOCH)))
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
        let documents = Documents::open(&folder.join(DOCUMENTS_FILE))?;
        let artifacts = BlobDir::open(folder.join(ARTIFACTS_DIR))?;
        let needs_catalog = !Catalog::exists(folder) && documents.length()? > 0;
        let mut salvaged = 0;
        let migrated = needs_catalog
            .then(|| {
                let listed = format1::read_index(folder, format)?;
                let mut records = format1::migrate(listed, &documents, &artifacts)?;
                salvaged = salvage::add_unlisted(&mut records, &documents)?;
                anyhow::Ok(records)
            })
            .transpose()?;
        // This comes first, since an older Thunderjar would write past the catalog.
        if format != Some(FORMAT_VERSION) {
            durable::write(&folder.join(FORMAT_FILE), format!("{FORMAT_VERSION}\n").as_bytes())?;
        }
        migrated.map(|records: Records| Catalog::create(folder, records)).transpose()?;
        let mut catalog = Catalog::open(folder)?;
        let (index, mut repairs) = index::open(folder, &mut catalog)?;
        if needs_catalog {
            repairs = vec![format!("the store has been upgraded to format {FORMAT_VERSION}")];
            if salvaged > 0 {
                let results = count(salvaged, "result");
                let outcome = "each is back, but its batch may be missing or short";
                repairs.push(format!("its old index had lost {results}; {outcome}"));
            }
        }
        let ends = index.get(Table::Ends.key([]))?.map(|json| serde_json::from_slice(&json));
        let mut ends: Ends = ends.transpose()?.unwrap_or_default();
        // A tail that a crash tore stays in place: nothing points into it.
        ends.documents = ends.documents.max(documents.length()?);
        durable::sync_dir(folder)?;
        Ok(Self {
            assets: BlobDir::open(folder.join(ASSETS_DIR))?,
            artifacts,
            repairs,
            index_failed: Notify::new(),
            folder: folder.to_owned(),
            documents,
            erasing: RwLock::default(),
            index: RwLock::new(Some(index)),
            writer: Mutex::new(Writer { catalog, ends }),
            _lock: lock,
        })
    }

    pub(super) fn index(&self) -> Result<sled::Db> {
        Ok(self.index.read().expect("no holder panics").clone().ok_or(StoreClosed)?)
    }

    fn take_index(&self) -> Option<sled::Db> {
        self.index.write().expect("no holder panics").take()
    }

    /// Leaves the index unsealed, and stops the coordinator.
    pub fn give_up_index(&self) {
        self.take_index();
        self.index_failed.notify_one();
    }

    pub(super) fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().expect("no holder panics")
    }

    pub(super) fn begin(&self) -> Transaction<'_> {
        let writer = self.writer();
        let documents = self.documents.appender(writer.ends.documents);
        Transaction { changes: Changes::default(), documents, writer }
    }

    /// Documents are synced first, so that no record points past the end of their file.
    pub(super) fn commit<'a>(
        &self,
        transaction: Transaction<'a>,
    ) -> Result<MutexGuard<'a, Writer>> {
        let Transaction { mut changes, documents, mut writer } = transaction;
        let index = self.index()?;
        if changes.0.is_empty() {
            return Ok(writer);
        }
        writer.ends.documents = documents.sync()?;
        changes.set_json(Table::Ends.key([]), &writer.ends)?;
        writer.catalog.append(&changes)?;
        let mut batch = sled::Batch::default();
        let (key, position) = index::position(&writer.catalog);
        batch.insert(key, position);
        for (key, value) in changes.0 {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        index.apply_batch(batch).inspect_err(|_| self.give_up_index())?;
        Ok(writer)
    }

    /// Spares the next start a rebuild of the index. Nothing is lost without it.
    pub fn close(&self) {
        let writer = self.writer();
        let closed = self.take_index().map(|it| index::close(&self.folder, it, &writer.catalog));
        if let Some(Err(error)) = closed {
            tracing::warn!("the next start will rebuild the index: {error:#}");
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}

/// `None` if the folder does not say. The file only keeps out older programs, so one that is
/// missing or damaged is written again.
pub(super) fn read_format(folder: &Path) -> Result<Option<u32>> {
    let bytes = durable::if_found(fs::read(folder.join(FORMAT_FILE)))?.unwrap_or_default();
    let version = String::from_utf8_lossy(&bytes).trim().parse().ok();
    let newer = version.filter(|version| *version > FORMAT_VERSION).unwrap_or_default();
    ensure!(
        newer == 0,
        "it has format {newer} and this Thunderjar reads up to {FORMAT_VERSION}; upgrade Thunderjar. If no newer one ever opened it, its file `{FORMAT_FILE}` is damaged; remove that"
    );
    Ok(version)
}
