//! What a slot remembers once its agent has finished, so that a worker that is killed during
//! grading need not pay for the agent again.

use crate::workspace::SavedChanges;
use std::{fs, io::Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thunderjar_common::{
    durable::if_found,
    ids::{AttemptId, Digest},
    plan::RunSpec,
    result::{Execution, Measured},
};

use crate::{sandbox::boot_id, workspace::Slot};

const PATCH_FILE: &str = "patch";
const TRANSCRIPT_FILE: &str = "transcript";

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub attempt: AttemptId,
    pub spec: RunSpec,
    pub(super) baseline: Digest,
    pub(super) execution: Execution,
    pub(super) patch: SavedChanges,
    /// Those of the task's measurements that are done.
    pub(super) measured: Vec<Option<Measured>>,
    pub(super) boot: Option<String>,
}

impl Checkpoint {
    /// Nothing in a slot is synced, so none is trusted after the machine has restarted.
    pub fn find(slot: &Slot) -> Option<Self> {
        let found: Option<Self> = fs::read(slot.checkpoint_path())
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        let trusted = found.filter(|checkpoint| checkpoint.boot == boot_id());
        if trusted.is_none() {
            Self::discard(slot).ok();
        }
        trusted
    }

    pub(super) fn save(&self, slot: &Slot) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(slot.private(""))?;
        file.write_all(&serde_json::to_vec(self)?)?;
        // Renaming over an existing file would make ext4 write the new one out at once.
        Self::discard(slot)?;
        file.persist(slot.checkpoint_path())?;
        Ok(())
    }

    pub(super) fn save_artifacts(slot: &Slot, patch: &[u8], transcript: &[u8]) -> Result<()> {
        for (name, bytes) in [(PATCH_FILE, patch), (TRANSCRIPT_FILE, transcript)] {
            slot.remove_private(name)?;
            if !bytes.is_empty() {
                fs::write(slot.private(name), bytes)?;
            }
        }
        Ok(())
    }

    /// The patch and the transcript.
    pub(super) fn artifacts(slot: &Slot) -> Result<(Vec<u8>, Vec<u8>)> {
        let read = |name| if_found(fs::read(slot.private(name))).map(Option::unwrap_or_default);
        Ok((read(PATCH_FILE)?, read(TRANSCRIPT_FILE)?))
    }

    /// Call this only once the result is in the outbox.
    pub fn discard(slot: &Slot) -> std::io::Result<()> {
        if_found(fs::remove_file(slot.checkpoint_path())).map(drop)
    }
}
