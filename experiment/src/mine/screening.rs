//! Decides from its files and messages whether a commit could be a task, and how good a one.

use super::{refresh::Renewal, text::without_pointers};
use regex::Regex;
use std::{collections::HashSet, sync::LazyLock};
use thunderjar_common::{
    pattern::pattern,
    toolchains::{is_source, lists_dependencies},
};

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
const MOST_MERGED_COMMITS: usize = 20;
const SECONDS_IN_A_YEAR: f64 = 365.0 * 86400.0;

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

/// A quick look. The parser decides once the commit is drafted.
fn adds_inline_test(repo: &Repository, change: &Change) -> bool {
    let tests_in = |blob: Oid| {
        let Ok(blob) = repo.find_blob(blob) else { return 0 };
        let text = String::from_utf8_lossy(blob.content());
        ["test]", "assert"].iter().map(|sign| text.matches(sign).count()).sum()
    };
    change.path.extension().is_some_and(|ending| ending == "rs")
        && tests_in(change.blobs[1]) > tests_in(change.blobs[0])
}

/// What later commits have undone.
#[derive(Default)]
struct Reverted {
    /// Ids and subjects, as their messages give them.
    named: HashSet<String>,
    /// Each file's blobs, as the undone commit had them before and after.
    changes: HashSet<[Oid; 2]>,
}

impl Reverted {
    /// Returns whether the message says that it reverts a commit.
    fn note(&mut self, commit: &Commit, message: &str) -> bool {
        static REVERT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?i)\breverts (?:commit )?([0-9a-f]{40})|\Arevert:? "(.*)""#)
        });
        let named = Vec::from_iter(
            REVERT.captures_iter(message).map(|it| it.extract::<1>().1[0].to_owned()),
        );
        self.changes.extend(commit.changes.iter().map(|it| [it.blobs[1], it.blobs[0]]));
        self.named.extend(named.iter().cloned());
        !named.is_empty()
    }

    fn has(&self, id: Oid, subject: &str, code: &[&Change]) -> bool {
        self.named.contains(&id.to_string())
            || self.named.contains(subject)
            || code.iter().all(|it| self.changes.contains(&it.blobs))
    }
}

/// The number of the pull request that a line of a message stands for.
fn requests_in(message: &str) -> impl Iterator<Item = &str> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)\AMerge pull request #(\d+)|(?:\A|^\* ).*\(#(\d+)\)\s*$"));
    NUMBER.captures_iter(message).map(|found| found.extract::<1>().1[0])
}

/// A task is better if it is well described, small and recent. An old one is less likely to build.
fn promise(messages: &[String], commit: &Commit, code_files: usize, years: f64) -> f64 {
    static CHORE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\A\W*(build|bump|chore|ci|clean|deps|docs?|lint|move|perf|refactor|release|remove|rename|style|tests?|typ(o|es|ing))\b",
        )
    });
    let words =
        messages.iter().map(|it| without_pointers(it).split_whitespace().count()).sum::<usize>();
    let is_chore = messages.iter().any(|it| CHORE.is_match(it)) && messages.len() < 3;
    let changes_dependencies = commit.changes.iter().any(|it| lists_dependencies(&it.path));
    (words.min(60) as f64 + 1.0).ln()
        - (code_files as f64).ln()
        - 2.0 * f64::from(is_chore)
        - f64::from(changes_dependencies)
        - years.max(0.0)
}

/// The commits that change both code and tests, the most promising first. `mined` are solutions already.
pub fn candidates(
    repo: &Repository,
    commits: &[Commit],
    mined: &HashSet<CommitId>,
) -> Result<Vec<Candidate>> {
    let (mut found, mut in_merges, mut reverted) =
        (Vec::new(), HashSet::new(), Reverted::default());
    let mut on_main_line = commits.first().map(|head| head.id);
    let time_of = |id| anyhow::Ok(repo.find_commit(id)?.time().seconds() as f64);
    let now = on_main_line.map(time_of).transpose()?.unwrap_or_default();
    for commit in commits {
        let Some(&base) = commit.parents.first() else { continue };
        let is_on_main_line = on_main_line == Some(commit.id);
        on_main_line = if is_on_main_line { Some(base) } else { on_main_line };
        let mut messages = vec![message(repo, commit.id)?];
        // Elsewhere, a merge mostly brings the main line into a branch.
        if commit.parents.len() > 1
            && !is_on_main_line
            && requests_in(&messages[0]).next().is_none()
        {
            continue;
        }

        let subject = messages[0].lines().next().unwrap_or_default().to_owned();
        let code: Vec<_> = commit.changes.iter().filter(|change| is_source(&change.path)).collect();
        let was_reverted = reverted.has(commit.id, &subject, &code);
        let is_revert = reverted.note(commit, &messages[0]);
        let is_test = |change: &Change| {
            !change.blobs[1].is_zero()
                && is_test_or_setting(&change.path)
                && !is_runner_setting(&change.path)
        };
        if code.is_empty()
            || !commit.changes.iter().any(is_test)
                && !code.iter().any(|it| adds_inline_test(repo, it))
        {
            continue;
        }

        let solution: CommitId = commit.id.to_string().parse()?;
        let other_files = commit.changes.iter().filter(|it| !is_test_or_setting(&it.path)).count();
        let obstacle = if in_merges.contains(&commit.id) {
            Some("it is part of a merged branch, which counts as one".to_owned())
        } else if code.len() > MOST_CODE_FILES {
            Some(format!("it changes more than {MOST_CODE_FILES} code files"))
        } else if other_files > MOST_FILES_BESIDES_TESTS {
            Some(format!("it changes more than {MOST_FILES_BESIDES_TESTS} files besides tests"))
        } else {
            let branch = branch_of(repo, commit)?;
            for &id in branch.iter().take(MOST_MERGED_COMMITS + 1) {
                messages.push(message(repo, id)?);
            }
            let own = requests_in(&subject).next();
            let mut others =
                messages.iter().flat_map(|it| requests_in(it)).filter(|it| Some(*it) != own);
            let first = own.or_else(|| others.next());
            let is_release = branch.len() > MOST_MERGED_COMMITS
                || subject.starts_with("Merge tag ")
                || others.any(|it| Some(it) != first);
            let was_reverted =
                was_reverted || branch.iter().any(|id| reverted.named.contains(&id.to_string()));
            in_merges.extend(branch.into_iter().filter(|_| !is_release));
            let obstacles = [
                (mined.contains(&solution), "it is a task already"),
                (is_release, "it gathers several changes, each of which counts by itself"),
                (was_reverted, "it was reverted later"),
                (is_revert, "it only reverts another commit"),
            ];
            obstacles.iter().find(|(holds, _)| *holds).map(|(_, reason)| reason.to_string())
        };
        let promise =
            promise(&messages, commit, code.len(), (now - time_of(commit.id)?) / SECONDS_IN_A_YEAR);
        let base = base.to_string().parse()?;
        found.push((
            promise,
            Candidate { base, solution, subject, messages, obstacle, renews: None },
        ));
    }
    found.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    Ok(found.into_iter().map(|(_, candidate)| candidate).collect())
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
