//! Submitting and steering batches, and asking after them and their workers.

use std::time::Duration;

use anyhow::{Result, ensure};
use thunderjar_common::{
    connect::until_answered,
    ids::{BatchId, BlobId, UserName},
    limits::{CHUNK_BYTES, MESSAGE_BYTES},
    plan::Plan,
    result::RunResult,
    status::{BatchStatus, WorkerStatus},
};
use thunderjar_proto as proto;
use thunderjar_proto::{BlobKind, Wire};
use tokio_stream::{Stream, StreamExt};
use tonic::Status;

use super::{Client, read_all};
use crate::Assets;

/// How long a submit waits out a restart of the coordinator.
const SUBMIT_PATIENCE: Duration = Duration::from_secs(30);

pub struct WatchUpdate {
    pub status: BatchStatus,
    /// Those that have come to count, each with its place in the batch's journal.
    pub results: Vec<(RunResult, u64)>,
    /// From where to go on after a broken stream.
    pub cursor: u64,
}

impl Client {
    pub async fn plan(&self, id: &BatchId) -> Result<Plan> {
        let request = proto::GetPlanRequest { batch_id: id.to_string() };
        Ok(Wire::from_wire(&self.answer(self.connection.client().get_plan(request)).await?.plan)?)
    }

    /// Every step can be repeated, so a lost answer never makes a second batch.
    pub async fn submit(&self, id: &BatchId, plan: &Plan, assets: &Assets) -> Result<()> {
        let encoded = plan.to_wire();
        ensure!(
            encoded.len() < MESSAGE_BYTES - CHUNK_BYTES,
            "the plan is larger than the limit of {} MiB; choose fewer tasks with --task",
            MESSAGE_BYTES >> 20
        );
        let submit = || async {
            let ids: std::collections::BTreeSet<_> = plan.blobs().map(BlobId::to_string).collect();
            let wanted = proto::FindMissingRequest {
                kind: BlobKind::Asset.into(),
                ids: ids.into_iter().collect(),
            };
            let missing = self.connection.blobs().find_missing(wanted).await?.into_inner().ids;
            for blob in missing.iter().filter_map(|id| id.parse().ok()) {
                let content =
                    assets.copy_of(&blob).map_err(|error| Status::aborted(format!("{error:#}")))?;
                self.connection
                    .put_blob(BlobKind::Asset, &blob, tokio::fs::File::from(content))
                    .await?;
            }
            let request = proto::SubmitRequest { batch_id: id.to_string(), plan: encoded.clone() };
            self.connection.client().submit(request).await
        };
        let mut first_outage = None;
        let check = until_answered(|| {
            let gave_up = first_outage.get_or_insert_with(std::time::Instant::now).elapsed()
                > SUBMIT_PATIENCE;
            let attempt = submit();
            async move {
                match attempt.await {
                    Err(status) if gave_up => Ok(Err(status)),
                    answer => answer.map(Ok),
                }
            }
        });
        self.answer(async { check.await? }).await.map(drop)
    }

    pub(crate) async fn watch(
        &self,
        id: &BatchId,
        cursor: u64,
    ) -> Result<impl Stream<Item = Result<WatchUpdate, Status>> + use<>, Status> {
        let request = proto::WatchRequest { batch_id: id.to_string(), cursor };
        Ok(self.connection.client().watch(request).await?.into_inner().map(|message| {
            let proto::WatchResponse { status, results, cursor, result_cursors } = message?;
            let results: Vec<_> =
                results.iter().map(|it| RunResult::from_wire(it)).collect::<Result<_, _>>()?;
            let results = results.into_iter().zip(result_cursors).collect();
            Ok(WatchUpdate { status: BatchStatus::from_wire(&status)?, results, cursor })
        }))
    }

    pub async fn cancel(&self, id: &BatchId, user: &UserName, force: bool) -> Result<()> {
        let request =
            proto::CancelRequest { batch_id: id.to_string(), user: user.to_string(), force };
        self.answer(self.connection.client().cancel(request)).await.map(drop)
    }

    /// Returns the cursor from which a watch sees only what follows.
    pub async fn resume(&self, id: &BatchId, budget_usd: Option<f64>) -> Result<u64> {
        let request = proto::ResumeRequest { batch_id: id.to_string(), budget_usd };
        Ok(self.answer(self.connection.client().resume(request)).await?.cursor)
    }

    pub async fn drain(&self, worker: String) -> Result<()> {
        self.answer(self.connection.client().drain_worker(proto::DrainWorkerRequest { worker }))
            .await
            .map(drop)
    }

    pub async fn batches(&self) -> Result<Vec<BatchStatus>> {
        let request =
            proto::ListBatchesRequest { project: self.project.as_ref().map(ToString::to_string) };
        read_all(&self.answer(self.connection.client().list_batches(request)).await?.batches)
    }

    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        read_all(
            &self
                .answer(self.connection.client().list_workers(proto::ListWorkersRequest {}))
                .await?
                .workers,
        )
    }
}
