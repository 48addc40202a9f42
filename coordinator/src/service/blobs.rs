//! `BlobService`.

use std::io;

use thunderjar_common::{blobs::BlobDir, ids::BlobId, limits::CHUNK_BYTES};
use thunderjar_proto::{
    BlobKind, FindMissingRequest, FindMissingResponse, GetRequest, GetResponse, PutRequest,
    PutResponse, blob_service_server::BlobService,
};
use tokio::task::block_in_place;
use tokio_stream::StreamExt;
use tokio_util::io::ReaderStream;
use tonic::{Request, Response, Status, Streaming};

use super::{
    Services,
    auth::require,
    wire::{Replies, damaged, invalid, parse, parse_all},
};
use crate::credentials::Role;

pub const NO_SUCH_FILE: &str =
    "that file is not in this store; it was pruned, or its result was imported without it";

impl Services {
    fn writable(&self, kind: BlobKind, role: Option<Role>) -> Result<&BlobDir, Status> {
        match kind {
            BlobKind::Asset => require(Role::Client, role).map(|()| &self.store.assets),
            BlobKind::Artifact => require(Role::Worker, role).map(|()| &self.store.artifacts),
            BlobKind::Unspecified => Err(invalid("the blob's kind is not set")),
        }
    }
}

fn write_failed(error: io::Error) -> Status {
    match error.kind() {
        io::ErrorKind::InvalidData => invalid(error),
        // The sender keeps the blob and tries again, so a full disk loses nothing.
        _ => Status::unavailable(format!("the coordinator cannot write to its disk: {error}")),
    }
}

#[tonic::async_trait]
impl BlobService for Services {
    async fn find_missing(
        &self,
        request: Request<FindMissingRequest>,
    ) -> Result<Response<FindMissingResponse>, Status> {
        let blobs = self.writable(request.get_ref().kind(), request.extensions().get().copied())?;
        let ids: Vec<BlobId> = parse_all(&request.get_ref().ids)?;
        let ids = ids.iter().filter(|id| !blobs.has(id)).map(BlobId::to_string).collect();
        Ok(Response::new(FindMissingResponse { ids }))
    }

    async fn put(
        &self,
        request: Request<Streaming<PutRequest>>,
    ) -> Result<Response<PutResponse>, Status> {
        let role = request.extensions().get().copied();
        let mut messages = request.into_inner();
        let first = messages.message().await?.ok_or_else(|| invalid("the upload is empty"))?;
        let mut writer =
            self.writable(first.kind(), role)?.writer(parse(&first.id)?).map_err(write_failed)?;
        writer.append(&first.chunk).map_err(write_failed)?;
        while let Some(message) = messages.message().await? {
            writer.append(&message.chunk).map_err(write_failed)?;
        }
        block_in_place(|| writer.finish()).map_err(write_failed)?;
        Ok(Response::new(PutResponse {}))
    }

    type GetStream = Replies<GetResponse>;

    async fn get(&self, request: Request<GetRequest>) -> Result<Response<Self::GetStream>, Status> {
        let id: BlobId = parse(&request.get_ref().id)?;
        let file = if request.get_ref().kind() == BlobKind::Asset {
            self.query(move |store| store.asset(&id)).await?
        } else {
            require(Role::Client, request.extensions().get().copied())?;
            if let Some(bytes) = self.store.small_artifact(&id).map_err(damaged)? {
                return Ok(Response::new(Box::pin(tokio_stream::once(Ok(GetResponse {
                    chunk: bytes.into(),
                })))));
            }
            self.query(move |store| store.large_artifact(&id)).await?
        };
        let file =
            file.map(tokio::fs::File::from).ok_or_else(|| Status::not_found(NO_SUCH_FILE))?;
        let chunks = ReaderStream::with_capacity(file, CHUNK_BYTES);
        Ok(Response::new(Box::pin(
            chunks.map(|chunk| Ok(GetResponse { chunk: chunk.map_err(damaged)? })),
        )))
    }
}
