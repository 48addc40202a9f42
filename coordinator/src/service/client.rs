//! `ClientService`.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use thunderjar_common::{
    ids::{BatchId, ProjectId, ResultId, UserName},
    limits::{MEASUREMENTS_PER_TASK, RESULT_BYTES},
    plan::Plan,
    query::{RunSearch, Selection},
    result::RunResult,
    upkeep::Deletion,
};
use thunderjar_proto::{client_service_server::ClientService, *};
use tokio::task::block_in_place;
use tonic::{Request, Response, Status};

use super::{
    Services,
    auth::only,
    streams::replies,
    wire::{
        Replies, all_to_wire, invalid, parse, {self},
    },
};
use crate::{credentials::Role, query, schedule::Refusal, store::ImportedResult};

type Answer<T> = Result<Response<T>, Status>;

fn importable(bytes: &[u8]) -> Result<ImportedResult, Status> {
    let too_large = |which: &dyn std::fmt::Display| {
        let limits = format!("{RESULT_BYTES} bytes or {MEASUREMENTS_PER_TASK} measurements");
        invalid(format!("{which} has more than {limits}; leave it out"))
    };
    if bytes.len() > 2 * RESULT_BYTES {
        return Err(too_large(&"a result"));
    }
    let result = RunResult::from_wire(bytes)?;
    result.check().map_err(|error| invalid(format!("result {}: {error}", result.id)))?;
    let json = serde_json::to_vec(&result).map_err(invalid)?;
    if json.len() > RESULT_BYTES || result.measurements.len() > MEASUREMENTS_PER_TASK {
        return Err(too_large(&format_args!("result {}", result.id)));
    }
    Ok(ImportedResult { result, json })
}

#[tonic::async_trait]
impl ClientService for Services {
    type KeepAliveStream = Replies<KeepAliveResponse>;

    async fn keep_alive(
        &self,
        request: Request<KeepAliveRequest>,
    ) -> Answer<Self::KeepAliveStream> {
        only(Role::Client, request)?;
        let guard = self.client_count.join();
        Ok(Response::new(replies(|outlet| async move {
            let _guard = guard;
            outlet.send(KeepAliveResponse {}).await?;
            std::future::pending().await
        })))
    }

    async fn submit(&self, request: Request<SubmitRequest>) -> Answer<SubmitResponse> {
        let request = only(Role::Client, request)?;
        let id: BatchId = parse(&request.batch_id)?;
        let plan = Plan::from_wire(&request.plan)?;
        plan.check().map_err(invalid)?;
        if let Some(asset) = plan.blobs().find(|blob| !self.store.assets.has(blob)) {
            return Err(Status::failed_precondition(format!(
                "asset {asset} is missing; put it first"
            )));
        }
        tracing::info!(batch = %id, experiment = %plan.experiment, runs = plan.size(), "batch submitted");
        let submitted = self.driver.call(move |core| {
            core.load(&id)?;
            core.scheduler.submit(id, Arc::new(plan), core.now)
        });
        submitted.await??;
        Ok(Response::new(SubmitResponse {}))
    }

    type WatchStream = Replies<WatchResponse>;

