//! Reads records back. Any thread may do so while the one writer commits.

use std::{
    fs::File,
    io::{Cursor, Read, Seek, SeekFrom},
    ops::Range,
    str::FromStr,
};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use thunderjar_common::{
    durable::if_found,
    ids::{BatchId, BlobId, ExperimentId, InvalidText, ProjectId, ResultId},
    plan::Plan,
    query::{ArtifactPart, Selection, StoredExperiment},
    result::RunResult,
};

use super::{
    Row, Store,
    documents::{Damaged, DocumentRef},
    format1,
    keys::{
        Table, {self},
    },
};
use crate::schedule::{AttemptStanding, BatchRecord, Entry, Lease};

/// The project is left to the key.
fn is_selected(row: &Row, selection: &Selection) -> bool {
    let Selection { experiment, task, batches, project: _ } = selection;
    let in_batch = row.batch.as_ref().is_some_and(|id| batches.contains(id));
    let in_experiment = match experiment {
        Some(id) => *id == row.experiment,
        None => in_batch || !row.experiment.is_reserved(),
    };
    in_experiment
        && (in_batch || batches.is_empty())
        && task.as_ref().is_none_or(|task| *task == row.task)
}

/// Where a small artifact is among the documents. A larger one is a file of its own.
pub(super) type StoredArtifact = Option<DocumentRef>;

const ARTIFACT_PART_BYTES: u64 = 1 << 20;

fn read_part(
    mut artifact: impl Read + Seek,
    offset: Option<u64>,
    length: u64,
) -> Result<ArtifactPart> {
    let (size, length) = (artifact.seek(SeekFrom::End(0))?, length.min(ARTIFACT_PART_BYTES));
    let offset =
        artifact.seek(SeekFrom::Start(offset.unwrap_or(size.saturating_sub(length)).min(size)))?;
    let mut bytes = Vec::new();
    artifact.take(length).read_to_end(&mut bytes)?;
    Ok(ArtifactPart { bytes, offset, size })
}

impl Store {
    pub(super) fn get<T: DeserializeOwned>(&self, key: Vec<u8>) -> Result<Option<T>> {
        Ok(self.index()?.get(key)?.map(|value| serde_json::from_slice(&value)).transpose()?)
    }

    fn all<T: DeserializeOwned>(&self, table: Table) -> Result<Vec<T>> {
        self.index()?
            .scan_prefix(table.key([]))
            .values()
            .map(|v| Ok(serde_json::from_slice(&v?)?))
            .collect()
    }

    pub fn batch(&self, id: &BatchId) -> Result<Option<BatchRecord>> {
        self.get(Table::Batches.key([id.as_str()]))
    }

    pub fn batches(&self) -> Result<Vec<BatchRecord>> {
        self.all(Table::Batches)
    }

    pub fn leases(&self) -> Result<Vec<Lease>> {
        self.all(Table::Leases)
    }

    pub fn plan(&self, id: &BatchId) -> Result<Plan> {
        let plan: Plan = match self.get(Table::Plans.key([id.as_str()]))? {
            Some(at) => self.documents.read(at)?,
            None => {
                let at = self.get(Table::Format1Plans.key([id.as_str()]))?;
                format1::plan(self.documents.read(at.context("its plan is missing")?)?)?
            }
        };
        // The scheduler relies on this, and a damaged plan may still be JSON.
        plan.check().map(|()| plan)
    }

    pub(super) fn journal_range(
        &self,
        id: &BatchId,
        range: Range<u64>,
    ) -> Result<impl Iterator<Item = Result<(Entry, Option<DocumentRef>)>> + use<>> {
        let entries =
            self.index()?.range(keys::journal(id, range.start)..keys::journal(id, range.end));
        Ok(entries.values().map(|value| Ok(serde_json::from_slice(&value?)?)))
    }

    pub fn journal(&self, id: &BatchId) -> Result<Vec<Entry>> {
        self.journal_range(id, 0..u64::MAX)?.map(|line| Ok(line?.0)).collect()
    }

