//! Keeps the bytes of files that are not in git: one segment file for each snapshot that adds any.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::File,
    io::{
        BufWriter, Read, Seek, SeekFrom, Write, {self},
    },
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs;
use serde::{Deserialize, Serialize};

use super::{
    Beneath, Content, Kind, Node,
    beneath::{mode, open_dir, open_file},
    tree::{Stamp, TreeVersion},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SegmentId(u64);

pub struct FileStore(pub PathBuf);

/// Files up to this size are read once, into memory; larger ones are read twice.
const SMALL_FILE_BYTES: u64 = 1 << 20;

impl FileStore {
    pub fn path(&self, SegmentId(id): SegmentId) -> PathBuf {
        self.0.join(format!("{id:016x}.pack"))
    }

    pub fn used_by(tree: &Node) -> BTreeSet<SegmentId> {
        let mut segments = BTreeSet::new();
        tree.visit(&|_| true, &mut |_, node| {
            if let Kind::File(Content::Stored { segment, .. }) = node.kind {
                segments.insert(segment);
            }
        });
        segments
    }

    /// Segments are not synced, so their bytes are checked on the way out.
    pub fn copy(&self, content: &Content, to: &mut impl Write) -> Result<()> {
        let Content::Stored { hash, segment, offset, length } = *content else {
            bail!("a file's bytes were never kept")
        };
        let mut file = File::open(self.path(segment))?;
        file.seek(SeekFrom::Start(offset))?;
        let (mut file, mut hasher) = (file.take(length), blake3::Hasher::new());
        let mut buffer = vec![0; length.min(SMALL_FILE_BYTES) as usize];
        while let read @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..read]);
            to.write_all(&buffer[..read])?;
        }
        ensure!(hasher.finalize() == hash, "a snapshot is damaged");
        Ok(())
    }

    /// Keeps the unread files of `live`, a fresh description of `folder`, and returns the snapshot.
    /// Bytes that `earlier` already has are not kept again.
    pub fn snapshot(&self, live: &mut Node, folder: &Path, earlier: Option<&Node>) -> Result<Node> {
        let segment = SegmentId(rand::random());
        let file =
            BufWriter::with_capacity(SMALL_FILE_BYTES as usize, File::create(self.path(segment))?);
        let known = earlier.map(stored_in).unwrap_or_default();
        let mut writer = SegmentWriter { segment, file, length: 0, known, buffer: Vec::new() };
        let snapshot = writer.dir(Beneath::open(folder)?.as_fd(), live)?;
        writer.file.flush()?;
        Ok(snapshot)
    }
}

fn stored_in(tree: &Node) -> HashMap<[u8; 32], Content> {
    let mut stored = HashMap::new();
    tree.visit(&|_| true, &mut |_, node| {
        if let Kind::File(content @ Content::Stored { hash, .. }) = node.kind {
            stored.insert(hash, content);
        }
    });
    stored
}

struct SegmentWriter {
    segment: SegmentId,
    file: BufWriter<File>,
    length: u64,
    known: HashMap<[u8; 32], Content>,
    buffer: Vec<u8>,
}

impl SegmentWriter {
    fn dir(&mut self, dir: BorrowedFd, live: &mut Node) -> Result<Node> {
        let (mut entries, version) =
            (BTreeMap::new(), live.version().or_else(|| Some(TreeVersion::random())));
        for (name, node) in live.entries_mut().into_iter().flatten() {
            let copy = match node.kind {
                Kind::Other => continue,
                Kind::Dir { .. } => {
                    let child = open_dir(dir, name, node.mode, 0o500)?;
                    let copy = self.dir(child.as_fd(), node)?;
                    if node.mode & 0o500 != 0o500 {
                        fs::fchmod(&child, mode(node.mode))?;
                    }
                    copy
                }
                Kind::File(Content::Unread) => {
                    let mut file =
                        open_file(dir, name)?.context("a file vanished during a snapshot")?;
                    let metadata = file.metadata()?;
                    let kind = Kind::File(self.file(&mut file, metadata.len())?);
                    // A file with other names stays unread, so a restore gives it a copy of its own.
                    if metadata.nlink() == 1 {
                        (node.kind, node.stamp) =
                            (kind.clone(), Some(Stamp::of(&fs::fstat(&file)?)));
                    }
                    Node { kind, ..*node }
                }
                _ => node.clone(),
            };
            entries.insert(name.clone(), Node { stamp: None, ..copy });
        }
        Ok(Node { kind: Kind::Dir { entries, touched: false, version }, stamp: None, ..*live })
    }

    fn file(&mut self, file: &mut File, length: u64) -> io::Result<Content> {
        let is_small = length <= SMALL_FILE_BYTES;
        let hash = if is_small {
            self.buffer.resize(length as usize, 0);
            file.read_exact(&mut self.buffer)?;
            blake3::hash(&self.buffer)
        } else {
            blake3::Hasher::new().update_reader(&*file)?.finalize()
        };
        if let Some(content) = self.known.get(hash.as_bytes()) {
            return Ok(*content);
        }
        if is_small {
            self.file.write_all(&self.buffer)?;
        } else {
            file.rewind()?;
            io::copy(&mut file.take(length), &mut self.file)?;
        }
        let content = Content::Stored {
            hash: hash.into(),
            segment: self.segment,
            offset: self.length,
            length,
        };
        self.length += length;
        self.known.insert(hash.into(), content);
        Ok(content)
    }
}
