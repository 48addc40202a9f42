//! Deletes results, and prunes old logs. When either returns, the bytes are gone from the folder.

use super::documents::Documents;
use std::{
    collections::{BTreeSet, HashSet},
    fs,
    time::SystemTime,
};

use anyhow::Result;
use thunderjar_common::{
    durable::{self, if_found},
    ids::{BatchId, BlobId, ProjectId, ResultId},
    query::Selection,
    result::RunResult,
    status::BatchState,
    upkeep::{Deletion, Erased},
};

use super::{
    Store,
    contents::Content,
    database::Transaction,
    documents::DocumentRef,
    keys::{self, Table},
};
use crate::schedule::Entry;

#[derive(Debug, thiserror::Error)]
pub enum NotDeleted {
    #[error("nothing stored matches; `list results` and `list batches` show the ids")]
    NoMatch,
    #[error("{0} is not the id of exactly one result; `list results` shows the ids")]
    UnknownResult(ResultId),
    #[error("batch {0} has not ended; wait for it, or `cancel` it first")]
    Running(BatchId),
}

/// What a deletion takes.
#[derive(Default)]
struct Targets {
    results: HashSet<ResultId>,
    /// These go whole, with their plans and journals.
    batches: BTreeSet<BatchId>,
}

/// The blobs that what goes refers to, and those that what stays refers to.
#[derive(Default)]
struct Uses {
    going: HashSet<BlobId>,
    staying: HashSet<BlobId>,
    /// A damaged record goes, so every artifact goes that no other record names.
    has_unknown_going: bool,
}

impl Uses {
    fn add<'a>(&mut self, blobs: impl IntoIterator<Item = &'a BlobId>, goes: bool) {
        if goes { &mut self.going } else { &mut self.staying }.extend(blobs.into_iter().cloned());
    }

    fn add_of_result(&mut self, documents: &Documents, at: Option<DocumentRef>, goes: bool) {
        let Some(at) = at else { return };
        match documents.read::<RunResult>(at) {
            Ok(result) => self.add(result.artifacts.blobs(), goes),
            Err(_) if goes => self.has_unknown_going = true,
            // A damaged record can still be mended, so it keeps the files that it still names.
            Err(_) => {
                let text =
                    String::from_utf8_lossy_owned(documents.unchecked(at).unwrap_or_default());
                self.staying.extend(text.split('"').filter_map(|word| word.parse().ok()));
            }
        }
    }

    fn unshared(&self) -> impl Iterator<Item = &BlobId> {
        self.going.difference(&self.staying)
    }
}

impl Store {
    fn contents(&self) -> Result<impl Iterator<Item = Result<(Vec<u8>, Content)>> + use<>> {
        let read = |(key, value): (sled::IVec, sled::IVec)| {
            Ok(Content::of(&key, &value)?.map(|content| (key.to_vec(), content)))
        };
        Ok(self
            .index()?
            .iter()
            .filter_map(move |it| it.map_err(Into::into).and_then(read).transpose()))
    }

    fn targets(&self, deletion: &Deletion) -> Result<Result<Targets, NotDeleted>> {
        let mut targets = Targets::default();
        for id in &deletion.results {
            let Ok([row]) = <[_; 1]>::try_from(self.rows_by_id(id)?) else {
                return Ok(Err(NotDeleted::UnknownResult(id.clone())));
            };
            targets.results.insert(row.id);
        }
        let Selection { project, experiment, batches, .. } = &deletion.selection;
        if !deletion.selection.is_everything() {
            let rows = self.rows_with_deleted(&deletion.selection)?.into_iter();
            let is_left = |is_deleted: bool| !is_deleted || batches.is_empty();
            targets.results.extend(rows.filter(|row| is_left(row.is_deleted)).map(|row| row.id));
        }
        let records = self.batches()?;
        for summary in records.iter().map(|record| &record.summary) {
            let in_experiment = experiment.as_ref() == Some(&summary.experiment)
                && project.as_ref().is_none_or(|project| *project == summary.project);
            if batches.contains(&summary.id) || batches.is_empty() && in_experiment {
                // Its base check ran the same commands.
                let check = self.plan(&summary.id).ok().and_then(|plan| plan.awaits);
                targets.batches.extend([summary.id.clone()].into_iter().chain(check));
            }
        }
        let mut touched = targets.batches.clone();
        for record in records.iter().filter(|record| record.summary.experiment.is_reserved()) {
            let id = &record.summary.id;
            let fixed_runs = self.plan(id).map(|plan| plan.fixed_runs).unwrap_or_default();
            for (&run, fixed) in &fixed_runs {
                // A run that regraded a result holds its patch.
                if fixed.regrades.as_ref().is_some_and(|it| targets.results.contains(it)) {
                    targets.results.insert(ResultId::of_run(id, run));
                }
            }
            // Its plan holds the tasks, and goes with the last result that it regraded.
            let regraded = || fixed_runs.values().filter_map(|fixed| fixed.regrades.as_ref());
            if regraded().count() > 0 && regraded().all(|it| targets.results.contains(it)) {
                targets.batches.insert(id.clone());
                touched.insert(id.clone());
            }
        }
        for id in &targets.results {
            touched.extend(self.row(id)?.and_then(|row| row.batch));
        }
        let open = records.into_iter().filter(|record| record.summary.state == BatchState::Open);
        let leased = self.leases()?.into_iter().map(|lease| lease.attempt.batch);
        let mut running = open.map(|record| record.summary.id).chain(leased);
        Ok(match running.find(|id| touched.contains(id)) {
            Some(id) => Err(NotDeleted::Running(id)),
            None if targets.results.is_empty() && targets.batches.is_empty() => {
                Err(NotDeleted::NoMatch)
            }
            None => Ok(targets),
        })
    }