    /// The results that came to count in this part of a batch's journal, each with its place there.
    pub fn counted_results(
        &self,
        id: &BatchId,
        range: Range<u64>,
    ) -> Result<Vec<(u64, RunResult)>> {
        let mut results = Vec::new();
        for (index, line) in range.clone().zip(self.journal_range(id, range)?) {
            if let (Entry::Attempt(attempt), Some(document)) = line?
                && attempt.standing == AttemptStanding::Counted
            {
                match self.documents.read(document) {
                    Ok(result) => results.push((index, result)),
                    Err(error) => {
                        tracing::error!(result = %ResultId::of_run(id, attempt.run), "{error}; run `verify`")
                    }
                }
            }
        }
        Ok(results)
    }

    /// Oldest first.
    pub fn rows(&self, selection: &Selection) -> Result<Vec<Row>> {
        let mut rows = self.rows_with_deleted(selection)?;
        rows.retain(|row| !row.is_deleted);
        Ok(rows)
    }

    pub fn rows_with_deleted(&self, selection: &Selection) -> Result<Vec<Row>> {
        let prefixes = self.prefixes(selection)?;
        let scan = |ids: Range<u8>| -> Result<Vec<Row>> {
            let mut rows = Vec::new();
            for prefix in &prefixes {
                let key = |first| [prefix.as_slice(), &[first]].concat();
                for value in self.index()?.range(key(ids.start)..key(ids.end)).values() {
                    let row: Row = postcard::from_bytes(&value?)?;
                    rows.extend(is_selected(&row, selection).then_some(row));
                }
            }
            Ok(rows)
        };
        // Our ids are hexadecimal, so each thread gets half of them.
        let mut rows = std::thread::scope(|scope| {
            let high = scope.spawn(|| scan(b'8'..u8::MAX));
            let mut rows = scan(0..b'8')?;
            rows.append(&mut high.join().expect("a scan does not panic")?);
            anyhow::Ok(rows)
        })?;
        rows.sort_by_cached_key(|row| {
            (row.submitted_at, row.run_at, row.position.map(|p| (p.draw, p.arm)), row.id.clone())
        });
        Ok(rows)
    }

    /// The prefixes of the experiments that could hold the selection.
    fn prefixes(&self, selection: &Selection) -> Result<Vec<Vec<u8>>> {
        let records = selection.batches.iter().map(|id| self.batch(id));
        // An imported batch has no record, so it must be searched for.
        if let Some(records) =
            records.collect::<Result<Option<Vec<_>>>>()?.filter(|all| !all.is_empty())
        {
            let prefix = |BatchRecord { summary, .. }| {
                Table::Results.key([summary.project.as_str(), summary.experiment.as_str()])
            };
            let distinct: std::collections::BTreeSet<_> = records.into_iter().map(prefix).collect();
            return Ok(distinct.into_iter().collect());
        }
        let projects =
            selection.project.clone().map_or_else(|| self.projects(), |one| Ok(vec![one]))?;
        let mut prefixes = Vec::new();
        for project in &projects {
            let experiments = selection
                .experiment
                .clone()
                .map_or_else(|| self.experiments_of(project), |one| Ok(vec![one]))?;
            prefixes.extend(
                experiments.iter().map(|id| Table::Results.key([project.as_str(), id.as_str()])),
            );
        }
        Ok(prefixes)
    }

    fn experiments_of(&self, project: &ProjectId) -> Result<Vec<ExperimentId>> {
        self.names_under(&Table::Results.key([project.as_str()]))
    }

    fn projects(&self) -> Result<Vec<ProjectId>> {
        self.names_under(&Table::Results.key([]))
    }

    pub fn experiments(&self, project: Option<ProjectId>) -> Result<Vec<StoredExperiment>> {
        let mut experiments = Vec::new();
        for project in project.map_or_else(|| self.projects(), |one| Ok(vec![one]))? {
            for id in self.experiments_of(&project)?.into_iter().filter(|id| !id.is_reserved()) {
                experiments.push(StoredExperiment { project: project.clone(), id });
            }
        }
        Ok(experiments)
    }

