//! Turns the scheduler's writes, and imports, into one durable commit each.

use std::{collections::HashMap, time::SystemTime};

use anyhow::Result;
use thunderjar_common::{
    ids::{BatchId, BlobId, ResultId},
    result::RunResult,
};

use super::{
    Row, Store,
    catalog::Changes,
    database::Transaction,
    documents::DocumentRef,
    keys::{self, Table},
    read::StoredArtifact,
};
use crate::schedule::{AttemptStanding, Entry, Write};

/// Its JSON is made beforehand, since the scheduler's commits wait while an import writes.
pub struct ImportedResult {
    pub result: RunResult,
    pub json: Vec<u8>,
}

/// A commit that is being put together, and what it must know of its own earlier writes.
struct Commit<'a> {
    store: &'a Store,
    transaction: Transaction<'a>,
    rows: HashMap<ResultId, Row>,
    batch_times: HashMap<BatchId, SystemTime>,
}

impl Store {
    fn start_commit(&self) -> Commit<'_> {
        let transaction = self.begin();
        Commit { store: self, transaction, rows: HashMap::new(), batch_times: HashMap::new() }
    }

    pub fn write(&self, writes: &[Write], small_artifacts: HashMap<BlobId, Vec<u8>>) -> Result<()> {
        if writes.is_empty() && small_artifacts.is_empty() {
            return Ok(());
        }
        let mut commit = self.start_commit();
        for (id, bytes) in small_artifacts {
            if !self.small_artifact(&id).is_ok_and(|stored| stored.is_some()) {
                let Transaction { changes, documents, .. } = &mut commit.transaction;
                let stored: StoredArtifact = Some(documents.push_bytes(&bytes)?);
                changes.set_json(Table::Artifacts.key([id.as_str()]), &stored)?;
            }
        }
        writes.iter().try_for_each(|write| commit.add(write))?;
        self.commit(commit.transaction).map(drop)
    }

    /// Returns how many results were new. A stored result gives way as it would on `resume`: it was
    /// not graded, and a later one of the same run is offered. So does a damaged or deleted one.
    pub fn import(&self, results: &[ImportedResult]) -> Result<u32> {
        let (mut commit, now) = (self.start_commit(), SystemTime::now());
        for ImportedResult { result, json } in results {
            let stored = commit.row(&result.id)?;
            let is_lost = |row: &Row| {
                row.is_deleted
                    || !commit.rows.contains_key(&row.id) && self.result_json(row).is_err()
            };
            let gives_way =
                |row: &Row| !row.outcome.is_graded() && row.run_at < result.run_at || is_lost(row);
            if !stored.as_ref().is_none_or(gives_way) {
                continue;
            }
            let Transaction { changes, documents, .. } = &mut commit.transaction;
            // History keeps its place, but no clock puts it ahead of what is still to come.
            let mut row = Row::new(result, documents.push_bytes(json)?, result.run_at.min(now));
            row.graded_at = result.graded_at().min(now);
            if let Some(stored) = stored {
                changes.remove(self.key_of(&stored.id)?.unwrap_or_default());
                let is_later = stored.run_at < result.run_at;
                row.rerolls = row.rerolls.max(if is_later { stored.rerolls_after() } else { 0 });
                (row.submitted_at, row.graded_at) = (stored.submitted_at, stored.graded_at);
                if !stored.is_deleted && !is_later {
                    self.repoint_journal(&stored, row.document, changes)?;
                }
            }
            commit.count(result, row)?;
        }
        let added = commit.rows.len() as u32;
        self.commit(commit.transaction).map(|_| added)
    }

    /// The journal of a damaged result points at the same bytes.
    fn repoint_journal(&self, damaged: &Row, to: DocumentRef, changes: &mut Changes) -> Result<()> {
        let Some(batch) = &damaged.batch else { return Ok(()) };
        for (index, line) in (0..).zip(self.journal_range(batch, 0..u64::MAX)?) {
            if let (entry, Some(at)) = line?
                && at == damaged.document
            {
                changes.set_json(keys::journal(batch, index), &(entry, to))?;
            }
        }
        Ok(())
    }
}

