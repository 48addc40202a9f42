//! Migrates a store of format 1, whose sled index was the only list of its records. Its documents
//! and blobs stay as they are.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use thunderjar_common::{
    blobs::BlobDir,
    ids::{BatchId, BlobId, ResultId},
    plan::{Arm, Environment, Plan},
    result::{Outcome, RunResult},
};

use super::{
    Row,
    catalog::Records,
    contents::Content,
    documents::Documents,
    index::{INDEX_DIR, open_sled},
    keys::{self, Table},
    read::StoredArtifact,
};
use crate::schedule::{AttemptStanding, BatchRecord, Entry};

const NO_INDEX: &str = "it has results, but neither a catalog nor an index that lists them; restore a backup, or move the folder away and `import` the files of bench/results";

/// As much as can still be read, if the folder says that it is of format 1.
pub fn read_index(folder: &Path, format: Option<u32>) -> Result<Records> {
    match read_whole_index(folder) {
        Err(_) if format == Some(1) => Ok(Records::new()),
        read => read,
    }
}

fn read_whole_index(folder: &Path) -> Result<Records> {
    ensure!(folder.join(INDEX_DIR).join("db").exists(), NO_INDEX);
    // A full disk leaves such a file, and sled then never opens again.
    for entry in fs::read_dir(folder.join(INDEX_DIR))? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "generating") {
            fs::remove_file(path)?;
        }
    }
    let records = open_sled(folder)?.iter().map(|it| it.map(|(k, v)| (k.to_vec(), v.to_vec())));
    let records: Records = records.collect::<Result<_, _>>().context(NO_INDEX)?;
    // An index of a later format is not kept in step with the disk.
    ensure!(!records.is_empty() && !records.contains_key(&Table::Position.key([])), NO_INDEX);
    Ok(records)
}

/// Its backup lists the index in a file, which comes last in the archive.
pub fn take_backup_records(folder: &Path) -> Result<Records> {
    let path = folder.join("records");
    let frames = BufReader::new(File::open(&path)?).split(0);
    let records = frames.map(|frame| Ok(postcard::from_bytes_cobs(&mut frame?)?));
    let records = records.collect::<Result<_>>()?;
    fs::remove_file(path)?;
    Ok(records)
}

pub fn migrate(
    mut records: Records,
    documents: &Documents,
    artifacts: &BlobDir,
) -> Result<Records> {
    // A row of format 1 is the start of today's, in which a zero byte is each later field's default.
    let is_row = |key: &[u8]| key.starts_with(&Table::Results.key([]));
    records.iter_mut().filter(|(key, _)| is_row(key)).for_each(|(_, row)| row.extend([0; 8]));
    let mut migration = Migration::new(documents, &records)?;
    // Rows come last in the index, after the journals and plans that they draw on.
    for (key, value) in &mut records {
        if let Some(content) = Content::of(key, value)? {
            *value = migration.convert(key, content)?;
        }
    }
    for (id, time) in &migration.batch_times {
        records.insert(Table::BatchTimes.key([id.as_str()]), serde_json::to_vec(time)?);
    }
    for id in artifacts.ids()? {
        let in_own_file = serde_json::to_vec(&StoredArtifact::None)?;
        records.entry(Table::Artifacts.key([id.as_str()])).or_insert(in_own_file);
    }
    Ok(records)
}

struct Migration<'a> {
    documents: &'a Documents,
    now: SystemTime,
    batch_times: HashMap<BatchId, SystemTime>,
    /// What each batch granted its runs, which a fingerprint of format 1 lacked.
    grants: HashMap<BatchId, (Environment, Vec<Arm>)>,
    /// How often each run has ended in an error that `resume` may have rolled again.
    late_errors: HashMap<ResultId, u32>,
}

impl<'a> Migration<'a> {
    fn new(documents: &'a Documents, records: &Records) -> Result<Self> {
        let (now, mut batch_times) = (SystemTime::now(), HashMap::new());
        for (_, json) in records.iter().filter(|(key, _)| key.starts_with(&Table::Batches.key([])))
        {
            let BatchRecord { summary, .. } = serde_json::from_slice(json)?;
            batch_times.insert(summary.id, summary.submitted_at.min(now));
        }
        Ok(Self {
            documents,
            now,
            batch_times,
            grants: HashMap::new(),
            late_errors: HashMap::new(),
        })
    }

