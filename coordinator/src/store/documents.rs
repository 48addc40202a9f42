//! Plans, results and small artifacts, end to end in a file that only grows. One sync covers a
//! whole group of them, which a file for each could not offer.

use std::{fs::File, io, ops::Range, os::unix::fs::FileExt, path::Path};

use anyhow::Result;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Debug, thiserror::Error)]
#[error("its stored bytes are damaged; `verify` lists all damage, and how to mend it")]
pub struct Damaged;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DocumentRef {
    offset: u64,
    length: u32,
    /// Format 1 had none.
    #[serde(default)]
    checksum: u32,
}

impl DocumentRef {
    pub fn of(offset: u64, bytes: &[u8]) -> Result<Self> {
        Ok(Self { offset, length: bytes.len().try_into()?, checksum: crc32fast::hash(bytes) })
    }

    pub fn range(self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.length)
    }
}

pub struct Documents(File);

impl Documents {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).create(true).truncate(false).open(path).map(Self)
    }

    pub fn length(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    pub fn unchecked(&self, at: DocumentRef) -> Option<Vec<u8>> {
        let mut bytes = vec![0; at.length as usize];
        self.0.read_exact_at(&mut bytes, at.offset).ok().map(|()| bytes)
    }

    pub fn bytes(&self, at: DocumentRef) -> Result<Vec<u8>, Damaged> {
        self.unchecked(at).filter(|bytes| crc32fast::hash(bytes) == at.checksum).ok_or(Damaged)
    }

    pub fn read<T: DeserializeOwned>(&self, at: DocumentRef) -> Result<T> {
        Ok(serde_json::from_slice(&self.bytes(at)?)?)
    }

    /// `at` with the checksum of its bytes, if they are sound by `is_sound`, and else with a wrong one.
    pub fn checksummed(
        &self,
        at: DocumentRef,
        is_sound: impl FnOnce(&[u8]) -> bool,
    ) -> DocumentRef {
        let bytes = self.unchecked(at).unwrap_or_default();
        let checksum = crc32fast::hash(&bytes);
        DocumentRef { checksum: if is_sound(&bytes) { checksum } else { !checksum }, ..at }
    }

    pub fn appender(&self, offset: u64) -> Appender<'_> {
        Appender { file: &self.0, offset, pending: Vec::new() }
    }

    /// The parts of the file that none of the `known` documents covers.
    fn gaps(&self, mut known: Vec<DocumentRef>) -> io::Result<Vec<Range<u64>>> {
        known.sort_by_key(|at| at.offset);
        let (mut from, end, mut gaps) = (0, self.length()?, Vec::new());
        for next in known.into_iter().map(DocumentRef::range).chain(std::iter::once(end..end)) {
            gaps.extend(Some(from..next.start.min(end)).filter(|gap| !gap.is_empty()));
            // Each document has a line break after it.
            from = from.max(next.end + 1);
        }
        Ok(gaps)
    }

    /// The offset and bytes of each part that none of the `known` documents covers.
    pub fn all_but(
        &self,
        known: Vec<DocumentRef>,
    ) -> io::Result<impl Iterator<Item = io::Result<(u64, Vec<u8>)>>> {
        Ok(self.gaps(known)?.into_iter().map(|Range { start, end }| {
            let mut bytes = vec![0; (end - start) as usize];
            self.0.read_exact_at(&mut bytes, start).map(|()| (start, bytes))
        }))
    }

    /// Writes over all but the `kept` documents, so nothing stays that was deleted, replaced or torn.
    pub fn erase_all_but(&self, kept: Vec<DocumentRef>) -> io::Result<()> {
        const STEP: u64 = 1 << 20;
        for gap in self.gaps(kept)? {
            for start in gap.clone().step_by(STEP as usize) {
                let mut bytes = vec![0; STEP.min(gap.end - start) as usize];
                self.0.read_exact_at(&mut bytes, start)?;
                if bytes.iter().any(|byte| !b"\0\n".contains(byte)) {
                    self.erase(start..start + bytes.len() as u64)?;
                }
            }
        }
        self.0.sync_all()
    }

    fn erase(&self, Range { start, end }: Range<u64>) -> io::Result<()> {
        self.0.write_all_at(&vec![0; (end - start) as usize], start)?;
        // Where the file system can, it takes the space back.
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags, fallocate};
            let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(&self.0, flags, start, end - start).ok();
        }
        Ok(())
    }
}

pub struct Appender<'a> {
    file: &'a File,
    offset: u64,
    pending: Vec<u8>,
}

impl Appender<'_> {
    pub fn push(&mut self, document: &impl Serialize) -> Result<DocumentRef> {
        self.push_bytes(&serde_json::to_vec(document)?)
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<DocumentRef> {
        let offset = self.offset + self.pending.len() as u64;
        self.pending.extend(bytes);
        // So that a person can still find a result with a text tool.
        self.pending.push(b'\n');
        DocumentRef::of(offset, bytes)
    }

    /// Returns the file's new length once everything is on disk.
    pub fn sync(self) -> io::Result<u64> {
        if !self.pending.is_empty() {
            self.file.write_all_at(&self.pending, self.offset)?;
            self.file.sync_data()?;
        }
        Ok(self.offset + self.pending.len() as u64)
    }
}