    /// The distinct key parts that follow `prefix`. It seeks from each one's keys to the next one's.
    fn names_under<Name: FromStr<Err = InvalidText>>(&self, prefix: &[u8]) -> Result<Vec<Name>> {
        let (mut names, mut from) = (Vec::new(), prefix.to_vec());
        while let Some((key, _)) =
            self.index()?.get_gt(&from)?.filter(|(key, _)| key.starts_with(prefix))
        {
            let name = key[prefix.len()..].split(|&byte| byte == 0).next().unwrap_or_default();
            from = [prefix, name, &[1]].concat();
            names.push(str::from_utf8(name)?.parse()?);
        }
        Ok(names)
    }

    fn row_at(&self, key: &[u8]) -> Result<Row> {
        Ok(postcard::from_bytes(
            &self.index()?.get(key)?.context("a result is missing from the index")?,
        )?)
    }

    pub(super) fn key_of(&self, id: &ResultId) -> Result<Option<Vec<u8>>> {
        Ok(self.index()?.get(Table::ResultKeys.key([id.as_str()]))?.map(|key| key.to_vec()))
    }

    /// It may be that of a deleted result.
    pub fn row(&self, id: &ResultId) -> Result<Option<Row>> {
        self.key_of(id)?.map(|key| self.row_at(&key)).transpose()
    }

    /// The result with this id, or else up to two whose ids start with it.
    pub fn rows_by_id(&self, prefix: &ResultId) -> Result<Vec<Row>> {
        if let Some(row) = self.row(prefix)?.filter(|row| !row.is_deleted) {
            return Ok(vec![row]);
        }
        let prefix = [Table::ResultKeys.key([]).as_slice(), prefix.as_str().as_bytes()].concat();
        let rows = self.index()?.scan_prefix(prefix).values().map(|key| self.row_at(&key?));
        rows.filter(|row| !row.as_ref().is_ok_and(|row| row.is_deleted)).take(2).collect()
    }

    pub fn small_artifact(&self, id: &BlobId) -> Result<Option<Vec<u8>>> {
        let stored: Option<StoredArtifact> = self.get(Table::Artifacts.key([id.as_str()]))?;
        Ok(stored.flatten().map(|at| self.documents.bytes(at)).transpose()?)
    }

    /// A damaged one is removed, so that the next submit that needs it puts it again.
    pub fn asset(&self, id: &BlobId) -> Result<Option<File>> {
        let file = if_found(File::open(self.assets.path(id)))?;
        if file.is_some() && !self.assets.is_sound(id) {
            std::fs::remove_file(self.assets.path(id))?;
            return Err(Damaged).context(format!("asset {id}"));
        }
        Ok(file)
    }

    /// Its bytes have been checked.
    pub fn large_artifact(&self, id: &BlobId) -> Result<Option<File>> {
        let is_listed = self.index()?.contains_key(Table::Artifacts.key([id.as_str()]))?;
        match if_found(File::open(self.artifacts.path(id)))? {
            None if !is_listed => Ok(None),
            Some(file) if self.artifacts.is_sound(id) => Ok(Some(file)),
            _ => Err(Damaged.into()),
        }
    }

    /// Without an offset, the artifact's end.
    pub fn artifact_part(
        &self,
        id: &BlobId,
        offset: Option<u64>,
        length: u64,
    ) -> Result<Option<ArtifactPart>> {
        match self.small_artifact(id)? {
            Some(bytes) => read_part(Cursor::new(bytes), offset, length).map(Some),
            None => {
                self.large_artifact(id)?.map(|file| read_part(file, offset, length)).transpose()
            }
        }
    }

    pub fn result_json(&self, row: &Row) -> Result<Vec<u8>> {
        self.documents.bytes(row.document).with_context(|| format!("result {}", row.id))
    }

    pub fn result(&self, row: &Row) -> Result<RunResult> {
        Ok(serde_json::from_slice(&self.result_json(row)?)?)
    }
}