    /// Gives a record its checksum. What is already damaged gets a wrong one, and so is named.
    fn convert(&mut self, key: &[u8], content: Content) -> Result<Vec<u8>> {
        let documents = self.documents;
        let is_json = |bytes: &[u8]| serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        Ok(match content {
            Content::Artifact(id, at) => {
                let checked = at.map(|at| documents.checksummed(at, |it| BlobId::of(it) == id));
                serde_json::to_vec(&checked)?
            }
            Content::Plan(_, at) => {
                let at = documents.checksummed(at, is_json);
                if let Ok(mut plan) = documents.read(at).and_then(plan) {
                    let grants = (plan.environments.swap_remove(0), plan.arms);
                    self.grants.insert(keys::first_part(key)?, grants);
                }
                serde_json::to_vec(&at)?
            }
            Content::Attempt(_, attempt, at) => {
                let at = documents.checksummed(at, is_json);
                if (attempt.outcome, attempt.standing) == (Outcome::Error, AttemptStanding::Counted)
                    && let Ok(result) = documents.read::<RunResult>(at)
                {
                    let is_late = Row::new(&result, at, self.now).rerolls_after();
                    *self.late_errors.entry(result.id).or_default() += is_late;
                }
                serde_json::to_vec(&(Entry::Attempt(attempt), at))?
            }
            Content::Result(old) => postcard::to_stdvec(&self.row(*old))?,
        })
    }

    fn row(&self, old: Row) -> Row {
        let mut result = None;
        let document = self.documents.checksummed(old.document, |bytes| {
            result = serde_json::from_slice::<RunResult>(bytes).ok();
            result.as_ref().is_some_and(|it| (&it.id, it.outcome) == (&old.id, old.outcome))
        });
        let batch_time = old.batch.as_ref().and_then(|id| self.batch_times.get(id));
        let submitted_at = batch_time.copied().unwrap_or(old.run_at.min(self.now));
        let Some(result) = result else { return Row { document, submitted_at, ..old } };
        let mut row = Row::new(&result, document, submitted_at);
        if row.is_regraded {
            row.graded_at = result.graded_at().min(self.now);
        }
        let late_errors = self.late_errors.get(&row.id).copied().unwrap_or(0);
        row.rerolls = late_errors.saturating_sub(row.rerolls_after());
        // Its plan shows what the sandbox granted, so it goes on pooling with runs that have the same.
        if let Some((environment, arms)) = row.batch.as_ref().and_then(|id| self.grants.get(id))
            && let Some(arm) = row.position.and_then(|position| arms.get(position.arm as usize))
        {
            row.fingerprint = row.fingerprint.map(|it| it.with_grants(environment, arm));
        }
        row
    }
}

/// A plan of format 1 has one source and one `workspace`, which together are every task's environment.
pub fn plan(mut plan: Map<String, Value>) -> Result<Plan> {
    let mut take = |key| plan.remove(key).unwrap_or_default();
    let [source, workspace, tasks, stored, given] =
        ["source", "workspace", "tasks", "storedTrials", "given"].map(&mut take);
    let object = |value| serde_json::from_value::<Map<String, Value>>(value);

    let mut source = object(source).context("its plan has no source")?;
    let materialized = source.remove("filled").unwrap_or(json!({}));
    source.insert("materialized".into(), materialized);
    let mut environment = object(workspace).context("its plan has no workspace")?;
    environment.insert("source".into(), source.into());
    let mut tasks: Vec<Map<String, Value>> = serde_json::from_value(tasks)?;
    tasks.iter_mut().for_each(|task| drop(task.insert("environment".into(), json!(0))));
    let stored: Vec<Vec<u32>> = serde_json::from_value(stored)?;

    plan.insert("environments".into(), json!([environment]));
    plan.insert("tasks".into(), json!(tasks));
    plan.insert("storedTrials".into(), json!(stored.concat()));
    plan.insert("fixedRuns".into(), if given.is_null() { json!({}) } else { given });
    Ok(serde_json::from_value(plan.into())?)
}
