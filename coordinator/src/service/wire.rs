//! What the services share, and the conversions between wire types and ours.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
    pin::Pin,
    str::FromStr,
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use thunderjar_common::{status::Phase, words::clip};
use thunderjar_proto as proto;
use tokio_stream::Stream;
use tonic::{Status, codegen::Bytes};

use super::Attendance;
use crate::{
    credentials::Tokens,
    driver::Driver,
    live_logs::LiveLogs,
    query::NotComparable,
    schedule::{Order, Refusal, Report},
    store::{Selection, Store},
};

#[derive(Clone)]
pub struct Services {
    pub driver: Driver,
    pub store: Arc<Store>,
    pub live_logs: LiveLogs,
    pub attendance: Attendance,
    pub tokens: Tokens,
}

pub type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

impl Services {
    /// Reads the store off the async threads.
    pub async fn query<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || read(&store)).await.map_err(damaged)?.map_err(damaged)
    }
}

pub fn invalid(error: impl Display) -> Status {
    Status::invalid_argument(format!("{error:#}"))
}

/// Unlike an outage, this is not worth retrying.
pub fn damaged(error: impl Display) -> Status {
    Status::data_loss(format!("the coordinator cannot read its store: {error:#}"))
}

pub fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, Status> {
    text.parse().map_err(invalid)
}

pub fn parse_all<T: FromStr<Err: Display>, C: FromIterator<T>>(
    texts: &[String],
) -> Result<C, Status> {
    texts.iter().map(|text| parse(text)).collect()
}

pub fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Status> {
    serde_json::from_slice(json).map_err(invalid)
}

pub fn to_json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("plain data serializes").into()
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::UnknownBatch(_) | Refusal::UnknownRun(_) | Refusal::UnknownWorker(_) => {
                Self::not_found
            }
            Refusal::OtherPlan(_) => Self::already_exists,
            Refusal::NotOwner(..) => Self::permission_denied,
        };
        status(refusal.to_string())
    }
}

pub fn selection(wire: Option<proto::Selection>) -> Result<Selection, Status> {
    let wire = wire.unwrap_or_default();
    Ok(Selection {
        project: wire.project.as_deref().map(parse).transpose()?,
        experiment: wire.experiment.as_deref().map(parse).transpose()?,
        task: wire.task.as_deref().map(parse).transpose()?,
        batches: parse_all(&wire.batches)?,
    })
}

/// The selection, the baseline and the margin.
pub fn comparison(wire: proto::CompareRequest) -> Result<(Selection, Option<String>, f64), Status> {
    if !(0.0..1.0).contains(&wire.margin) {
        return Err(invalid("the margin is a fraction from 0 up to 1"));
    }
    Ok((selection(wire.selection)?, wire.baseline, wire.margin))
}

impl From<NotComparable> for Status {
    fn from(refusal: NotComparable) -> Self {
        Self::not_found(refusal.to_string())
    }
}

const REASON_BYTES: usize = 1000;

fn pauses<Id: FromStr<Err: Display> + Ord>(
    wire: &HashMap<String, String>,
) -> Result<BTreeMap<Id, String>, Status> {
    wire.iter().map(|(id, reason)| Ok((parse(id)?, clip(reason, REASON_BYTES)))).collect()
}

pub fn report(wire: proto::Report) -> Result<Report, Status> {
    let held = |held: &proto::Held| {
        let phase = match held.phase() {
            proto::Phase::Unspecified | proto::Phase::Setup => Phase::Setup,
            proto::Phase::Agent => Phase::Agent,
            proto::Phase::Measure => Phase::Measure,
            proto::Phase::Deliver => Phase::Deliver,
        };
        Ok((parse(&held.attempt_id)?, phase))
    };
    let found = wire.programs_found.into_iter().map(|program| (program, true));
    Ok(Report {
        worker: parse(&wire.worker_id)?,
        process: wire.process,
        name: parse(&wire.name)?,
        slots: wire.slots,
        labels: parse_all(&wire.labels)?,
        only_batches: parse_all(&wire.only_batches)?,
        held: wire.held.iter().map(held).collect::<Result<_, Status>>()?,
        orders_seen: wire.orders_seen,
        closed_because: Some(clip(&wire.closed_because, REASON_BYTES))
            .filter(|reason| !reason.is_empty()),
        programs: found
            .chain(wire.programs_missing.into_iter().map(|program| (program, false)))
            .collect(),
        paused_harnesses: pauses(&wire.paused_harnesses)?,
        paused_batches: pauses(&wire.paused_batches)?,
        warm_commits: parse_all(&wire.warm_commits)?,
        leaving: wire.leaving,
    })
}

pub fn order(order: Order) -> proto::LinkResponse {
    use proto::link_response::Order as Wire;
    let order = match order {
        Order::Start(attempt, plan) => Wire::Start(proto::Start {
            attempt_id: attempt.to_string(),
            spec_json: to_json(&plan.spec(plan.run_at(attempt.run))),
        }),
        Order::Stop(attempt) => Wire::Stop(attempt.to_string()),
        Order::Drain => Wire::Drain(proto::Drain {}),
        Order::ProbeProgram(program) => Wire::ProbeProgram(program),
    };
    proto::LinkResponse { order: Some(order) }
}
