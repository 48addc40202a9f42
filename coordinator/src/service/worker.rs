//! `WorkerService`.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicU64, Ordering},
};

use thunderjar_common::{
    ids::{AttemptId, BlobId, WorkerId},
    limits::RESULT_BYTES,
    result::Execution,
    status::Phase,
};
use thunderjar_proto::{
    DeliverRequest, DeliverResponse, LinkRequest, LinkResponse, link_request::Message,
    worker_service_server::WorkerService,
};
use tokio::sync::mpsc::unbounded_channel;
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{Request, Response, Status, Streaming, metadata::MetadataMap};

use super::{
    Services,
    auth::{only, role_in},
    wire::{
        Replies, from_json, invalid, parse, {self},
    },
};
use crate::{credentials::Role, schedule::LinkId};

impl Services {
    /// Feeds a worker's messages to the scheduler until either side ends the stream.
    async fn follow(
        &self,
        link: LinkId,
        metadata: &MetadataMap,
        mut messages: Streaming<LinkRequest>,
        worker: &mut Option<WorkerId>,
    ) -> Result<(), Status> {
        while let Some(request) = messages.message().await? {
            // A revoked token must not live on in an open stream.
            role_in(metadata, &self.tokens)?;
            match (request.message, worker.clone()) {
                (Some(Message::Report(report)), known) => {
                    let report = wire::report(report)?;
                    if known.is_none() {
                        tracing::info!(worker = %report.name, slots = report.slots, "worker connected");
                        *worker = Some(report.worker.clone());
                    }
                    let goes_on = self.driver.call(move |core| {
                        for (attempt, _) in
                            report.held.iter().filter(|(_, phase)| **phase != Phase::Deliver)
                        {
                            core.load(&attempt.batch)?;
                        }
                        Ok(core.links.contains_key(&link)
                            && core.scheduler.report(link, report, core.now))
                    });
                    if !goes_on.await? {
                        break;
                    }
                }
                (Some(Message::Log(chunk)), Some(worker)) => {
                    let attempt: AttemptId = parse(&chunk.attempt_id)?;
                    let logs = self.live_logs.clone();
                    let written = self.driver.call(move |core| {
                        let is_theirs = core.scheduler.holds(&worker, &attempt);
                        Ok(is_theirs.then(|| logs.write(&attempt, chunk.offset, &chunk.text)))
                    });
                    if let Some(Err(error)) = written.await? {
                        tracing::warn!("cannot keep a live log: {error}");
                    }
                }
                _ => return Err(invalid("a stream starts with a report")),
            }
        }
        Ok(())
    }
}

#[tonic::async_trait]
impl WorkerService for Services {
    type LinkStream = Replies<LinkResponse>;

    async fn link(
        &self,
        request: Request<Streaming<LinkRequest>>,
    ) -> Result<Response<Self::LinkStream>, Status> {
        static LINKS: AtomicU64 = AtomicU64::new(0);
        let metadata = request.metadata().clone();
        let messages = only(Role::Worker, request)?;
        let link = LinkId(LINKS.fetch_add(1, Ordering::Relaxed));
        let (sender, orders) = unbounded_channel();
        let services = self.clone();
        tokio::spawn(async move {
            services.driver.call(move |core| Ok(core.links.insert(link, sender))).await?;
            let mut worker = None;
            if let Err(status) = services.follow(link, &metadata, messages, &mut worker).await {
                tracing::info!(
                    worker = worker.as_ref().map(WorkerId::as_str),
                    "stream broke: {}",
                    status.message()
                );
            }
            let closed = services.driver.call(move |core| {
                worker.inspect(|worker| core.scheduler.disconnect(worker, link));
                Ok(core.links.remove(&link))
            });
            closed.await
        });
        Ok(Response::new(Box::pin(
            UnboundedReceiverStream::new(orders).map(|order| Ok(wire::order(order))),
        )))
    }

    async fn deliver(
        &self,
        request: Request<DeliverRequest>,
    ) -> Result<Response<DeliverResponse>, Status> {
        let request = only(Role::Worker, request)?;
        let attempt: AttemptId = parse(&request.attempt_id)?;
        if request.execution_json.len() > RESULT_BYTES {
            return Err(invalid(format!("an execution may hold {RESULT_BYTES} bytes at most")));
        }
        let execution: Execution = from_json(&request.execution_json)?;
        let mut small: HashMap<_, _> = request
            .small_artifacts
            .iter()
            .map(|bytes| (BlobId::of(bytes), bytes.to_vec()))
            .collect();
        small.retain(|id, _| execution.artifacts.blobs().any(|named| named == id));
        let is_missing = |id: &&BlobId| !small.contains_key(id) && !self.store.artifacts.has(id);
        if let Some(id) = execution.artifacts.blobs().find(is_missing) {
            return Err(Status::unavailable(format!(
                "artifact {id} is missing; put it and deliver again"
            )));
        }
        let logs = self.live_logs.clone();
        let delivered = self.driver.call(move |core| {
            core.load(&attempt.batch)?;
            logs.remove(&attempt);
            core.small_artifacts.extend(small);
            Ok(core.scheduler.deliver(&attempt, execution, core.now))
        });
        delivered.await??;
        Ok(Response::new(DeliverResponse {}))
    }
}
