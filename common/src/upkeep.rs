//! What `verify`, `delete` and `prune` ask of a store, and what it answers.

use std::fmt;

use serde::Serialize;
use thunderjar_proto::Wire;

use crate::{
    ids::{BatchId, ResultId},
    query::Selection,
};

#[derive(Clone, Debug, Default, Serialize, Wire)]
pub struct StoreCheck {
    pub results: u64,
    pub batches: u64,
    pub artifacts: u64,
    pub damaged: Vec<Damage>,
    /// What the coordinator has mended since it started. Nothing was lost there.
    pub repairs: Vec<String>,
}

/// It has a result or a batch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Wire)]
pub struct Damage {
    pub result: Option<ResultId>,
    pub batch: Option<BatchId>,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Wire)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Record,
    Patch,
    Log,
    Transcript,
    Plan,
    /// A file that a plan needs, such as a hidden test.
    Asset,
}

impl Damage {
    pub fn of_result(id: ResultId, part: Part) -> Self {
        Self { result: Some(id), batch: None, part }
    }

    pub fn of_batch(id: BatchId, part: Part) -> Self {
        Self { result: None, batch: Some(id), part }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.part == Part::Asset { "an " } else { "the " })?;
        self.part.serialize(&mut *f)?;
        self.result.iter().try_for_each(|id| write!(f, " of result {id}"))?;
        self.batch.iter().try_for_each(|id| write!(f, " of batch {id}"))
    }
}

#[derive(Clone, Default, Wire)]
pub struct Deletion {
    /// Each may be the start of an id.
    pub results: Vec<ResultId>,
    /// Whole batches, or a whole experiment. With neither, it takes nothing.
    pub selection: Selection,
    /// Only says which results and batches would go.
    pub is_dry_run: bool,
}

#[derive(Clone, Debug, Default, Serialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Erased {
    pub results: Vec<ResultId>,
    pub batches: Vec<BatchId>,
    /// Patches, logs and transcripts.
    pub artifacts: u64,
    /// Those that stay, because another result has the very same bytes.
    pub shared_artifacts: u64,
}
