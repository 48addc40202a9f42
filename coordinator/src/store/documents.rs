//! Plans, results and small artifacts, end to end in a file that only grows. One sync covers a
//! whole group of them, which a file for each could not offer.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::{Mutex, MutexGuard},
};

use anyhow::Result;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DocumentRef {
    offset: u64,
    length: u32,
}

pub struct Documents {
    file: File,
    length: Mutex<u64>,
}

impl Documents {
    /// A tail that a crash tore stays in place: nothing points into it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        Ok(Self { length: Mutex::new(file.metadata()?.len()), file })
    }

    pub fn bytes(&self, at: DocumentRef) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; at.length as usize];
        self.file.read_exact_at(&mut bytes, at.offset)?;
        Ok(bytes)
    }

    pub fn read<T: DeserializeOwned>(&self, at: DocumentRef) -> Result<T> {
        Ok(serde_json::from_slice(&self.bytes(at)?)?)
    }

    pub fn appender(&self) -> Appender<'_> {
        let length = self.length.lock().expect("an appender never panics");
        Appender { file: &self.file, length, pending: Vec::new() }
    }
}

pub struct Appender<'a> {
    file: &'a File,
    length: MutexGuard<'a, u64>,
    pending: Vec<u8>,
}

impl Appender<'_> {
    pub fn push(&mut self, document: &impl Serialize) -> Result<DocumentRef> {
        self.push_bytes(&serde_json::to_vec(document)?)
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<DocumentRef> {
        let offset = *self.length + self.pending.len() as u64;
        self.pending.extend(bytes);
        // So that a person can still find a result with a text tool.
        self.pending.push(b'\n');
        Ok(DocumentRef { offset, length: bytes.len().try_into()? })
    }

    /// Returns the file's new length once everything is on disk.
    pub fn sync(mut self) -> io::Result<u64> {
        if !self.pending.is_empty() {
            self.file.write_all_at(&self.pending, *self.length)?;
            self.file.sync_data()?;
            *self.length += self.pending.len() as u64;
        }
        Ok(*self.length)
    }
}