    pub fn delete(&self, deletion: &Deletion) -> Result<Result<Erased, NotDeleted>> {
        let _erasing = self.erasing.write().expect("no holder panics");
        let mut transaction = self.begin();
        let targets = match self.targets(deletion)? {
            Ok(targets) => targets,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (mut erased, mut artifacts, mut assets) = <(Erased, Uses, Uses)>::default();
        let (changes, mut stored) = (&mut transaction.changes, Vec::new());
        for record in self.contents()? {
            let (key, content) = record?;
            let document = content.document();
            match content {
                Content::Result(mut row) => {
                    let in_batch =
                        row.batch.as_ref().is_some_and(|id| targets.batches.contains(id));
                    let goes = in_batch || targets.results.contains(&row.id);
                    artifacts.add_of_result(&self.documents, document, goes);
                    if goes && !row.is_deleted && !row.experiment.is_reserved() {
                        erased.results.push(row.id.clone());
                    }
                    // A comparison must know of a run that is gone, unless all its runs are.
                    if goes
                        && deletion.selection.experiment.is_some()
                        && deletion.selection.batches.is_empty()
                    {
                        changes.remove(Table::ResultKeys.key([row.id.as_str()]));
                        changes.remove(key);
                    } else if goes {
                        row.is_deleted = true;
                        changes.set(key, postcard::to_stdvec(&row)?);
                    }
                }
                Content::Attempt(batch, attempt, _) => {
                    let goes = targets.results.contains(&ResultId::of_run(&batch, attempt.run));
                    artifacts.add_of_result(
                        &self.documents,
                        document,
                        goes || targets.batches.contains(&batch),
                    );
                    if goes {
                        changes.set_json(key, &(Entry::Attempt(attempt), None::<DocumentRef>))?;
                    }
                }
                Content::Plan(batch, _) => {
                    let Ok(mut plan) = self.plan(&batch) else { continue };
                    let goes = targets.batches.contains(&batch);
                    let mut lost_patch = false;
                    for (&run, fixed) in &mut plan.fixed_runs {
                        let run_goes = targets.results.contains(&ResultId::of_run(&batch, run));
                        if let Some(patch) = fixed.patch.take_if(|_| run_goes) {
                            assets.add([&patch.blob], true);
                            (fixed.regrades, lost_patch) = (None, true);
                        }
                    }
                    assets.add(plan.blobs(), goes);
                    if lost_patch && !goes {
                        changes.remove(key);
                        let document = transaction.documents.push(&plan)?;
                        changes.set_json(Table::Plans.key([batch.as_str()]), &document)?;
                    }
                }
                Content::Artifact(id, _) => stored.push(id),
            }
        }
        if artifacts.has_unknown_going {
            artifacts.going.extend(stored.into_iter().filter(|id| !artifacts.staying.contains(id)));
        }
        for batch in &targets.batches {
            for table in [Table::Batches, Table::BatchTimes, Table::Plans, Table::Format1Plans] {
                changes.remove(table.key([batch.as_str()]));
            }
            let journal =
                self.index()?.range(keys::journal(batch, 0)..keys::journal(batch, u64::MAX));
            for key in journal.keys() {
                changes.remove(key?.to_vec());
            }
        }
        erased.batches = targets.batches.into_iter().collect();
        if deletion.is_dry_run {
            return Ok(Ok(erased));
        }
        self.erase(transaction, &artifacts, &assets, erased).map(Ok)
    }

    /// Drops the logs and transcripts of runs that began before `cutoff`.
    pub fn prune(&self, cutoff: SystemTime, project: Option<&ProjectId>) -> Result<Erased> {
        let _erasing = self.erasing.write().expect("no holder panics");
        let (transaction, mut uses) = (self.begin(), Uses::default());
        for record in self.contents()? {
            let Content::Attempt(.., at) = record?.1 else { continue };
            let Ok(result) = self.documents.read::<RunResult>(at) else { continue };
            let is_selected = project.is_none_or(|it| *it == result.project);
            let RunResult { artifacts, run_at, .. } = result;
            uses.add(&artifacts.patch, false);
            uses.add(
                artifacts.log.iter().chain(&artifacts.transcript),
                is_selected && run_at < cutoff,
            );
        }
        self.erase(transaction, &uses, &Uses::default(), Erased::default())
    }

    fn erase(
        &self,
        mut transaction: Transaction,
        artifacts: &Uses,
        assets: &Uses,
        mut erased: Erased,
    ) -> Result<Erased> {
        for id in artifacts.unshared() {
            let key = Table::Artifacts.key([id.as_str()]);
            erased.artifacts += u64::from(self.index()?.contains_key(&key)?);
            transaction.changes.remove(key);
        }
        erased.shared_artifacts = artifacts.going.intersection(&artifacts.staying).count() as u64;
        // Files go first: once their records are gone, nothing would lead a second try to them.
        for (folder, uses) in [(&self.artifacts, artifacts), (&self.assets, assets)] {
            uses.unshared()
                .try_for_each(|id| if_found(fs::remove_file(folder.path(id))).map(drop))?;
            durable::sync_dir(folder.folder())?;
        }
        let _writer = self.commit(transaction)?;
        let kept = self.contents()?.filter_map(|it| it.map(|(_, it)| it.document()).transpose());
        self.documents.erase_all_but(kept.collect::<Result<_>>()?)?;
        Ok(erased)
    }
}
