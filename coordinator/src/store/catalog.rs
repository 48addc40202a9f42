//! Every change that was ever made to the index, in order. It is what the store knows; the index
//! only makes that quick to ask. Two files hold the same bytes, so that one mends the other.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use thunderjar_common::durable;

pub const CATALOG_FILES: [&str; 2] = ["catalog", "catalog.copy"];

/// A commit is this mark, its length, its checksum and then its changes.
const MARK: [u8; 4] = *b"\xf7TJ\n";
const HEADER_BYTES: usize = 12;

/// The whole of an index.
pub type Records = BTreeMap<Vec<u8>, Vec<u8>>;

/// Changes to the index that become visible, and durable, together. `None` removes its key.
#[derive(Default, Serialize, Deserialize)]
pub struct Changes(pub Vec<(Vec<u8>, Option<Vec<u8>>)>);

impl Changes {
    pub fn set(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.0.push((key, Some(value)));
    }

    pub fn set_json(&mut self, key: Vec<u8>, value: &impl Serialize) -> Result<()> {
        self.set(key, serde_json::to_vec(value)?);
        Ok(())
    }

    pub fn remove(&mut self, key: Vec<u8>) {
        self.0.push((key, None));
    }

    fn encode(&self, offset: u64) -> Result<Vec<u8>> {
        let body = postcard::to_stdvec(self)?;
        let length = u32::try_from(body.len())?.to_le_bytes();
        Ok([&MARK[..], &length, &checksum(offset, &body), &body].concat())
    }
}

/// With the offset in it, a commit is sound only in its own place.
fn checksum(offset: u64, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&offset.to_le_bytes());
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// The commit that starts at `offset`, if a sound one does.
fn commit_at(file: &File, offset: u64, end: u64) -> Option<Vec<u8>> {
    let mut commit = vec![0; HEADER_BYTES];
    file.read_exact_at(&mut commit, offset).ok()?;
    let length = HEADER_BYTES + u32::from_le_bytes(commit[4..8].try_into().ok()?) as usize;
    (commit.starts_with(&MARK) && offset + length as u64 <= end).then_some(())?;
    commit.resize(length, 0);
    file.read_exact_at(&mut commit, offset).ok()?;
    (commit[8..HEADER_BYTES] == checksum(offset, &commit[HEADER_BYTES..])).then_some(commit)
}

pub struct Catalog {
    files: [File; 2],
    length: u64,
}

/// What a catalog comes to.
pub struct Replay {
    pub records: Records,
    /// The files that lacked a commit, and now have it again.
    pub mended: Vec<&'static str>,
    length: u64,
}

impl Catalog {
    pub fn exists(folder: &Path) -> bool {
        CATALOG_FILES.iter().any(|name| folder.join(name).exists())
    }

    /// Starts a catalog from an index. It appears whole or not at all.
    pub fn create(folder: &Path, records: Records) -> Result<()> {
        const RECORDS_PER_COMMIT: usize = 1000;
        let path = folder.join(CATALOG_FILES[0]);
        let (mut file, mut length) = (durable::temporary_beside(&path)?, 0);
        let mut records = records.into_iter().map(|(key, value)| (key, Some(value))).peekable();
        while records.peek().is_some() {
            let changes = Changes(records.by_ref().take(RECORDS_PER_COMMIT).collect());
            let commit = changes.encode(length)?;
            file.write_all(&commit)?;
            length += commit.len() as u64;
        }
        durable::persist(file, &path)?;
        fs::copy(path, folder.join(CATALOG_FILES[1]))?;
        Ok(())
    }

    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let [first, copy] = CATALOG_FILES.map(|name| options.open(folder.join(name)));
        let files = [first?, copy?];
        Ok(Self { length: files[0].metadata()?.len().max(files[1].metadata()?.len()), files })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn both_end_at(&self, length: u64) -> bool {
        self.files.iter().all(|file| file.metadata().is_ok_and(|it| it.len() == length))
    }

    /// Reads it as it is now, while commits go on.
    pub fn snapshot(&self) -> io::Result<Self> {
        let files = [self.files[0].try_clone()?, self.files[1].try_clone()?];
        Ok(Self { files, length: self.length })
    }

    /// Returns once the changes are on disk. A copy that a power cut leaves short is mended later.
    pub fn append(&mut self, changes: &Changes) -> Result<()> {
        let commit = changes.encode(self.length)?;
        let written = self.files.iter().try_for_each(|it| it.write_all_at(&commit, self.length));
        if let Err(error) = written.and_then(|()| self.files[0].sync_data()) {
            self.files.iter().try_for_each(|file| file.set_len(self.length))?;
            return Err(error.into());
        }
        self.length += commit.len() as u64;
        Ok(())
    }

    /// Reads up to the first commit that neither file has, and mends each file from the other.
    fn read(&self) -> Result<Replay> {
        let mut replay = Replay { records: Records::new(), mended: Vec::new(), length: 0 };
        loop {
            let found = self.files.each_ref().map(|it| commit_at(it, replay.length, self.length));
            let Some(commit) = found.iter().flatten().next() else { return Ok(replay) };
            if let Some(broken) = found.iter().position(Option::is_none) {
                self.files[broken].write_all_at(commit, replay.length)?;
                let name = CATALOG_FILES[broken];
                replay.mended.extend((!replay.mended.contains(&name)).then_some(name));
            }
            for (key, value) in postcard::from_bytes::<Changes>(&commit[HEADER_BYTES..])?.0 {
                match value {
                    Some(value) => replay.records.insert(key, value),
                    None => replay.records.remove(&key),
                };
            }
            replay.length += commit.len() as u64;
        }
    }

    /// For a catalog that is in use, and so has no torn end.
    pub fn replay(&self) -> Result<Replay> {
        let replay = self.read()?;
        ensure!(replay.length == self.length, lost_at(replay.length));
        self.files[0].sync_data()?;
        Ok(replay)
    }

    /// Also drops a last commit that a crash tore, which was never acknowledged. The catalog is
    /// known to have reached `least_length`.
    pub fn recover(&mut self, least_length: u64) -> Result<Replay> {
        let replay = self.read()?;
        ensure!(replay.length >= least_length, lost_at(replay.length));
        for file in &self.files {
            let mut rest = vec![0; file.metadata()?.len().saturating_sub(replay.length) as usize];
            file.read_exact_at(&mut rest, replay.length)?;
            let marks = (replay.length..).zip(rest.windows(MARK.len()));
            let mut later = marks.filter(|(_, bytes)| *bytes == MARK);
            let goes_on = later.any(|(at, _)| commit_at(file, at, self.length).is_some());
            ensure!(!goes_on, lost_at(replay.length));
        }
        self.length = replay.length;
        for file in &self.files {
            file.set_len(self.length)?;
            file.sync_data()?;
        }
        Ok(replay)
    }
}

fn lost_at(offset: u64) -> String {
    let [first, copy] = CATALOG_FILES;
    format!("both `{first}` and `{copy}` are damaged at byte {offset}; restore a backup")
}
