//! Queries on stored results, and moving them in and out.

use super::Unreadable;
use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use thunderjar_common::{
    comparison::Comparison,
    ids::{ExperimentId, ResultId},
    query::{ComparisonDetail, RunPage, RunSearch, Selection, StoredCell, StoredExperiment},
    result::{BriefResult, RunResult},
    words::some_of,
};
use thunderjar_proto as proto;
use thunderjar_proto::Wire;
use tonic::{Streaming, codegen::Bytes};

use super::{Client, read_all};
use crate::config::suggestion;

#[derive(Clone)]
pub struct CompareOptions {
    /// An arm's label, or a part of it. The first arm by default.
    pub baseline: Option<String>,
    /// The difference in pass rate, as a fraction, within which arms are equivalent.
    pub margin: f64,
}

impl CompareOptions {
    pub fn new(baseline: Option<String>, margin: Option<f64>) -> Self {
        Self { baseline, margin: margin.unwrap_or(0.1) }
    }
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self::new(None, None)
    }
}

/// Results as lines of JSON, oldest first, taken one at a time so that memory stays flat.
pub struct ExportedResults<'a> {
    client: &'a Client,
    stream: Streaming<proto::ExportResultsResponse>,
    received: std::vec::IntoIter<Bytes>,
    /// Those that were left out so far.
    pub damaged: Vec<ResultId>,
}

#[derive(Default)]
pub struct StoredResults {
    /// Oldest first.
    pub sound: Vec<RunResult>,
    pub damaged: Vec<ResultId>,
}

fn parse_ids(ids: &[String]) -> Result<Vec<ResultId>> {
    ids.iter().map(|id| Ok(id.parse()?)).collect()
}

impl ExportedResults<'_> {
    pub async fn has_more(&mut self) -> Result<bool> {
        while self.received.len() == 0
            && let Some(message) = self.client.next(&mut self.stream).await?
        {
            self.damaged.extend(parse_ids(&message.damaged)?);
            self.received = message.lines.into_iter();
        }
        Ok(self.received.len() > 0)
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        self.has_more().await.map(|_| self.received.next())
    }
}

/// Results that are stored together or not at all.
#[derive(Default)]
pub struct ImportGroup {
    results: Vec<Bytes>,
    bytes: usize,
}

impl ImportGroup {
    pub fn push(&mut self, result: &RunResult) {
        let encoded = result.to_wire();
        self.bytes += encoded.len();
        self.results.push(encoded);
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= 512 << 10
    }
}

impl Client {
    pub async fn experiments(&self) -> Result<Vec<StoredExperiment>> {
        let project = self.project.as_ref().map(ToString::to_string);
        let request = proto::ListExperimentsRequest { project };
        read_all(
            &self.answer(self.connection.client().list_experiments(request)).await?.experiments,
        )
    }

    /// The experiment that is `named`, if it has results, or else the only one that has.
    pub async fn stored_experiment(&self, named: Option<&ExperimentId>) -> Result<ExperimentId> {
        let stored: BTreeSet<_> =
            self.experiments().await?.into_iter().map(|stored| stored.id).collect();
        match (named, stored.first()) {
            (Some(id), _) if id.is_reserved() || stored.contains(id) => Ok(id.clone()),
            (_, None) => bail!("no stored result matches; run an experiment first"),
            (Some(id), _) => bail!(
                "no stored result matches the experiment {:?}; {}",
                id.as_str(),
                suggestion(id.as_str(), &stored)
            ),
            (None, Some(only)) => {
                ensure!(
                    stored.len() == 1,
                    "name an experiment with --experiment: {}",
                    some_of(&stored, 20)
                );
                Ok(only.clone())
            }
        }
    }

    pub async fn results(&self, selection: &Selection) -> Result<StoredResults> {
        let request = proto::ListResultsRequest { selection: self.wire(selection) };
        let stream = self.answer(self.connection.client().list_results(request)).await?;
        let mut results = StoredResults::default();
        self.each(stream, |message| {
            results.damaged.extend(parse_ids(&message.damaged)?);
            read_all(&message.results).map(|more| results.sound.extend(more))
        })
        .await?;
        Ok(results)
    }

    /// Oldest first.
    pub async fn brief_results(
        &self,
        selection: &Selection,
        mut receive: impl FnMut(BriefResult),
    ) -> Result<()> {
        let request = proto::ListBriefResultsRequest { selection: self.wire(selection) };
        let stream = self.answer(self.connection.client().list_brief_results(request)).await?;
        self.each(stream, |message| {
            read_all(&message.results).map(|all| all.into_iter().for_each(&mut receive))
        })
        .await
    }

    pub async fn export(&self, selection: &Selection) -> Result<ExportedResults<'_>> {
        let request = proto::ExportResultsRequest { selection: self.wire(selection) };
        let stream = self.answer(self.connection.client().export_results(request)).await?;
        Ok(ExportedResults {
            client: self,
            stream,
            received: Vec::new().into_iter(),
            damaged: Vec::new(),
        })
    }

    /// Returns how many were new.
    pub async fn import(&self, group: ImportGroup) -> Result<u32> {
        let request = proto::ImportRequest { results: group.results };
        Ok(self.answer(self.connection.client().import(request)).await?.added)
    }

    /// `id` may be the start of one.
    pub async fn result(&self, id: &ResultId) -> Result<RunResult> {
        let request = proto::GetResultRequest { id: id.to_string() };
        Ok(Wire::from_wire(
            &self.answer(self.connection.client().get_result(request)).await?.result,
        )?)
    }

    pub async fn cells(&self, selection: &Selection) -> Result<Vec<StoredCell>> {
        let request = proto::ListCellsRequest { selection: self.wire(selection) };
        read_all(&self.answer(self.connection.client().list_cells(request)).await?.cells)
    }

    pub async fn find_runs(&self, selection: &Selection, search: &RunSearch) -> Result<RunPage> {
        let request =
            proto::FindRunsRequest { selection: self.wire(selection), search: search.to_wire() };
        Ok(Wire::from_wire(&self.answer(self.connection.client().find_runs(request)).await?.page)?)
    }

    fn compare_request(
        &self,
        selection: &Selection,
        options: &CompareOptions,
    ) -> proto::CompareRequest {
        let CompareOptions { baseline, margin } = options.clone();
        proto::CompareRequest { selection: self.wire(selection), baseline, margin }
    }

    pub async fn compare(
        &self,
        selection: &Selection,
        options: &CompareOptions,
    ) -> Result<Comparison> {
        let request = self.compare_request(selection, options);
        Ok(Wire::from_wire(
            &self.answer(self.connection.client().compare(request)).await?.comparison,
        )?)
    }

    /// It names up to `runs_per_cell` runs of each cell, and fewer where that would pass `most_runs`.
    pub async fn compare_in_detail(
        &self,
        selection: &Selection,
        options: &CompareOptions,
        runs_per_cell: u32,
        most_runs: u32,
    ) -> Result<ComparisonDetail> {
        let compare = Some(self.compare_request(selection, options));
        let request = proto::CompareInDetailRequest { compare, runs_per_cell, most_runs };
        Ok(Wire::from_wire(
            &self.answer(self.connection.client().compare_in_detail(request)).await?.detail,
        )?)
    }
}

/// `None` if reading a part of this result met damage. The result is then added to `damaged`.
pub fn unless_damaged<T>(
    id: &ResultId,
    read: Result<T>,
    damaged: &mut Vec<ResultId>,
) -> Result<Option<T>> {
    match read {
        Err(error) if error.is::<Unreadable>() => {
            damaged.push(id.clone());
            Ok(None)
        }
        read => read.map(Some),
    }
}
