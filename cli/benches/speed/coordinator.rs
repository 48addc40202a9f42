//! The coordinator under 500 simulated workers, each with its own TLS connection. They share the
//! machine with it, and deliver a log and a patch with every result.

use std::time::{Duration, Instant, SystemTime};

use serde_json::json;
use thunderjar_common::{
    connect::{Access, Connection},
    fleet::{Capabilities, WorkerReport},
    ids::BlobId,
    result::{Artifacts, Execution, Outcome},
    status::Phase,
};
use thunderjar_proto::{
    DeliverRequest, LinkRequest, Wire, link_request::Message, link_response::Order,
};
use tokio::{sync::mpsc, task::JoinSet};
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::{
    support::{Fleet, Project, command},
    timing::{memory, row},
};

const WORKERS: usize = 500;
const WARM_UP: Duration = Duration::from_secs(4);
const WINDOW: Duration = Duration::from_secs(10);

async fn deliver(connection: &Connection, attempt_id: String) {
    let [patch, log] =
        ["patch", "log"].map(|kind| format!("{kind} of {attempt_id}\n").repeat(100).into_bytes());
    let artifacts = Artifacts {
        patch: Some(BlobId::of(&patch)),
        log: Some(BlobId::of(&log)),
        transcript: None,
    };
    let execution =
        Execution { outcome: Outcome::Pass, artifacts, ..Execution::begun(SystemTime::now()) };
    connection
        .worker()
        .deliver(DeliverRequest {
            attempt_id,
            execution: execution.to_wire(),
            small_artifacts: vec![patch.into(), log.into()],
        })
        .await
        .unwrap();
}

/// Returns how long each free slot waited, for the results that were acknowledged in the window.
async fn simulate(
    access: Access,
    number: usize,
    run_time: Duration,
    started: Instant,
) -> Vec<Duration> {
    tokio::time::sleep((WARM_UP / 2).mul_f64(rand::random())).await;
    let connection = access.connect().unwrap();
    let (sender, reports) = mpsc::unbounded_channel();
    let mut orders =
        connection.worker().link(UnboundedReceiverStream::new(reports)).await.unwrap().into_inner();
    let send = |message| sender.send(LinkRequest { message: Some(message) }).unwrap();
    send(Message::Capabilities(Capabilities::with([]).to_wire()));
    let name = format!("w{number}");
    let idle = WorkerReport::idle(name.parse().unwrap(), name.parse().unwrap(), 1);
    let mut waits = Vec::new();
    let mut finished: Option<String> = None;
    for seen in 0.. {
        let held = finished.iter().map(|id| (id.parse().unwrap(), Phase::Deliver)).collect();
        send(Message::Report(WorkerReport { orders_seen: seen, held, ..idle.clone() }.to_wire()));
        let freed = Instant::now();
        let delivery = async {
            if let Some(attempt) = finished.take() {
                deliver(&connection, attempt).await;
            }
        };
        let next_run = async {
            let Some(Order::Start(start)) = orders.message().await.unwrap().unwrap().order else {
                panic!("expected a start")
            };
            let waited = freed.elapsed();
            tokio::time::sleep(run_time.mul_f64(0.5 + rand::random::<f64>())).await;
            (start.attempt_id, waited)
        };
        let ((), (attempt, waited)) = tokio::join!(delivery, next_run);
        finished = Some(attempt);
        match started.elapsed().checked_sub(WARM_UP) {
            Some(within) if within > WINDOW => break,
            Some(_) => waits.push(waited),
            None => {}
        }
    }
    waits
}

pub fn measure() {
    println!("The coordinator, with {WORKERS} simulated workers and 100,000 runs queued");
    for (what, run_time) in [
        ("flat out", Duration::ZERO),
        ("runs of 0.45 s", Duration::from_millis(450)),
        ("runs of 1 s", Duration::from_secs(1)),
    ] {
        let project = Project::new(&[]).without_base_check();
        project.configure("true", [command("true")], json!({ "sandbox": null }));
        let fleet = Fleet::start(&project, "");
        fleet.submit("--trials 100000");
        let access = Access::read(&fleet.data.join("worker.access")).unwrap();
        let mut waits =
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
                async {
                    let started = Instant::now();
                    let workers: JoinSet<_> = (0..WORKERS)
                        .map(|number| simulate(access.clone(), number, run_time, started))
                        .collect();
                    workers.join_all().await.concat()
                },
            );
        waits.sort();
        let (rate, p99) = (
            waits.len() as f64 / WINDOW.as_secs_f64(),
            waits[waits.len() * 99 / 100].as_secs_f64() * 1e3,
        );
        let peak = memory(fleet.coordinator.as_ref().unwrap().id(), "VmHWM").unwrap();
        row(
            what,
            format!("{rate:7.0} results a second   refill p99 {p99:.0} ms   peak {peak:.0} MB"),
        );
    }
}
