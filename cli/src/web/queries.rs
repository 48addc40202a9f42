//! The coordinator's calls that only pages need.

use anyhow::Result;
use thunderjar_common::{
    comparison::{RunPage, RunSearch, Survey},
    ids::BlobId,
};
use thunderjar_proto::{
    BlobKind, {self as proto},
};
use tonic::Streaming;

use super::Yardstick;
use crate::client::{Client, Selection, if_stored, parse};

impl Client {
    pub async fn survey(
        &self,
        selection: &Selection,
        yardstick: &Yardstick,
        runs_per_cell: u32,
        most_runs: u32,
    ) -> Result<Survey> {
        let compare = Some(proto::CompareRequest {
            selection: self.wire(selection),
            baseline: yardstick.baseline.clone(),
            margin: yardstick.margin,
        });
        let request = proto::SurveyRequest { compare, runs_per_cell, most_runs };
        parse(&self.answer(self.connection.client().survey(request)).await?.survey_json)
    }

    pub async fn find_runs(&self, selection: &Selection, search: &RunSearch) -> Result<RunPage> {
        let search_json = serde_json::to_vec(search)?.into();
        let request = proto::FindRunsRequest { selection: self.wire(selection), search_json };
        parse(&self.answer(self.connection.client().find_runs(request)).await?.page_json)
    }

    /// Without an offset, the artifact's end.
    pub async fn artifact_part(
        &self,
        id: &BlobId,
        offset: Option<u64>,
        length: u32,
    ) -> Result<Option<proto::ReadArtifactResponse>> {
        let request = proto::ReadArtifactRequest { id: id.to_string(), offset, length };
        if_stored(self.answer(self.connection.client().read_artifact(request)).await)
    }

    pub async fn artifact_stream(&self, id: &BlobId) -> Result<Streaming<proto::GetResponse>> {
        let request = proto::GetRequest { kind: BlobKind::Artifact.into(), id: id.to_string() };
        self.answer(self.connection.blobs().get(request)).await
    }
}
