//! Refuses `history: 'full'` where the history would give a task away.

use std::{collections::HashSet, io::Read};

use anyhow::{Result, bail, ensure};
use git2::{ObjectType, Oid};
use thunderjar_common::{git::git_command, ids::CommitId, measurement::Check, plan::Task};

use super::Assets;
use crate::checkout::Checkout;

const NEXT_STEP: &str = "remove `history: 'full'`, or start the task from an earlier commit";

pub fn check_history(
    checkout: &Checkout,
    task: &Task,
    base: &CommitId,
    solution: Option<&CommitId>,
    assets: &Assets,
) -> Result<()> {
    let base_id = Oid::from_str(base.as_str())?;
    if let Some(solution) = solution {
        let id = Oid::from_str(solution.as_str())?;
        let is_past = id == base_id || checkout.repo.graph_descendant_of(base_id, id)?;
        ensure!(
            !is_past,
            "task {}: the history of {} holds its solution; {NEXT_STEP}",
            task.id,
            base.short()
        );
    }
    let mut telling_blobs = HashSet::new();
    let mut telling_paths = HashSet::new();
    for measurement in &task.measurements {
        let file = match &measurement.check {
            Check::CorrectnessTest { template, .. } => Some(template),
            Check::Script { script, files, .. } => files.iter().find(|file| file.path == *script),
            _ => continue,
        };
        telling_paths.extend(measurement.definition.hidden_source().map(|path| path.as_str()));
        if let Some(file) = file {
            let mut bytes = Vec::new();
            assets.copy_of(&file.blob)?.read_to_end(&mut bytes)?;
            telling_blobs.insert(Oid::hash_object(ObjectType::Blob, &bytes)?.to_string());
        }
    }
    // Only a blob that the repository has can be in its history, and most of these it has not.
    telling_blobs
        .retain(|id| Oid::from_str(id).is_ok_and(|id| checkout.repo.find_blob(id).is_ok()));
    let by_content = telling_blobs.iter().map(|id| vec![format!("--find-object={id}")]);
    let by_path = telling_paths
        .iter()
        .map(|path| vec!["--full-history".into(), "--".into(), format!(":(top,literal){path}")]);
    for search in by_content.chain(by_path) {
        let mut git = git_command(&checkout.git_dir);
        let found = git
            .args(["log", "-1", "-m", "--no-patch", "--format=%h", base.as_str()])
            .args(search)
            .current_dir(&checkout.root)
            .output()?;
        ensure!(
            found.status.success(),
            "git cannot search the history: {}",
            String::from_utf8_lossy(&found.stderr)
        );
        if let Some(commit) = String::from_utf8_lossy(&found.stdout).lines().next() {
            bail!(
                "task {}: commit {commit} in the history of {} holds its hidden test; {NEXT_STEP}",
                task.id,
                base.short()
            );
        }
    }
    Ok(())
}
