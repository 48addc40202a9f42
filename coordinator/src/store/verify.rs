//! Checks every stored byte, and names what is damaged.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use thunderjar_common::{
    ids::{BlobId, ResultId},
    result::RunResult,
    upkeep::{Damage, Part, StoreCheck},
};

use super::{Store, catalog::Catalog, contents::Content, index, keys::Table};

impl Store {
    pub fn verify(&self) -> Result<StoreCheck> {
        let _steady = self.erasing.read().expect("no holder panics");
        let catalog = self.writer().catalog.snapshot()?;
        self.verify_up_to(&catalog)
    }

    pub(super) fn verify_up_to(&self, catalog: &Catalog) -> Result<StoreCheck> {
        let replay = catalog.replay()?;
        let mut check = StoreCheck { repairs: self.repairs.clone(), ..StoreCheck::default() };
        check.repairs.extend(replay.mended.iter().map(|name| index::mended(name)));
        let (mut damaged, mut assets) = (BTreeSet::new(), HashMap::new());
        let mut lost_artifacts = HashSet::new();
        let contents = || replay.records.iter().filter_map(|(k, v)| Content::of(k, v).transpose());
        for content in contents() {
            let content = content?;
            let is_sound = content.document().is_none_or(|at| self.documents.bytes(at).is_ok());
            match content {
                Content::Result(row) => {
                    check.results += u64::from(!row.is_deleted && !row.experiment.is_reserved());
                    damaged.extend((!is_sound).then(|| Damage::of_result(row.id, Part::Record)));
                }
                Content::Attempt(batch, attempt, _) => {
                    let id = ResultId::of_run(&batch, attempt.run);
                    damaged.extend((!is_sound).then(|| Damage::of_result(id, Part::Record)));
                }
                Content::Plan(batch, _) => {
                    check.batches += 1;
                    let mut is_whole = |id: &BlobId| {
                        *assets.entry(id.clone()).or_insert_with(|| self.assets.is_sound(id))
                    };
                    damaged.extend(match self.plan(&batch) {
                        Ok(plan) if plan.blobs().all(&mut is_whole) => None,
                        Ok(_) => Some(Damage::of_batch(batch, Part::Asset)),
                        Err(_) => Some(Damage::of_batch(batch, Part::Plan)),
                    });
                }
                Content::Artifact(id, stored) => {
                    check.artifacts += 1;
                    if !is_sound || stored.is_none() && !self.artifacts.is_sound(&id) {
                        lost_artifacts.insert(id);
                    }
                }
            }
        }
        for content in contents().take_while(|_| !lost_artifacts.is_empty()) {
            let Content::Attempt(.., at) = content? else { continue };
            let Ok(RunResult { id, artifacts, .. }) = self.documents.read(at) else { continue };
            let parts = [Part::Patch, Part::Log, Part::Transcript].into_iter();
            for (part, blob) in parts.zip([artifacts.patch, artifacts.log, artifacts.transcript]) {
                if blob.is_some_and(|blob| lost_artifacts.contains(&blob)) {
                    damaged.insert(Damage::of_result(id.clone(), part));
                }
            }
        }
        check.damaged = damaged.into_iter().collect();

        // Once a commit has landed the two may differ, and only reading the index tests it.
        let index = self.index()?;
        let records = index
            .iter()
            .filter(|it| !it.as_ref().is_ok_and(|(key, _)| *key == Table::Position.key([])));
        let mut expected = replay.records.iter();
        let mut is_same = true;
        for record in records {
            let (key, value) = record?;
            is_same &= expected.next().is_some_and(|(k, v)| key == k && value == v);
        }
        if !(is_same && expected.next().is_none())
            && self.writer().catalog.length() == catalog.length()
        {
            return Err(sled::Error::ReportableBug("it differs from the catalog".into()).into());
        }
        Ok(check)
    }
}
