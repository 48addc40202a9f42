//! The worker's stream: reports and logs go out, orders come in.

use std::{
    collections::HashMap,
    os::unix::fs::FileExt,
    sync::Arc,
    time::{Duration, Instant},
};

use thunderjar_agents::Preset;
use thunderjar_common::{
    connect::{is_outage, pause_after},
    fleet::{Capabilities, Need, ProbeAnswer, WorkerReport},
    ids::AttemptId,
    limits::CHUNK_BYTES,
    plan::RunSpec,
    status::Phase,
};
use thunderjar_proto::{
    LinkRequest, Wire,
    link_request::Message,
    link_response::Order,
    {self as proto},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::{Role, state::AttemptHandle, worker::Shared};

const TICK: Duration = Duration::from_millis(200);
const HEARTBEAT: Duration = Duration::from_millis(800);
const CHUNKS_PER_TICK: usize = 8;

/// What was sent and received on the current stream.
#[derive(Default)]
struct StreamState {
    orders_seen: u64,
    last_report: Option<(WorkerReport, Instant)>,
    log_offsets: HashMap<AttemptId, u64>,
}

impl Shared {
    /// Keeps a stream open until the worker has drained. It fails if the coordinator refuses it.
    pub async fn stay_linked(self: &Arc<Self>) -> Result<(), Status> {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            match self.link().await {
                Ok(()) => return Ok(()),
                Err(status) if is_outage(&status) => {
                    if started.elapsed() > Duration::from_secs(10) {
                        failures = 0;
                    }
                    if failures == 0 && matches!(self.options.role, Role::Fleet) {
                        tracing::warn!(
                            "no stream to the coordinator; runs go on while dialling again: {}",
                            status.message()
                        );
                    }
                }
                Err(status) => return Err(status),
            }
            if self.is_drained() {
                return Ok(());
            }
            pause_after(failures).await;
            failures += 1;
        }
    }

    fn is_drained(&self) -> bool {
        let state = self.state.read();
        state.draining && state.held.is_empty()
    }

    async fn link(self: &Arc<Self>) -> Result<(), Status> {
        let (sender, outgoing) = mpsc::channel(2 * CHUNKS_PER_TICK);
        let send = async |message| {
            sender
                .send(LinkRequest { message: Some(message) })
                .await
                .map_err(|_| Status::unavailable("the stream closed"))
        };
        send(Message::Capabilities(Capabilities::with(Preset::all().map(Preset::name)).to_wire()))
            .await?;
        let mut changes = self.state.changes();
        let mut orders =
            self.connection.worker().link(ReceiverStream::new(outgoing)).await?.into_inner();
        let mut stream = StreamState::default();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let report = self.report(stream.orders_seen);
            let leaving = report.leaving;
            if stream
                .last_report
                .as_ref()
                .is_none_or(|(last, at)| *last != report || at.elapsed() >= HEARTBEAT)
            {
                send(Message::Report(report.to_wire())).await?;
                stream.last_report = Some((report, Instant::now()));
            }
            if leaving {
                // The coordinator ends the stream once it has taken back any order still under way.
                let farewell = async { while let Ok(Some(_)) = orders.message().await {} };
                tokio::time::timeout(Duration::from_secs(5), farewell).await.ok();
                return Ok(());
            }
            tokio::select! {
                response = orders.message() => {
                    let response = response?.ok_or_else(|| Status::unavailable("the coordinator closed the stream"))?;
                    self.obey(response.order)?;
                    stream.orders_seen += 1;
                }
                _ = changes.changed() => {}
                _ = ticks.tick() => {
                    for chunk in self.new_log_chunks(&mut stream.log_offsets) {
                        send(Message::Log(chunk)).await?;
                    }
                }
            }
        }
    }

    fn obey(self: &Arc<Self>, order: Option<Order>) -> Result<(), Status> {
        let unreadable = |error: &dyn std::fmt::Display| {
            Status::failed_precondition(format!(
                "the coordinator sent an order that this version cannot read ({error}); install the same version on both"
            ))
        };
        match order.ok_or_else(|| unreadable(&"its kind is not known"))? {
            Order::Start(start) => {
                let attempt = start.attempt_id.parse().map_err(|error| unreadable(&error))?;
                if let Some(handle) = AttemptHandle::issue(&self.state, attempt, Phase::Setup) {
                    match RunSpec::from_wire(&start.spec) {
                        Ok(spec) => tokio::spawn(self.clone().run(handle, spec)),
                        Err(error) => tokio::spawn(self.clone().refuse(handle, error)),
                    };
                }
            }
            Order::Stop(attempt) => {
                let attempt: AttemptId = attempt.parse().map_err(|error| unreadable(&error))?;
                self.state.update(|state| state.held.get(&attempt).map(|held| held.stop.raise()));
            }
            Order::EndSpending(attempt) => {
                let attempt: AttemptId = attempt.parse().map_err(|error| unreadable(&error))?;
                self.state.update(|state| {
                    state.held.get(&attempt).map(|held| held.spending.limit_to(0.0))
                });
            }
            Order::Drain(_) => self.state.update(|state| state.draining = true),
            Order::Probe(need) => {
                let need = Need::from_wire(&need).map_err(|error| unreadable(&error))?;
                let refusal = self.host.sandbox.refusal_of(&need);
                self.state.update(|state| state.refusals.insert(need, refusal));
            }
            Order::TakeNewId(_) => {
                let id = self.host.data.new_id().map_err(|error| {
                    Status::failed_precondition(format!(
                        "another worker has this one's id, and a new one cannot be kept ({error:#}); give it an empty --data folder"
                    ))
                })?;
                tracing::warn!(%id, "another worker has a copy of this data folder, so this one takes a new id");
                *self.id.lock().expect("no holder panics") = id;
                return Err(Status::unavailable("a new id needs a new stream"));
            }
        }
        Ok(())
    }

    fn report(&self, orders_seen: u64) -> WorkerReport {
        let mut state = self.state.read();
        let is_low_on_disk = self.is_low_on_disk();
        let only_batches = match &self.options.role {
            Role::Fleet => Vec::new(),
            Role::Local { batches, .. } => batches.clone(),
        };
        let resting_after = if self.has_lost_checkout() {
            Some("its checkout was moved".to_owned())
        } else if is_low_on_disk && !state.has_nothing_to_free {
            Some("it is freeing disk space".to_owned())
        } else {
            state.health.resting_after().map(|error| format!("it rests after an error: {error}"))
        };
        let is_resting = resting_after.is_some();
        let closed_because = if state.draining {
            Some("draining".to_owned())
        } else if is_low_on_disk && state.has_nothing_to_free {
            let (least, folder) =
                (self.options.min_free_bytes >> 20, self.host.data.path().display());
            Some(format!("less than {least} MiB are free in {folder}; free some space"))
        } else {
            resting_after
        };
        let answers = state.refusals.clone().into_iter();
        WorkerReport {
            worker: self.id.lock().expect("no holder panics").clone(),
            process: self.process,
            name: self.host.name.clone(),
            slots: if is_resting { 0 } else { self.host.slots },
            labels: self.options.labels.clone(),
            only_batches,
            held: state.held.iter().map(|(attempt, held)| (attempt.clone(), held.phase)).collect(),
            spent_usd: state
                .held
                .iter()
                .filter_map(|(attempt, held)| Some((attempt.clone(), held.spending.spent_usd()?)))
                .collect(),
            orders_seen,
            closed_because,
            answers: answers.map(|(need, refusal)| ProbeAnswer { need, refusal }).collect(),
            warm_commits: state.idle.iter().filter_map(|slot| slot.warm_for.clone()).collect(),
            leaving: state.draining && state.held.is_empty(),
            paused_harnesses: state.health.harnesses.current(),
            paused_batches: state.health.batches.current(),
        }
    }

    fn new_log_chunks(&self, offsets: &mut HashMap<AttemptId, u64>) -> Vec<proto::LogChunk> {
        let logs: HashMap<_, _> = self
            .state
            .read()
            .held
            .iter()
            .filter_map(|(attempt, held)| Some((attempt.clone(), held.log.clone()?)))
            .collect();
        offsets.retain(|attempt, _| logs.contains_key(attempt));
        let mut chunks = Vec::new();
        for (attempt, file) in logs {
            let offset = offsets.entry(attempt.clone()).or_default();
            for _ in 0..CHUNKS_PER_TICK {
                let mut text = vec![0; CHUNK_BYTES];
                let Ok(length @ 1..) = file.read_at(&mut text, *offset) else { break };
                text.truncate(length);
                chunks.push(proto::LogChunk {
                    attempt_id: attempt.to_string(),
                    offset: *offset,
                    text: text.into(),
                });
                *offset += length as u64;
            }
        }
        chunks
    }
}
