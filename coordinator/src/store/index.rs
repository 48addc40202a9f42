//! The sled index. sled drops what follows a damaged record without a word, so its files are used
//! only if they are exactly those that the last coordinator closed. Otherwise it is built anew.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use thunderjar_common::durable::if_found;

use super::{
    catalog::{Catalog, Records},
    keys::Table,
};

pub const INDEX_DIR: &str = "index";
const OLD_INDEX_DIR: &str = "index.old";
const SEAL_FILE: &str = "index.seal";
const CACHE_BYTES: u64 = 32 << 20;
/// How long the readers of an index that is being closed may take to leave.
const READER_PATIENCE: Duration = Duration::from_secs(2);

/// Describes a closed index. It needs no sync: if it or the index is not whole, they do not match.
#[derive(Serialize, Deserialize)]
struct Seal {
    catalog_length: u64,
    /// So the length is known even where the index is damaged.
    length_checksum: u32,
    checksum: u32,
}

fn length_checksum(length: u64) -> u32 {
    crc32fast::hash(&length.to_be_bytes())
}

fn add_files(path: &Path, hasher: &mut crc32fast::Hasher, buffer: &mut [u8]) -> io::Result<()> {
    hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        return paths.iter().try_for_each(|path| add_files(path, hasher, buffer));
    }
    let mut file = File::open(path)?;
    loop {
        match file.read(buffer)? {
            0 => return Ok(()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

fn checksum(folder: &Path) -> io::Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    add_files(&folder.join(INDEX_DIR), &mut hasher, &mut vec![0; 1 << 18])?;
    Ok(hasher.finalize())
}

pub fn is_index_error(error: &anyhow::Error) -> bool {
    error.is::<sled::Error>()
}

pub fn open_sled(folder: &Path) -> sled::Result<sled::Db> {
    let config = sled::Config::new().path(folder.join(INDEX_DIR));
    config.cache_capacity(CACHE_BYTES).flush_every_ms(None).open()
}

/// The record that says how much of the catalog an index holds. It is in no commit.
pub fn position(catalog: &Catalog) -> (Vec<u8>, Vec<u8>) {
    (Table::Position.key([]), catalog.length().to_be_bytes().into())
}

/// Returns the index, and what had to be done to have it.
pub fn open(folder: &Path, catalog: &mut Catalog) -> Result<(sled::Db, Vec<String>)> {
    let seal = fs::read(folder.join(SEAL_FILE)).ok();
    let seal = seal.and_then(|json| serde_json::from_slice::<Seal>(&json).ok());
    let sound = seal.as_ref().filter(|it| it.length_checksum == length_checksum(it.catalog_length));
    let known_length = sound.map(|seal| seal.catalog_length);
    // Opening the index changes its files, so all else is checked first.
    if let Some(seal) = sound
        && catalog.both_end_at(seal.catalog_length)
        && checksum(folder).is_ok_and(|sum| sum == seal.checksum)
        && let Ok(index) = open_sled(folder)
        && let (key, length) = position(catalog)
        && index.get(key).is_ok_and(|held| held.as_deref() == Some(&length))
    {
        fs::remove_file(folder.join(SEAL_FILE))?;
        return Ok((index, Vec::new()));
    }

    let had_index = folder.join(INDEX_DIR).exists();
    let replay = catalog.recover(known_length.unwrap_or(0))?;
    if_found(fs::remove_file(folder.join(SEAL_FILE)))?;
    let mut repairs = Vec::from_iter(replay.mended.iter().map(|name| mended(name)));
    if catalog.length() > 0 {
        let (state, copy) = match (had_index, seal) {
            (false, _) => ("was missing", String::new()),
            (true, None) => {
                ("was not closed cleanly", format!("; the old one is `{OLD_INDEX_DIR}`"))
            }
            (true, Some(_)) => ("was damaged", format!("; the old one is `{OLD_INDEX_DIR}`")),
        };
        repairs.push(format!("the index {state}, and has been rebuilt in full{copy}"));
    }
    Ok((rebuild(folder, catalog, replay.records)?, repairs))
}

pub fn mended(catalog_file: &str) -> String {
    format!("`{catalog_file}` was short or damaged, and has been mended from its twin")
}

/// Sets any index aside, and builds one of `records`.
pub fn rebuild(folder: &Path, catalog: &Catalog, records: Records) -> Result<sled::Db> {
    let [current, old] = [INDEX_DIR, OLD_INDEX_DIR].map(|name| folder.join(name));
    if current.exists() {
        wait_until_closed(folder).ok();
        if_found(fs::remove_dir_all(&old))?;
        fs::rename(&current, old)?;
    }
    let built = open_sled(folder).and_then(|index| {
        let mut records = records.into_iter().chain([position(catalog)]);
        records.try_for_each(|(key, value)| index.insert(key, value).map(drop))?;
        index.flush().map(|_| index)
    });
    // Or the next start would put this half in the place of the old index.
    built
        .inspect_err(|_| drop(fs::remove_dir_all(current)))
        .context("cannot build the index; free some disk space if it is full")
}

/// sled holds a lock on its file until its last thread has let go of it.
fn wait_until_closed(folder: &Path) -> Result<()> {
    let (file, started) = (File::open(folder.join(INDEX_DIR).join("db"))?, Instant::now());
    while file.try_lock().is_err() {
        anyhow::ensure!(started.elapsed() < READER_PATIENCE, "the index is still being read");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

pub fn close(folder: &Path, index: sled::Db, catalog: &Catalog) -> Result<()> {
    index.flush()?;
    drop(index);
    wait_until_closed(folder)?;
    let (catalog_length, checksum) = (catalog.length(), checksum(folder)?);
    let seal = Seal { catalog_length, length_checksum: length_checksum(catalog_length), checksum };
    Ok(fs::write(folder.join(SEAL_FILE), serde_json::to_vec(&seal)?)?)
}
