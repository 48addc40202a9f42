//! What each record of the index stands for, for the jobs that go through all of them.

use anyhow::{Context, Result};
use thunderjar_common::ids::{BatchId, BlobId};

use super::{
    Row,
    documents::DocumentRef,
    keys::{self, Table},
    read::StoredArtifact,
};
use crate::schedule::{AttemptRecord, Entry};

/// A record that points at bytes outside the index.
pub enum Content {
    Result(Box<Row>),
    Attempt(BatchId, AttemptRecord, DocumentRef),
    Plan(BatchId, DocumentRef),
    Artifact(BlobId, StoredArtifact),
}

impl Content {
    pub fn of(key: &[u8], value: &[u8]) -> Result<Option<Self>> {
        let is_of = |table: Table| key.first() == Some(&(table as u8));
        Ok(if is_of(Table::Results) {
            Some(Self::Result(postcard::from_bytes(value)?))
        } else if is_of(Table::Journal) {
            match serde_json::from_slice(value)? {
                (Entry::Attempt(attempt), Some(at)) => {
                    Some(Self::Attempt(keys::first_part(key)?, attempt, at))
                }
                _ => None,
            }
        } else if is_of(Table::Plans) || is_of(Table::Format1Plans) {
            Some(Self::Plan(keys::first_part(key)?, serde_json::from_slice(value)?))
        } else if is_of(Table::Artifacts) {
            let stored = serde_json::from_slice(value).context("an artifact's record")?;
            Some(Self::Artifact(keys::first_part(key)?, stored))
        } else {
            None
        })
    }

    pub fn document(&self) -> Option<DocumentRef> {
        match self {
            Self::Result(row) => (!row.is_deleted).then_some(row.document),
            Self::Attempt(.., at) | Self::Plan(_, at) => Some(*at),
            Self::Artifact(_, stored) => *stored,
        }
    }
}
