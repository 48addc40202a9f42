//! Decides from its files alone whether a commit could be a task.

use super::refresh::Renewal;
use std::collections::HashSet;
use thunderjar_common::toolchains::is_source;

use anyhow::Result;
use git2::{Oid, Repository};
use thunderjar_common::{
    ids::CommitId,
    toolchains::{is_runner_setting, is_test_or_setting},
};

use super::history::{Change, Commit};

/// A larger change is rarely one request.
const MOST_CODE_FILES: usize = 12;
const MOST_FILES_BESIDES_TESTS: usize = 40;

pub struct Candidate {
    pub base: CommitId,
    pub solution: CommitId,
    pub subject: String,
    /// The commit's message. For a merge, also those of its branch.
    pub messages: Vec<String>,
    /// Set where its files already rule it out.
    pub obstacle: Option<String>,
    pub renews: Option<Renewal>,
}

fn adds_inline_test(repo: &Repository, change: &Change) -> bool {
    let tests_in = |blob: Oid| {
        let Ok(blob) = repo.find_blob(blob) else { return 0 };
        let text = String::from_utf8_lossy(blob.content());
        text.matches("#[test]").count() + text.matches("::test]").count()
    };
    change.path.extension().is_some_and(|ending| ending == "rs")
        && tests_in(change.blobs[1]) > tests_in(change.blobs[0])
}

/// The commits that change both code and tests, newest first. `mined` are solutions already.
pub fn candidates(
    repo: &Repository,
    commits: &[Commit],
    mined: &HashSet<CommitId>,
) -> Result<Vec<Candidate>> {
    let (mut found, mut in_merges) = (Vec::new(), HashSet::new());
    let mut on_main_line = commits.first().map(|head| head.id);
    for commit in commits {
        let Some(&base) = commit.parents.first() else { continue };
        let is_on_main_line = on_main_line == Some(commit.id);
        on_main_line = if is_on_main_line { Some(base) } else { on_main_line };
        // Elsewhere, a merge mostly brings the main line into a branch.
        if commit.parents.len() > 1 && !is_on_main_line {
            continue;
        }

        let code: Vec<_> = commit.changes.iter().filter(|change| is_source(&change.path)).collect();
        let is_test = |change: &&Change| {
            !change.blobs[1].is_zero()
                && is_test_or_setting(&change.path)
                && !is_runner_setting(&change.path)
        };
        let has_tests = commit.changes.iter().any(|change| is_test(&change));
        if code.is_empty()
            || !has_tests && !code.iter().any(|change| adds_inline_test(repo, change))
        {
            continue;
        }

        let mut messages = vec![message(repo, commit.id)?];
        let solution: CommitId = commit.id.to_string().parse()?;
        let obstacle = if in_merges.contains(&commit.id) {
            Some("it is part of a merged branch, which counts as one".to_owned())
        } else if !has_tests {
            Some("its tests live in the source file, where they cannot be hidden".to_owned())
        } else if code.len() > MOST_CODE_FILES {
            Some(format!("it changes more than {MOST_CODE_FILES} code files"))
        } else if commit.changes.iter().filter(|change| !is_test_or_setting(&change.path)).count()
            > MOST_FILES_BESIDES_TESTS
        {
            Some(format!("it changes more than {MOST_FILES_BESIDES_TESTS} files besides tests"))
        } else {
            for id in branch_of(repo, commit)? {
                in_merges.insert(id);
                messages.push(message(repo, id)?);
            }
            mined.contains(&solution).then(|| "it is a task already".to_owned())
        };
        let subject = messages[0].lines().next().unwrap_or_default().to_owned();
        found.push(Candidate {
            base: base.to_string().parse()?,
            solution,
            subject,
            messages,
            obstacle,
            renews: None,
        });
    }
    Ok(found)
}

fn message(repo: &Repository, id: Oid) -> Result<String> {
    Ok(String::from_utf8_lossy(repo.find_commit(id)?.message_bytes()).replace("\r\n", "\n"))
}

/// The commits that a merge brings in, oldest first.
fn branch_of(repo: &Repository, commit: &Commit) -> Result<Vec<Oid>> {
    let [base, tip, ..] = commit.parents[..] else { return Ok(Vec::new()) };
    let mut walk = repo.revwalk()?;
    walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
    walk.push(tip)?;
    walk.hide(base)?;
    Ok(walk.collect::<Result<_, _>>()?)
}
