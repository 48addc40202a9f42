//! A run's patch, transcript or log, whole.

use std::{fmt, io::Write};
use thunderjar_common::git::mended_patch;

use axum::{
    body::Body,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use thunderjar_common::ids::ResultId;

use super::dashboard::Shared;
use crate::web::{
    address::{Address, Key},
    failure::Failure,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Patch,
    Transcript,
    Log,
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Patch, Self::Transcript, Self::Log];
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Patch => "patch",
            Self::Transcript => "transcript",
            Self::Log => "log",
        })
    }
}

pub async fn download(
    State(dashboard): Shared,
    address: Address,
) -> Result<impl IntoResponse, Failure> {
    let id: Option<ResultId> = address.get(Key::ID)?;
    let (id, part) = id
        .zip(address.choice(Key::PART, &Part::ALL)?)
        .ok_or_else(|| Failure::bad_address("a download needs an `id` and a `part`"))?;
    let artifacts = dashboard.client.result(&id).await?.artifacts;
    let (blob, extension) = match part {
        Part::Patch => (artifacts.patch, "patch"),
        Part::Transcript => (artifacts.transcript, "json"),
        Part::Log => (artifacts.log, "log"),
    };
    let blob =
        blob.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, format!("run {id} has no {part}")))?;
    let body = if part == Part::Patch {
        let mut patch = Vec::new();
        dashboard.client.artifact(&blob, |bytes| patch.write_all(bytes)).await?;
        Body::from(mended_patch(patch))
    } else {
        Body::from_stream(dashboard.client.artifact_stream(&blob).await?)
    };
    // As an attachment of no type, it is never rendered. An id is only letters and digits.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{id}.{extension}\"")),
    ];
    Ok((headers, body))
}
