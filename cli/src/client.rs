//! The coordinator's API in our own types.

use std::{io, path::Path, time::Duration};

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use thunderjar_common::{
    comparison::{Comparison, StoredCell, StoredExperiment},
    connect::{Access, Connection, is_outage, until_answered},
    ids::{BatchId, BlobId, ExperimentId, ProjectId, ResultId, TaskId, UserName},
    limits::{CHUNK_BYTES, MESSAGE_BYTES},
    plan::Plan,
    result::RunResult,
    status::{BatchStatus, WorkerStatus},
};
use thunderjar_proto::{
    BlobKind, {self as proto},
};
use tonic::{Code, Status, Streaming, codegen::Bytes};

use crate::plan::Assets;

/// How long a submit waits out a restart of the coordinator.
const SUBMIT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct Selection {
    pub experiment: Option<ExperimentId>,
    pub task: Option<TaskId>,
    pub batches: Vec<BatchId>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.experiment.is_none() && self.task.is_none() && self.batches.is_empty()
    }
}

/// The coordinator's answer that what was asked for does not exist.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFound(String);

/// Turns [`NotFound`] into `None`.
pub fn if_stored<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is::<NotFound>() => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Clone)]
pub struct Client {
    pub connection: Connection,
    address: String,
    /// `None` selects every project's results.
    pub project: Option<ProjectId>,
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    Ok(serde_json::from_slice(json)?)
}

fn parse_all<T: DeserializeOwned>(documents: &[Bytes]) -> Result<Vec<T>> {
    documents.iter().map(|json| parse(json)).collect()
}

impl Client {
    pub fn new(access: &Access, project: Option<ProjectId>) -> Result<Self> {
        Ok(Self { connection: access.connect()?, address: access.address.clone(), project })
    }

