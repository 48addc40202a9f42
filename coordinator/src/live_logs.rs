//! The logs of running attempts. They are a courtesy: the whole log arrives with the result.

use std::{
    fs::{
        File, {self},
    },
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
};

use thunderjar_common::{
    durable::{create_private_dir, if_found},
    ids::AttemptId,
    limits::{CHUNK_BYTES, LOG_HEAD_BYTES},
};

#[derive(Clone)]
pub struct LiveLogs(PathBuf);

impl LiveLogs {
    /// Starts empty, since every worker sends its logs again on a new stream.
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        if_found(fs::remove_dir_all(&folder))?;
        create_private_dir(&folder)?;
        Ok(Self(folder))
    }

    fn path(&self, attempt: &AttemptId) -> PathBuf {
        self.0.join(attempt.to_string())
    }

    pub fn write(&self, attempt: &AttemptId, offset: u64, text: &[u8]) -> io::Result<()> {
        if offset > 4 * LOG_HEAD_BYTES {
            return Ok(());
        }
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.path(attempt))?
            .write_all_at(text, offset)
    }

    /// Opens the log so that it stays readable after the attempt ends.
    pub fn reader(&self, attempt: &AttemptId) -> io::Result<LiveLog> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.path(attempt))?;
        Ok(LiveLog { file, offset: 0 })
    }

    pub fn remove(&self, attempt: &AttemptId) {
        fs::remove_file(self.path(attempt)).ok();
    }
}

pub struct LiveLog {
    file: File,
    offset: u64,
}

impl LiveLog {
    /// Empty once the reader has caught up.
    pub fn next_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut chunk = vec![0; CHUNK_BYTES];
        let length = self.file.read_at(&mut chunk, self.offset)?;
        chunk.truncate(length);
        self.offset += length as u64;
        Ok(chunk)
    }
}
