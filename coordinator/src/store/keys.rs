//! The index's keys. One tree holds them all, so one sled batch is a transaction.

use std::str::FromStr;

use anyhow::Result;
use thunderjar_common::ids::{AttemptId, BatchId, ExperimentId, InvalidText, ProjectId, ResultId};

/// The first byte of a key. The values are part of the stored format.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Table {
    /// Batch id → `BatchRecord`.
    Batches = b'b',
    /// Batch id → where its plan is.
    Plans = b'P',
    /// The same, for a batch that was submitted to a store of format 1.
    Format1Plans = b'p',
    /// Attempt id → `Lease`.
    Leases = b'l',
    /// Batch id, index → `Entry`, and where its result is. Holds every attempt, counted or not.
    Journal = b'j',
    /// Project, experiment, result id → `Row` of the result that counts.
    Results = b'r',
    /// Result id → its key in `Results`.
    ResultKeys = b'i',
    /// Blob id → `StoredArtifact`.
    Artifacts = b'a',
    /// Batch id → when it was submitted, by a clock that never goes back.
    BatchTimes = b't',
    /// One record: `Ends`.
    Ends = b'e',
    /// One record: how much of the catalog the index holds.
    Position = b'@',
}

impl Table {
    /// Each part ends in a zero byte, which no name holds, so a key is also a safe prefix.
    pub fn key<'a>(self, parts: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
        let parts = parts.into_iter().flat_map(|part| part.bytes().chain([0]));
        [self as u8].into_iter().chain(parts).collect()
    }
}

pub fn first_part<Id: FromStr<Err = InvalidText>>(key: &[u8]) -> Result<Id> {
    let part = key[1..].split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(str::from_utf8(part)?.parse()?)
}

pub fn lease(attempt: &AttemptId) -> Vec<u8> {
    Table::Leases.key([attempt.to_string().as_str()])
}

pub fn journal(batch: &BatchId, index: u64) -> Vec<u8> {
    [Table::Journal.key([batch.as_str()]), index.to_be_bytes().to_vec()].concat()
}

pub fn result(project: &ProjectId, experiment: &ExperimentId, id: &ResultId) -> Vec<u8> {
    Table::Results.key([project.as_str(), experiment.as_str(), id.as_str()])
}
