//! Turns the scheduler's writes, and imports, into one durable commit each.

use std::collections::HashMap;

use anyhow::Result;
use thunderjar_common::{ids::BlobId, result::RunResult};

use super::{
    Row, Store,
    database::Changes,
    documents::DocumentRef,
    keys::{
        Table, {self},
    },
};
use crate::schedule::{AttemptStanding, Entry, Write};

/// Its JSON is made beforehand, since the scheduler's commits wait while an import writes.
pub struct ImportedResult {
    pub result: RunResult,
    pub json: Vec<u8>,
}

impl Store {
    pub fn write(&self, writes: &[Write], small_artifacts: HashMap<BlobId, Vec<u8>>) -> Result<()> {
        if writes.is_empty() && small_artifacts.is_empty() {
            return Ok(());
        }
        let (mut writer, mut documents) = (self.writer(), self.documents.appender());
        let mut changes = Changes::default();
        for (id, bytes) in small_artifacts {
            let key = Table::Artifacts.key([id.as_str()]);
            if !self.index.contains_key(&key)? {
                changes.set(key, serde_json::to_vec(&documents.push_bytes(&bytes)?)?)?;
            }
        }
        for write in writes {
            match write {
                Write::Plan(id, plan) => {
                    changes.set(
                        Table::Plans.key([id.as_str()]),
                        serde_json::to_vec(&documents.push(plan)?)?,
                    )?;
                }
                Write::Batch(record) => {
                    changes.set(
                        Table::Batches.key([record.summary.id.as_str()]),
                        serde_json::to_vec(record)?,
                    )?;
                }
                Write::Lease(lease) => {
                    changes.set(keys::lease(&lease.attempt), serde_json::to_vec(lease)?)?
                }
                Write::Release(attempt) => changes.remove(keys::lease(attempt)),
                Write::Regrade(id, regrading) => {
                    // The journal goes on pointing at the attempt as it was delivered.
                    let Some(row) = self.row(id)? else { continue };
                    let Ok(mut result) = self.result(&row) else {
                        tracing::error!(result = %id, "cannot read the result, so it keeps its grade");
                        continue;
                    };
                    result.take_grade(regrading);
                    count(&mut changes, &result, documents.push(&result)?)?;
                }
                Write::Journal { batch, index, entry, result } => {
                    let document =
                        result.as_ref().map(|result| documents.push(result)).transpose()?;
                    changes.set(
                        keys::journal(batch, *index),
                        serde_json::to_vec(&(entry, document))?,
                    )?;
                    if let (Entry::Attempt(attempt), Some(result), Some(document)) =
                        (entry, result, document)
                        && attempt.standing == AttemptStanding::Counted
                    {
                        count(&mut changes, result, document)?;
                    }
                }
            }
        }
        documents.sync()?;
        self.commit(&mut writer, changes)
    }

    /// Returns how many results were new. A stored result gives way only as it would on `resume`:
    /// it was not graded, and a later one of the same run is offered.
    pub fn import(&self, results: &[ImportedResult]) -> Result<u32> {
        let (mut writer, mut documents) = (self.writer(), self.documents.appender());
        let mut changes = Changes::default();
        let mut taken = HashMap::new();
        for ImportedResult { result, json } in results {
            let stored = match taken.get(&result.id) {
                Some(&earlier) => Some(earlier),
                None => self.row(&result.id)?.map(|row| (row.outcome, row.run_at)),
            };
            if stored.is_none_or(|(outcome, at)| !outcome.is_graded() && at < result.run_at) {
                if let Some(old_key) =
                    self.index.get(Table::ResultKeys.key([result.id.as_str()]))?
                {
                    changes.remove(old_key.to_vec());
                }
                count(&mut changes, result, documents.push_bytes(json)?)?;
                taken.insert(&result.id, (result.outcome, result.run_at));
            }
        }
        documents.sync()?;
        self.commit(&mut writer, changes)?;
        Ok(taken.len() as u32)
    }
}

fn count(changes: &mut Changes, result: &RunResult, document: DocumentRef) -> Result<()> {
    let key = keys::result(&result.project, &result.experiment_id, &result.id);
    changes.set(key.clone(), postcard::to_stdvec(&Row::new(result, document))?)?;
    changes.set(Table::ResultKeys.key([result.id.as_str()]), key)
}
