//! `WorkerService`.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use thunderjar_common::{
    fleet::{Capabilities, WorkerReport},
    ids::{AttemptId, BlobId, WorkerId},
    result::Execution,
    status::Phase,
};
use thunderjar_proto::{
    DeliverRequest, DeliverResponse, LinkRequest, LinkResponse, Wire, link_request::Message,
    worker_service_server::WorkerService,
};
use tokio::{sync::mpsc::unbounded_channel, task::block_in_place};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{Request, Response, Status, Streaming, metadata::MetadataMap};

use super::{
    Services,
    auth::{only, role_in},
    wire::{
        Replies, invalid, parse, {self},
    },
};
use crate::{
    credentials::Role,
    driver::Core,
    schedule::{IdClaim, LinkId, Order},
};

impl Services {
    /// Feeds a worker's messages to the scheduler until either side ends the stream.
    async fn follow(
        &self,
        link: LinkId,
        metadata: &MetadataMap,
        mut messages: Streaming<LinkRequest>,
        peer: &mut Peer,
    ) -> Result<(), Status> {
        let capabilities = match messages.message().await?.and_then(|request| request.message) {
            Some(Message::Capabilities(bytes)) => Arc::new(Capabilities::from_wire(&bytes)?),
            _ => return Err(invalid("a stream starts with the worker's capabilities")),
        };
        let opened = Instant::now();
        while let Some(request) = messages.message().await? {
            // A revoked token must not live on in an open stream.
            role_in(metadata, &self.tokens)?;
            match request.message {
                Some(Message::Report(bytes)) => {
                    let report = wire::report(&bytes)?;
                    if peer.worker.replace(report.worker.clone()).is_none() {
                        tracing::info!(worker = %report.name, slots = report.slots, "worker connected");
                    }
                    let capabilities = capabilities.clone();
                    let taken = self
                        .driver
                        .call(move |core| take_report(core, link, opened, &capabilities, report));
                    let Some(leased) = taken.await? else { break };
                    self.set_leased(peer, leased);
                }
                Some(Message::Log(chunk)) => {
                    let attempt: AttemptId = parse(&chunk.attempt_id)?;
                    if peer.leased.contains(&attempt)
                        && let Err(error) = block_in_place(|| {
                            self.live_logs.write(&attempt, chunk.offset, &chunk.text)
                        })
                    {
                        tracing::warn!("cannot keep a live log: {error}");
                    }
                }
                _ => return Err(invalid("only reports and logs may follow the capabilities")),
            }
        }
        Ok(())
    }

    /// A chunk that was under way as its attempt ended may have left a log behind.
    fn set_leased(&self, peer: &mut Peer, leased: BTreeSet<AttemptId>) {
        peer.leased.difference(&leased).for_each(|attempt| self.live_logs.remove(attempt));
        peer.leased = leased;
    }
}

/// What a stream knows of its worker.
#[derive(Default)]
struct Peer {
    worker: Option<WorkerId>,
    /// As of its last report. It may write to the live logs of these alone.
    leased: BTreeSet<AttemptId>,
}

/// Returns the attempts that are leased to the worker, or `None` if the stream is over.
fn take_report(
    core: &mut Core,
    link: LinkId,
    opened: Instant,
    capabilities: &Capabilities,
    report: WorkerReport,
) -> Option<BTreeSet<AttemptId>> {
    match core.scheduler.claim_id(link, opened, &report, core.now) {
        IdClaim::Granted => {}
        IdClaim::Undecided => return (!report.leaving).then(BTreeSet::new),
        IdClaim::Taken => {
            tracing::warn!(worker = %report.name, "another worker has its id, so it is told to take a new one");
            core.links.get(&link)?.send(Order::TakeNewId).ok();
            return None;
        }
    }
    for (attempt, _) in report.held.iter().filter(|(_, phase)| **phase != Phase::Deliver) {
        // An attempt of a batch that cannot be read is stopped, like one of an unknown batch.
        core.load(&attempt.batch).ok();
    }
    let worker = report.worker.clone();
    let goes_on = core.links.contains_key(&link)
        && core.scheduler.report(link, capabilities, report, core.now);
    goes_on.then(|| core.scheduler.leased_to(&worker))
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
            services.driver.call(move |core| core.links.insert(link, sender)).await?;
            let mut peer = Peer::default();
            if let Err(status) = services.follow(link, &metadata, messages, &mut peer).await {
                tracing::info!(
                    worker = peer.worker.as_ref().map(WorkerId::as_str),
                    "stream broke: {}",
                    status.message()
                );
            }
            let worker = peer.worker.clone();
            let closed = services.driver.call(move |core| {
                core.links.remove(&link);
                let worker = worker.inspect(|worker| core.scheduler.disconnect(worker, link));
                worker.map(|worker| core.scheduler.leased_to(&worker)).unwrap_or_default()
            });
            closed.await.map(|leased| services.set_leased(&mut peer, leased))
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
        let mut execution = Execution::from_wire(&request.execution)?;
        // An older worker does not cut it, and the scheduler's thread should not have to.
        execution.cut_to_fit();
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
        self.live_logs.remove(&attempt);
        let delivered = self.driver.call(move |core| {
            core.load(&attempt.batch)?;
            core.small_artifacts.extend(small);
            core.scheduler.deliver(&attempt, execution, core.now)
        });
        delivered.await??;
        Ok(Response::new(DeliverResponse {}))
    }
}
