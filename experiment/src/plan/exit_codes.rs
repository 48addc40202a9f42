//! Finds the hidden checks that only an exit code can decide, so that this is said before agents are paid.

use std::io::Read;

use anyhow::Result;
use git2::{Oid, Repository};
use serde_json::Value;
use thunderjar_common::{
    ids::CommitId,
    measurement::Check,
    plan::{Plan, Task},
    text_file::as_read,
    toolchains::{script_with_test_report, with_test_report},
    words::some_of,
};

use super::Assets;

/// The commit's package.json, or null.
pub fn package_at(repo: &Repository, commit: &CommitId) -> Value {
    let read = || {
        let tree = repo.find_commit(Oid::from_str(commit.as_str()).ok()?).ok()?.tree().ok()?;
        let blob = repo.find_blob(tree.get_name("package.json")?.id()).ok()?;
        serde_json::from_str(&as_read(&String::from_utf8_lossy(blob.content()))).ok()
    };
    read().unwrap_or_default()
}

fn goes_by_exit_code(
    repo: &Repository,
    task: &Task,
    check: &Check,
    assets: &Assets,
) -> Result<bool> {
    let package = || package_at(repo, &task.commit);
    Ok(match check {
        Check::CorrectnessTest { runner, .. } => with_test_report(runner, &package()).1.is_none(),
        Check::Script { script, files, suite: None } => {
            let mut bytes = Vec::new();
            for file in files.iter().filter(|file| file.path == *script) {
                assets.copy_of(&file.blob)?.read_to_end(&mut bytes)?;
            }
            script_with_test_report(&String::from_utf8_lossy(&bytes), &package()).is_none()
        }
        _ => false,
    })
}

pub fn doubt_about_exit_codes(
    repo: &Repository,
    plan: &Plan,
    assets: &Assets,
) -> Result<Option<String>> {
    let mut tasks = Vec::new();
    for task in &plan.tasks {
        for measurement in &task.measurements {
            if tasks.last() != Some(&&task.id)
                && goes_by_exit_code(repo, task, &measurement.check, assets)?
            {
                tasks.push(&task.id);
            }
        }
    }
    Ok((!tasks.is_empty()).then(|| {
        format!(
            "the exit code alone decides a hidden check of {}, so code that exits early with 0 can pass; docs/grading.md shows how to get a report of each test",
            some_of(tasks, 3)
        )
    }))
}
