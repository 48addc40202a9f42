//! What the services share, and the conversions between wire types and ours.

use anyhow::anyhow;
use std::{fmt::Display, pin::Pin, str::FromStr, sync::Arc};
use thunderjar_common::plan::RunSpec;

use thunderjar_common::{fleet::WorkerReport, query::Selection, words::clip};
use thunderjar_proto as proto;
use thunderjar_proto::Wire;
use tokio_stream::Stream;
use tonic::{Status, codegen::Bytes};

use super::ClientCount;
use crate::{
    credentials::Tokens,
    driver::Driver,
    live_logs::LiveLogs,
    query::NotComparable,
    schedule::{Order, Refusal},
    store::{NotDeleted, Store, StoreClosed, is_index_error},
};

#[derive(Clone)]
pub struct Services {
    pub driver: Driver,
    pub store: Arc<Store>,
    pub live_logs: LiveLogs,
    pub client_count: ClientCount,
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
        let answer = tokio::task::spawn_blocking(move || read(&store)).await.map_err(damaged)?;
        answer.map_err(|error| {
            if !is_index_error(&error) {
                return damaged(error);
            }
            self.store.give_up_index();
            let next_step = "it is rebuilt as the coordinator starts again; then try again";
            damaged(anyhow!("its index is damaged, and {next_step}"))
        })
    }
}

pub fn invalid(error: impl Display) -> Status {
    Status::invalid_argument(format!("{error:#}"))
}

/// Unless the coordinator is only stopping, this is not worth retrying.
pub fn damaged(error: impl Into<anyhow::Error>) -> Status {
    let error = error.into();
    if error.is::<StoreClosed>() {
        return Status::unavailable(StoreClosed.to_string());
    }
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

pub fn all_to_wire<T: Wire>(values: &[T]) -> Vec<Bytes> {
    values.iter().map(T::to_wire).collect()
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::UnknownBatch(_) | Refusal::UnknownRun(_) | Refusal::UnknownWorker(_) => {
                Self::not_found
            }
            Refusal::OtherPlan(_) => Self::already_exists,
            Refusal::NotOwner(..) => Self::permission_denied,
            Refusal::UnreadableBatch(..) => Self::data_loss,
        };
        status(refusal.to_string())
    }
}

/// The selection, the baseline and the margin.
pub fn comparison(wire: proto::CompareRequest) -> Result<(Selection, Option<String>, f64), Status> {
    if !(0.0..1.0).contains(&wire.margin) {
        return Err(invalid("the margin is a fraction from 0 up to 1"));
    }
    Ok((Selection::from_wire(&wire.selection)?, wire.baseline, wire.margin))
}

impl From<NotComparable> for Status {
    fn from(refusal: NotComparable) -> Self {
        Self::not_found(refusal.to_string())
    }
}

impl From<NotDeleted> for Status {
    fn from(refusal: NotDeleted) -> Self {
        match refusal {
            NotDeleted::Running(_) => Self::aborted(refusal.to_string()),
            _ => Self::not_found(refusal.to_string()),
        }
    }
}

const REASON_BYTES: usize = 1000;

pub fn report(bytes: &[u8]) -> Result<WorkerReport, Status> {
    let mut report = WorkerReport::from_wire(bytes)?;
    let pauses = report.paused_harnesses.values_mut().chain(report.paused_batches.values_mut());
    let refusals = report.answers.iter_mut().flat_map(|answer| &mut answer.refusal);
    for reason in pauses.chain(refusals).chain(&mut report.closed_because) {
        *reason = clip(reason, REASON_BYTES);
    }
    Ok(report)
}

pub fn order(order: Order) -> proto::LinkResponse {
    use proto::link_response::Order as Sent;
    let order = match order {
        Order::Start(attempt, plan, most_usd) => Sent::Start(proto::Start {
            attempt_id: attempt.to_string(),
            spec: RunSpec { most_usd, ..plan.spec(plan.run_at(attempt.run)) }.to_wire(),
        }),
        Order::Stop(attempt) => Sent::Stop(attempt.to_string()),
        Order::EndSpending(attempt) => Sent::EndSpending(attempt.to_string()),
        Order::Drain => Sent::Drain(proto::Drain {}),
        Order::Probe(need) => Sent::Probe(need.to_wire()),
        Order::TakeNewId => Sent::TakeNewId(proto::TakeNewId {}),
    };
    proto::LinkResponse { order: Some(order) }
}
