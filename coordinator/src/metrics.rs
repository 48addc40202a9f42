//! Prometheus metrics and the HTTP probes.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::net::TcpListener;

use crate::{
    driver::Driver,
    schedule::{Entry, Scheduler, Write},
};

#[derive(Default)]
pub struct Metrics {
    queued: Gauge,
    running: Gauge,
    workers: Gauge,
    slots: Gauge,
    attempts: Family<[(&'static str, String); 2], Counter>,
}

impl Metrics {
    pub fn observe(&self, writes: &[Write]) {
        for write in writes {
            if let Write::Journal { batch, entry: Entry::Attempt(attempt), .. } = write {
                let standing = format!("{:?}", attempt.standing).to_lowercase();
                tracing::debug!(%batch, run = attempt.run.0, outcome = %attempt.outcome, standing, "attempt ended");
                self.attempts
                    .get_or_create(&[
                        ("outcome", attempt.outcome.to_string()),
                        ("standing", standing),
                    ])
                    .inc();
            }
        }
    }

    pub fn sample(&self, scheduler: &Scheduler) {
        let (queued, running) = scheduler.load_figures();
        self.queued.set(queued.into());
        self.running.set(running.into());
        let mut workers = scheduler.worker_statuses();
        workers.retain(|worker| worker.connected);
        self.workers.set(workers.len() as i64);
        self.slots.set(workers.iter().map(|worker| i64::from(worker.slots)).sum());
    }

    fn text(&self) -> String {
        let mut registry = Registry::with_prefix("thunderjar");
        registry.register(
            "runs_queued",
            "Runs of open batches that wait for a worker",
            self.queued.clone(),
        );
        registry.register("runs_running", "Attempts that a worker holds", self.running.clone());
        registry.register("workers", "Connected workers", self.workers.clone());
        registry.register("slots", "Slots of the connected workers", self.slots.clone());
        registry.register("attempts", "Attempts that ended since start-up", self.attempts.clone());
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

/// `/healthz` and `/readyz` answer once the scheduler has had its turn, so they fail if it hangs.
pub async fn serve(
    listener: TcpListener,
    metrics: Arc<Metrics>,
    driver: Driver,
) -> std::io::Result<()> {
    let probe = get(move || async move {
        let answered = driver.call(|_| "ok\n").await;
        answered.map_err(|_| axum::http::StatusCode::SERVICE_UNAVAILABLE)
    });
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let routes = Router::new()
        .route("/metrics", get(move || async move { ([(CONTENT_TYPE, format)], metrics.text()) }))
        .route("/healthz", probe.clone())
        .route("/readyz", probe);
    axum::serve(listener, routes).await
}