    pub fn explain(&self, status: Status) -> anyhow::Error {
        if status.code() == Code::NotFound {
            return NotFound(status.message().to_owned()).into();
        }
        if !is_outage(&status) {
            return anyhow!("{}", status.message());
        }
        let causes =
            std::iter::successors(std::error::Error::source(&status), |cause| cause.source());
        let cause = causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string);
        anyhow!(
            "cannot reach the coordinator at {} ({cause}); check that it is running and that the access file is its own",
            self.address
        )
    }

    pub async fn answer<T>(
        &self,
        call: impl Future<Output = Result<tonic::Response<T>, Status>>,
    ) -> Result<T> {
        call.await.map(tonic::Response::into_inner).map_err(|status| self.explain(status))
    }

    pub async fn next<T>(&self, stream: &mut Streaming<T>) -> Result<Option<T>> {
        stream.message().await.map_err(|status| self.explain(status))
    }

    async fn each<T>(
        &self,
        mut stream: Streaming<T>,
        mut receive: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        while let Some(message) = self.next(&mut stream).await? {
            receive(message)?;
        }
        Ok(())
    }

    pub fn wire(&self, selection: &Selection) -> Option<proto::Selection> {
        Some(proto::Selection {
            project: self
                .project
                .as_ref()
                .filter(|_| selection.batches.is_empty())
                .map(ToString::to_string),
            experiment: selection.experiment.as_ref().map(ToString::to_string),
            task: selection.task.as_ref().map(ToString::to_string),
            batches: selection.batches.iter().map(ToString::to_string).collect(),
        })
    }

    pub async fn attend(&self) -> Result<Streaming<proto::AttendResponse>, Status> {
        Ok(self.connection.client().attend(proto::AttendRequest {}).await?.into_inner())
    }

    /// Every step can be repeated, so a lost answer never makes a second batch.
    pub async fn submit(&self, id: &BatchId, plan: &Plan, assets: &Assets) -> Result<()> {
        let plan_json: Bytes = serde_json::to_vec(plan)?.into();
        ensure!(
            plan_json.len() < MESSAGE_BYTES - CHUNK_BYTES,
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
            let request =
                proto::SubmitRequest { batch_id: id.to_string(), plan_json: plan_json.clone() };
            self.connection.client().submit(request).await
        };
        let mut first_outage = None;
        let patient = until_answered(|| {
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
        self.answer(async { patient.await? }).await.map(drop)
    }

    pub async fn watch(
        &self,
        id: &BatchId,
        cursor: u64,
    ) -> Result<Streaming<proto::WatchResponse>, Status> {
        Ok(self
            .connection
            .client()
            .watch(proto::WatchRequest { batch_id: id.to_string(), cursor })
            .await?
            .into_inner())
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
        parse_all(&self.answer(self.connection.client().list_batches(request)).await?.batches_json)
    }

    pub async fn workers(&self) -> Result<Vec<WorkerStatus>> {
        parse_all(
            &self
                .answer(self.connection.client().list_workers(proto::ListWorkersRequest {}))
                .await?
                .workers_json,
        )
    }

    pub async fn experiments(&self) -> Result<Vec<StoredExperiment>> {
        let project = self.project.as_ref().map(ToString::to_string);
        let request = proto::ListExperimentsRequest { project };
        let answer = self.answer(self.connection.client().list_experiments(request)).await?;
        parse_all(&answer.experiments_json)
    }

    pub async fn result_stream(
        &self,
        selection: &Selection,
        brief: bool,
    ) -> Result<Streaming<proto::ListResultsResponse>> {
        let request = proto::ListResultsRequest { selection: self.wire(selection), brief };
        self.answer(self.connection.client().list_results(request)).await
    }

    /// Hands over each result as JSON, oldest first: whole, or as a `BriefResult`.
    pub async fn results(
        &self,
        selection: &Selection,
        brief: bool,
        mut receive: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let stream = self.result_stream(selection, brief).await?;
        self.each(stream, |message| message.results_json.iter().try_for_each(|json| receive(json)))
            .await
    }

    pub async fn cells(&self, selection: &Selection) -> Result<Vec<StoredCell>> {
        let request = proto::ListCellsRequest { selection: self.wire(selection) };
        parse_all(&self.answer(self.connection.client().list_cells(request)).await?.cells_json)
    }

    pub async fn result(&self, id: &ResultId) -> Result<RunResult> {
        parse(
            &self
                .answer(
                    self.connection
                        .client()
                        .get_result(proto::GetResultRequest { id: id.to_string() }),
                )
                .await?
                .result_json,
        )
    }

    /// Returns false if no such run is in progress.
    pub async fn tail_log(
        &self,
        id: &ResultId,
        follow: bool,
        mut receive: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        match self
            .connection
            .client()
            .tail_log(proto::TailLogRequest { id: id.to_string(), follow })
            .await
        {
            Err(status) if status.code() == Code::NotFound => Ok(false),
            called => self
                .each(self.answer(async { called }).await?, |message| receive(&message.text))
                .await
                .map(|()| true),
        }
    }

    pub async fn artifact(
        &self,
        id: &BlobId,
        receive: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        Ok(self
            .connection
            .get_blob(BlobKind::Artifact, id, receive)
            .await
            .map_err(|status| self.explain(status))??)
    }

    /// `None` if there is no id, or if the result was imported without its files.
    pub async fn whole_artifact(&self, id: Option<&BlobId>) -> Result<Option<Vec<u8>>> {
        let Some(id) = id else { return Ok(None) };
        let mut bytes = Vec::new();
        let read = self.artifact(id, |chunk| io::Write::write_all(&mut bytes, chunk)).await;
        Ok(if_stored(read)?.map(|()| bytes))
    }

    pub async fn compare(
        &self,
        selection: &Selection,
        baseline: Option<String>,
        margin: f64,
    ) -> Result<Comparison> {
        let request = proto::CompareRequest { selection: self.wire(selection), baseline, margin };
        parse(&self.answer(self.connection.client().compare(request)).await?.comparison_json)
    }

    /// Returns how many were new.
    pub async fn import(&self, results_json: Vec<Bytes>) -> Result<u32> {
        Ok(self
            .answer(self.connection.client().import(proto::ImportRequest { results_json }))
            .await?
            .added)
    }

    /// The file appears only once it is whole.
    pub async fn backup(&self, path: &Path) -> Result<()> {
        let mut file = thunderjar_common::durable::temporary_beside(path)?;
        let stream = self.answer(self.connection.client().backup(proto::BackupRequest {})).await?;
        self.each(stream, |message| Ok(io::Write::write_all(&mut file, &message.chunk)?)).await?;
        Ok(thunderjar_common::durable::persist(file, path)?)
    }
}
