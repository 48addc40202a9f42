//! Patches, logs, transcripts and backups.

use std::{io, path::Path};
use thunderjar_common::{git::mended_patch, result::RunResult};

use anyhow::Result;
use thunderjar_common::{
    ids::{BlobId, ResultId},
    query::ArtifactPart,
};
use thunderjar_proto as proto;
use thunderjar_proto::BlobKind;
use tokio_stream::{Stream, StreamExt};
use tonic::{Code, codegen::Bytes};

use super::{Client, if_stored};

impl Client {
    /// Without an offset, the artifact's end.
    pub async fn artifact_part(
        &self,
        id: &BlobId,
        offset: Option<u64>,
        length: u32,
    ) -> Result<Option<ArtifactPart>> {
        let request = proto::ReadArtifactRequest { id: id.to_string(), offset, length };
        let read = if_stored(self.answer(self.connection.client().read_artifact(request)).await)?;
        Ok(read.map(|read| ArtifactPart {
            bytes: read.part.into(),
            offset: read.offset,
            size: read.size,
        }))
    }

    pub async fn artifact_stream(
        &self,
        id: &BlobId,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let request = proto::GetRequest { kind: BlobKind::Artifact.into(), id: id.to_string() };
        Ok(self.answer(self.connection.blobs().get(request)).await?.map(|it| Ok(it?.chunk)))
    }

    /// Returns false if no such run is in progress.
    pub async fn tail_log(
        &self,
        id: &ResultId,
        follow: bool,
        mut receive: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        match self
            .connection
            .client()
            .tail_log(proto::TailLogRequest { id: id.to_string(), follow })
            .await
        {
            Err(status) if status.code() == Code::NotFound => Ok(false),
            called => self
                .each(self.answer(async { called }).await?, |message| receive(&message.text))
                .await
                .map(|()| true),
        }
    }

    pub async fn artifact(
        &self,
        id: &BlobId,
        receive: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        Ok(self
            .connection
            .get_blob(BlobKind::Artifact, id, receive)
            .await
            .map_err(|status| self.explain(status))??)
    }

    /// `None` if there is no id, or if the result was imported without its files.
    pub async fn whole_artifact(&self, id: Option<&BlobId>) -> Result<Option<Vec<u8>>> {
        let Some(id) = id else { return Ok(None) };
        let mut bytes = Vec::new();
        let read = self.artifact(id, |chunk| io::Write::write_all(&mut bytes, chunk)).await;
        Ok(if_stored(read)?.map(|()| bytes))
    }

    /// In a form that `git apply` takes, which some that 0.1.0 stored are not.
    pub async fn patch(&self, result: &RunResult) -> Result<Option<Vec<u8>>> {
        Ok(self.whole_artifact(result.artifacts.patch.as_ref()).await?.map(mended_patch))
    }

    /// The file appears only once it is whole.
    pub async fn backup(&self, path: &Path) -> Result<()> {
        let mut file = thunderjar_common::durable::temporary_beside(path)?;
        let stream = self.answer(self.connection.client().backup(proto::BackupRequest {})).await?;
        self.each(stream, |message| Ok(io::Write::write_all(&mut file, &message.chunk)?)).await?;
        Ok(thunderjar_common::durable::persist(file, path)?)
    }
}