    async fn watch(&self, request: Request<WatchRequest>) -> Answer<Self::WatchStream> {
        let request = only(Role::Client, request)?;
        let id = parse(&request.batch_id)?;
        Ok(Response::new(replies(|outlet| self.clone().watch_batch(id, request.cursor, outlet))))
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Answer<CancelResponse> {
        let request = only(Role::Client, request)?;
        let id: BatchId = parse(&request.batch_id)?;
        let user: Option<UserName> = (!request.force).then(|| parse(&request.user)).transpose()?;
        let cancelled = self.driver.call(move |core| core.cancel(&id, user.as_ref()));
        cancelled.await??;
        Ok(Response::new(CancelResponse {}))
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Answer<ResumeResponse> {
        let request = only(Role::Client, request)?;
        let id: BatchId = parse(&request.batch_id)?;
        if request.budget_usd.is_some_and(|budget| !(budget.is_finite() && budget > 0.0)) {
            return Err(invalid("a budget is a positive number of dollars"));
        }
        let resumed = self.driver.call(move |core| {
            core.load(&id)?;
            core.scheduler.resume(&id, request.budget_usd, core.now)
        });
        Ok(Response::new(ResumeResponse { cursor: resumed.await?? }))
    }

    async fn drain_worker(
        &self,
        request: Request<DrainWorkerRequest>,
    ) -> Answer<DrainWorkerResponse> {
        let request = only(Role::Client, request)?;
        self.driver.call(move |core| core.scheduler.drain(&request.worker)).await??;
        Ok(Response::new(DrainWorkerResponse {}))
    }

    async fn list_batches(
        &self,
        request: Request<ListBatchesRequest>,
    ) -> Answer<ListBatchesResponse> {
        let project: Option<ProjectId> =
            only(Role::Client, request)?.project.as_deref().map(parse).transpose()?;
        let mut records = self.query(|store| store.batches()).await?;
        records.retain(|record| {
            project.as_ref().is_none_or(|project| *project == record.summary.project)
        });
        records.sort_by_key(|record| record.summary.submitted_at);
        let statuses = self.driver.call(move |core| {
            let status = |record: crate::schedule::BatchRecord| {
                let live = core.scheduler.batch_status(&record.summary.id, core.now);
                live.map_or_else(|| core.at_rest(record.summary), |(status, _)| status)
            };
            records.into_iter().map(status).collect::<Vec<_>>()
        });
        Ok(Response::new(ListBatchesResponse { batches: all_to_wire(&statuses.await?) }))
    }

    async fn list_workers(
        &self,
        request: Request<ListWorkersRequest>,
    ) -> Answer<ListWorkersResponse> {
        only(Role::Client, request)?;
        let workers = self.driver.call(|core| core.scheduler.worker_statuses()).await?;
        Ok(Response::new(ListWorkersResponse { workers: all_to_wire(&workers) }))
    }

    async fn list_experiments(
        &self,
        request: Request<ListExperimentsRequest>,
    ) -> Answer<ListExperimentsResponse> {
        let project = only(Role::Client, request)?.project.as_deref().map(parse).transpose()?;
        let experiments = self.query(|store| store.experiments(project)).await?;
        Ok(Response::new(ListExperimentsResponse { experiments: all_to_wire(&experiments) }))
    }

    async fn find_runs(&self, request: Request<FindRunsRequest>) -> Answer<FindRunsResponse> {
        let request = only(Role::Client, request)?;
        let (selection, search) =
            (Selection::from_wire(&request.selection)?, RunSearch::from_wire(&request.search)?);
        let page = self.query(move |store| Ok(query::find_runs(&store.rows(&selection)?, &search)));
        Ok(Response::new(FindRunsResponse { page: page.await?.to_wire() }))
    }

    type ListResultsStream = Replies<ListResultsResponse>;

    async fn list_results(
        &self,
        request: Request<ListResultsRequest>,
    ) -> Answer<Self::ListResultsStream> {
        self.send_results(
            &only(Role::Client, request)?.selection,
            |store, row| Ok(store.result(&row)?.to_wire()),
            |results, damaged| ListResultsResponse { results, damaged },
        )
    }

    type ListBriefResultsStream = Replies<ListBriefResultsResponse>;

    async fn list_brief_results(
        &self,
        request: Request<ListBriefResultsRequest>,
    ) -> Answer<Self::ListBriefResultsStream> {
        self.send_results(
            &only(Role::Client, request)?.selection,
            |_, row| Ok(row.into_brief().to_wire()),
            |results, _| ListBriefResultsResponse { results },
        )
    }

    type ExportResultsStream = Replies<ExportResultsResponse>;

    async fn export_results(
        &self,
        request: Request<ExportResultsRequest>,
    ) -> Answer<Self::ExportResultsStream> {
        self.send_results(
            &only(Role::Client, request)?.selection,
            |store, row| Ok(store.result_json(&row)?.into()),
            |lines, damaged| ExportResultsResponse { lines, damaged },
        )
    }

    async fn list_cells(&self, request: Request<ListCellsRequest>) -> Answer<ListCellsResponse> {
        let selection = Selection::from_wire(&only(Role::Client, request)?.selection)?;
        let cells =
            self.query(move |store| Ok(query::stored_cells(&store.rows(&selection)?))).await?;
        Ok(Response::new(ListCellsResponse { cells: all_to_wire(&cells) }))
    }

    async fn get_result(&self, request: Request<GetResultRequest>) -> Answer<GetResultResponse> {
        let id: ResultId = parse(&only(Role::Client, request)?.id)?;
        let prefix = id.clone();
        let found = self.query(move |store| {
            store
                .rows_by_id(&prefix)?
                .iter()
                .map(|row| store.result(row))
                .collect::<anyhow::Result<Vec<_>>>()
        });
        match <[_; 1]>::try_from(found.await?) {
            Ok([result]) => Ok(Response::new(GetResultResponse { result: result.to_wire() })),
            Err(none) if none.is_empty() => Err(Status::not_found(format!(
                "no result has the id {id}; `list results` shows the ids, and `compare --batch` takes a batch's"
            ))),
            Err(_) => Err(invalid(format!(
                "several results have ids that start with {id}; give more of it"
            ))),
        }
    }

    type TailLogStream = Replies<TailLogResponse>;

    async fn tail_log(&self, request: Request<TailLogRequest>) -> Answer<Self::TailLogStream> {
        let request = only(Role::Client, request)?;
        let attempt = self.running_attempt(&parse(&request.id)?).await?;
        let attempt = attempt.ok_or_else(|| Status::not_found("no such run is in progress"))?;
        Ok(Response::new(replies(|outlet| {
            self.clone().send_live_log(attempt, request.follow, outlet)
        })))
    }

    async fn compare(&self, request: Request<CompareRequest>) -> Answer<CompareResponse> {
        let (selection, baseline, margin) = wire::comparison(only(Role::Client, request)?)?;
        let compared =
            self.query(move |store| query::compare(store, &selection, baseline.as_deref(), margin));
        Ok(Response::new(CompareResponse { comparison: compared.await??.to_wire() }))
    }

    async fn compare_in_detail(
        &self,
        request: Request<CompareInDetailRequest>,
    ) -> Answer<CompareInDetailResponse> {
        let CompareInDetailRequest { compare, runs_per_cell, most_runs } =
            only(Role::Client, request)?;
        let (selection, baseline, margin) = wire::comparison(compare.unwrap_or_default())?;
        let runs = query::RunsToName { per_cell: runs_per_cell as usize, most: most_runs as usize };
        let compared = self.query(move |store| {
            query::detail(store, &selection, baseline.as_deref(), margin, runs)
        });
        Ok(Response::new(CompareInDetailResponse { detail: compared.await??.to_wire() }))
    }

    async fn read_artifact(
        &self,
        request: Request<ReadArtifactRequest>,
    ) -> Answer<ReadArtifactResponse> {
        let ReadArtifactRequest { id, offset, length } = only(Role::Client, request)?;
        let id = parse(&id)?;
        let read = self.query(move |store| store.artifact_part(&id, offset, length.into())).await?;
        let part = read.ok_or_else(|| Status::not_found(super::blobs::NO_SUCH_FILE))?;
        let (offset, size) = (part.offset, part.size);
        Ok(Response::new(ReadArtifactResponse { part: part.bytes.into(), offset, size }))
    }

    async fn import(&self, request: Request<ImportRequest>) -> Answer<ImportResponse> {
        let results = only(Role::Client, request)?.results;
        let added = block_in_place(|| {
            let results =
                results.iter().map(|bytes| importable(bytes)).collect::<Result<Vec<_>, _>>()?;
            self.store.import(&results).map_err(|error| {
                Status::resource_exhausted(format!(
                    "the coordinator cannot write to its store: {error:#}"
                ))
            })
        })?;
        Ok(Response::new(ImportResponse { added }))
    }

    async fn get_plan(&self, request: Request<GetPlanRequest>) -> Answer<GetPlanResponse> {
        let id: BatchId = parse(&only(Role::Client, request)?.batch_id)?;
        let unknown = Refusal::UnknownBatch(id.clone());
        let plan =
            self.query(move |store| store.batch(&id)?.map(|_| store.plan(&id)).transpose()).await?;
        Ok(Response::new(GetPlanResponse { plan: plan.ok_or(unknown)?.to_wire() }))
    }

    async fn verify(&self, request: Request<VerifyRequest>) -> Answer<VerifyResponse> {
        only(Role::Client, request)?;
        Ok(Response::new(VerifyResponse {
            check: self.query(|store| store.verify()).await?.to_wire(),
        }))
    }

    async fn delete(&self, request: Request<DeleteRequest>) -> Answer<DeleteResponse> {
        let deletion = Deletion::from_wire(&only(Role::Client, request)?.deletion)?;
        if deletion.selection.task.is_some() {
            return Err(invalid("a deletion takes results, whole batches or a whole experiment"));
        }
        let erased = self.query(move |store| store.delete(&deletion)).await??;
        Ok(Response::new(DeleteResponse { erased: erased.to_wire() }))
    }

    async fn prune(&self, request: Request<PruneRequest>) -> Answer<PruneResponse> {
        let PruneRequest { project, older_than_seconds } = only(Role::Client, request)?;
        let project: Option<ProjectId> = project.as_deref().map(parse).transpose()?;
        let cutoff = SystemTime::now().checked_sub(Duration::from_secs(older_than_seconds));
        let erased = self
            .query(move |store| {
                store.prune(cutoff.unwrap_or(SystemTime::UNIX_EPOCH), project.as_ref())
            })
            .await?;
        Ok(Response::new(PruneResponse { erased: erased.to_wire() }))
    }

    type BackupStream = Replies<BackupResponse>;

    async fn backup(&self, request: Request<BackupRequest>) -> Answer<Self::BackupStream> {
        only(Role::Client, request)?;
        Ok(Response::new(replies(|outlet| self.clone().send_backup(outlet))))
    }
}
