//! Moves blobs to and from a coordinator, in chunks.

use std::io;

use thunderjar_proto::{BlobKind, GetRequest, PutRequest};
use tokio::io::AsyncRead;
use tokio_stream::StreamExt;
use tokio_util::io::ReaderStream;
use tonic::Status;

use crate::{connect::Connection, ids::BlobId, limits::CHUNK_BYTES};

impl Connection {
    pub async fn put_blob(
        &self,
        kind: BlobKind,
        id: &BlobId,
        content: impl AsyncRead + Send + 'static,
    ) -> Result<(), Status> {
        let first = PutRequest { kind: kind.into(), id: id.to_string(), ..Default::default() };
        // A failed read ends the stream early, and the coordinator refuses the wrong hash.
        let chunks = ReaderStream::with_capacity(content, CHUNK_BYTES)
            .map_while(|chunk| Some(PutRequest { chunk: chunk.ok()?, ..Default::default() }));
        self.blobs().put(tokio_stream::once(first).chain(chunks)).await.map(drop)
    }

    /// The outer error is the coordinator's; the inner one is `receive`'s.
    pub async fn get_blob(
        &self,
        kind: BlobKind,
        id: &BlobId,
        mut receive: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<io::Result<()>, Status> {
        let request = GetRequest { kind: kind.into(), id: id.to_string() };
        let mut chunks = self.blobs().get(request).await?.into_inner();
        while let Some(message) = chunks.message().await? {
            if let Err(error) = receive(&message.chunk) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }
}