impl Commit<'_> {
    fn changes(&mut self) -> &mut Changes {
        &mut self.transaction.changes
    }

    fn row(&self, id: &ResultId) -> Result<Option<Row>> {
        self.rows.get(id).map_or_else(|| self.store.row(id), |row| Ok(Some(row.clone())))
    }

    fn time_of(&mut self, batch: &BatchId) -> Result<SystemTime> {
        if let Some(&time) = self.batch_times.get(batch) {
            return Ok(time);
        }
        let key = Table::BatchTimes.key([batch.as_str()]);
        let stored = self.store.get(key.clone())?;
        let time = stored.unwrap_or_else(|| self.transaction.next_batch_time());
        if stored.is_none() {
            self.changes().set_json(key, &time)?;
        }
        self.batch_times.insert(batch.clone(), time);
        Ok(time)
    }

    fn add(&mut self, write: &Write) -> Result<()> {
        match write {
            Write::Plan(id, plan) => {
                self.time_of(id)?;
                let document = self.transaction.documents.push(plan)?;
                self.changes().set_json(Table::Plans.key([id.as_str()]), &document)
            }
            Write::Batch(record) => {
                self.changes().set_json(Table::Batches.key([record.summary.id.as_str()]), record)
            }
            Write::Lease(lease) => self.changes().set_json(keys::lease(&lease.attempt), lease),
            Write::Release(attempt) => {
                self.changes().remove(keys::lease(attempt));
                Ok(())
            }
            Write::Regrade(id, regrading) => self.regrade(id, regrading),
            Write::Journal { batch, index, entry, result } => {
                let counts =
                    matches!(entry, Entry::Attempt(it) if it.standing == AttemptStanding::Counted);
                let document = result.as_ref().map(|result| self.attempt(batch, result, counts));
                let line = (entry, document.transpose()?);
                self.changes().set_json(keys::journal(batch, *index), &line)
            }
        }
    }

    fn attempt(
        &mut self,
        batch: &BatchId,
        result: &RunResult,
        counts: bool,
    ) -> Result<DocumentRef> {
        for id in result.artifacts.blobs().filter(|id| self.store.artifacts.has(id)) {
            let in_own_file: StoredArtifact = None;
            self.changes().set_json(Table::Artifacts.key([id.as_str()]), &in_own_file)?;
        }
        let rerolls = self.row(&result.id)?.map_or(0, |replaced| replaced.rerolls_after());
        let rerolled = (rerolls > result.rerolls).then(|| RunResult { rerolls, ..result.clone() });
        let result = rerolled.as_ref().unwrap_or(result);
        let document = self.transaction.documents.push(result)?;
        if counts {
            let row = Row::new(result, document, self.time_of(batch)?);
            self.count(result, row)?;
        }
        Ok(document)
    }

    /// The journal goes on pointing at the attempt as it was delivered.
    fn regrade(&mut self, id: &ResultId, regrading: &RunResult) -> Result<()> {
        let Some(old) = self.store.row(id)?.filter(|row| !row.is_deleted) else { return Ok(()) };
        let Ok(mut result) = self.store.result(&old) else {
            tracing::error!(result = %id, "cannot read the result, so it keeps its grade");
            return Ok(());
        };
        // A row that was migrated knows more of these than its document does.
        (result.fingerprint, result.rerolls) = (old.fingerprint, old.rerolls);
        result.take_grade(regrading);
        let mut row =
            Row::new(&result, self.transaction.documents.push(&result)?, old.submitted_at);
        if let Some(batch) = &regrading.batch_id {
            row.graded_at = self.time_of(batch)?;
        }
        self.count(&result, row)
    }

    fn count(&mut self, result: &RunResult, row: Row) -> Result<()> {
        let key = keys::result(&result.project, &result.experiment_id, &result.id);
        self.changes().set(key.clone(), postcard::to_stdvec(&row)?);
        self.changes().set(Table::ResultKeys.key([result.id.as_str()]), key);
        self.rows.insert(row.id.clone(), row);
        Ok(())
    }
}
