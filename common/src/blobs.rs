//! A folder of files that are named by their hash.

use std::{
    fs,
    io::{
        Write, {self},
    },
    path::PathBuf,
};

use tempfile::NamedTempFile;

use crate::{durable, ids::BlobId, limits::BLOB_BYTES};

#[derive(Clone, Debug)]
pub struct BlobDir(PathBuf);

impl BlobDir {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        durable::create_private_dir(&path)?;
        Ok(Self(path))
    }

    pub fn folder(&self) -> &std::path::Path {
        &self.0
    }

    pub fn path(&self, id: &BlobId) -> PathBuf {
        self.0.join(id.as_str())
    }

    pub fn has(&self, id: &BlobId) -> bool {
        self.path(id).exists()
    }

    /// Whether its file is there, with the bytes that its name promises.
    pub fn is_sound(&self, id: &BlobId) -> bool {
        fs::File::open(self.path(id)).and_then(BlobId::of_reader).is_ok_and(|found| found == *id)
    }

    /// Any other name in the folder is an upload in progress.
    pub fn ids(&self) -> io::Result<Vec<BlobId>> {
        let ids =
            fs::read_dir(&self.0)?.map(|it| Ok(it?.file_name().to_string_lossy().parse().ok()));
        ids.filter_map(io::Result::transpose).collect()
    }

    pub fn writer(&self, id: BlobId) -> io::Result<BlobWriter> {
        let file = NamedTempFile::new_in(&self.0)?;
        Ok(BlobWriter { path: self.path(&id), id, file, hasher: blake3::Hasher::new() })
    }
}

/// Receives a blob in chunks. Dropping it leaves nothing behind.
pub struct BlobWriter {
    id: BlobId,
    path: PathBuf,
    file: NamedTempFile,
    hasher: blake3::Hasher,
}

impl BlobWriter {
    pub fn append(&mut self, chunk: &[u8]) -> io::Result<()> {
        if self.hasher.update(chunk).count() > BLOB_BYTES {
            let message = format!("an upload may hold {} GiB at most", BLOB_BYTES >> 30);
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        self.file.write_all(chunk)
    }

    /// Returns once the blob is on disk.
    pub fn finish(self) -> io::Result<()> {
        if BlobId::from(self.hasher.finalize()) != self.id {
            let message = format!("the bytes sent for blob {} have another hash", self.id);
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        durable::persist(self.file, &self.path)
    }
}
