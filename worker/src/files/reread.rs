//! Checks files by their bytes, where their stamps can miss a write.

use std::{
    ffi::OsStr,
    io::{
        Read, {self},
    },
    os::fd::BorrowedFd,
    path::Path,
};

use git2::{ObjectType, Oid};

use super::{Content, beneath::open_file, with_lf};

/// In tmpfs and ramfs, a write through a mapping may leave a file's times as they were.
pub fn stamps_miss_writes(folder: &Path) -> bool {
    const IN_MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];
    rustix::fs::statfs(folder).is_ok_and(|system| IN_MEMORY.contains(&(system.f_type as u32)))
}

/// False only if the file is known to have had other bytes.
pub fn still_holds(dir: BorrowedFd, name: &OsStr, content: &Content) -> io::Result<bool> {
    let Some(mut file) = open_file(dir, name)? else { return Ok(false) };
    Ok(match content {
        Content::Stored { hash, .. } => {
            blake3::Hasher::new().update_reader(file)?.finalize() == *hash
        }
        Content::Git { oid, crlf } => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let bytes = if *crlf { with_lf(&bytes) } else { bytes };
            Oid::hash_object(ObjectType::Blob, &bytes).is_ok_and(|found| found.as_bytes() == oid)
        }
        Content::Unread => true,
    })
}
