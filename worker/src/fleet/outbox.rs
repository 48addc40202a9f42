//! Results that are on this machine's disk and not yet on the coordinator's.
//!
//! Each is one file, so one sync makes it durable: a line of JSON, then its artifacts.

use std::{
    fs::{
        File, {self},
    },
    io::{
        BufRead, BufReader, SeekFrom, Write, {self},
    },
    os::unix::fs::FileExt,
    path::PathBuf,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thunderjar_common::{
    connect::{Connection, until_answered},
    durable::{
        if_found, {self},
    },
    held_folder::HeldFolder,
    ids::{AttemptId, BlobId},
    limits::CHUNK_BYTES,
    result::{Artifacts, Execution},
};
use thunderjar_proto::{BlobKind, DeliverRequest, Wire};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tonic::{Code, Status};

use crate::attempt::Finished;

#[derive(Serialize, Deserialize)]
struct Header {
    execution: Execution,
    /// Of the artifacts that the execution names, in its order.
    lengths: Vec<u64>,
}

/// A local one is in the checkout, which may be renamed during a run.
pub struct Outbox(HeldFolder);

impl Outbox {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        durable::create_private_dir(&folder)?;
        HeldFolder::open(&folder).map(Self)
    }

    fn path(&self, attempt: &AttemptId) -> PathBuf {
        self.0.path().join(attempt.to_string())
    }

    pub fn waiting(&self) -> io::Result<Vec<AttemptId>> {
        let names = fs::read_dir(self.0.path())?.flatten().map(|entry| entry.file_name());
        Ok(names.filter_map(|name| name.to_str()?.parse().ok()).collect())
    }

    /// Returns once the result is on disk.
    pub fn put(&self, attempt: &AttemptId, finished: &Finished) -> Result<()> {
        let parts = [&finished.patch, &finished.log, &finished.transcript];
        let [patch, log, transcript] =
            parts.map(|bytes| (!bytes.is_empty()).then(|| BlobId::of(bytes)));
        let execution = Execution {
            artifacts: Artifacts { patch, log, transcript },
            ..finished.execution.clone()
        };
        let lengths =
            parts.iter().map(|bytes| bytes.len() as u64).filter(|&length| length > 0).collect();
        let mut header = serde_json::to_vec(&Header { execution, lengths })?;
        header.push(b'\n');
        durable::create_private_dir(&self.0.path())?;
        let mut file = tempfile::NamedTempFile::new_in(self.0.path())?;
        [&header].into_iter().chain(parts).try_for_each(|bytes| file.write_all(bytes))?;
        Ok(durable::persist(file, &self.path(attempt))?)
    }

    /// Returns once the coordinator has the result on disk, however long that takes. It fails
    /// only if this worker is not welcome there, and then the result stays.
    pub async fn deliver(
        &self,
        attempt: &AttemptId,
        connection: &Connection,
    ) -> Result<(), Status> {
        let path = self.path(attempt);
        match until_answered(|| self.send(attempt, connection)).await {
            Ok(()) => drop(fs::remove_file(path)),
            Err(status)
                if matches!(
                    status.code(),
                    Code::NotFound | Code::InvalidArgument | Code::DataLoss
                ) =>
            {
                let kept = path.with_extension("refused");
                tracing::warn!(%attempt, "the result was refused and is kept in {}: {}", kept.display(), status.message());
                fs::rename(path, kept).ok();
            }
            Err(status) => return Err(status),
        }
        Ok(())
    }

    async fn send(&self, attempt: &AttemptId, connection: &Connection) -> Result<(), Status> {
        let unreadable =
            |error: io::Error| Status::unavailable(format!("cannot read the outbox: {error}"));
        // Local workers share an outbox, so another may have delivered it.
        let Some(file) = if_found(File::open(self.path(attempt))).map_err(unreadable)? else {
            return Ok(());
        };
        let mut line = Vec::new();
        BufReader::new(&file).read_until(b'\n', &mut line).map_err(unreadable)?;
        let header: Header = serde_json::from_slice(&line)
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        let (mut offset, mut small_artifacts) = (line.len() as u64, Vec::new());
        for (id, length) in header.execution.artifacts.blobs().zip(header.lengths) {
            if length <= CHUNK_BYTES as u64 {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, offset).map_err(unreadable)?;
                small_artifacts.push(bytes.into());
            } else {
                let mut part = tokio::fs::File::from_std(file.try_clone().map_err(unreadable)?);
                part.seek(SeekFrom::Start(offset)).await.map_err(unreadable)?;
                connection.put_blob(BlobKind::Artifact, id, part.take(length)).await?;
            }
            offset += length;
        }
        connection
            .worker()
            .deliver(DeliverRequest {
                attempt_id: attempt.to_string(),
                execution: header.execution.to_wire(),
                small_artifacts,
            })
            .await
            .map(drop)
    }
}
