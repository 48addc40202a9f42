//! Chooses how to name the tests that a run must pass.
//!
//! A test may name itself after a random value, or after what the code under test returns. Another
//! solution would give it another name, so it is required only as one of its group.

use std::{collections::HashSet, path::Path};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use git2::{Oid, Repository, TreeWalkMode, TreeWalkResult};
use thunderjar_common::{
    ids::CommitId,
    test_names::{any_of_group, multiset_difference},
    toolchains::is_test_or_setting,
};

/// Takes the names that passed in two runs of `solution`.
pub fn must_pass(
    repo: &Repository,
    solution: &CommitId,
    [first, second]: [&[String]; 2],
) -> Result<Vec<String>> {
    let words =
        Vec::from_iter(first.iter().flat_map(|name| own_words(name)).collect::<HashSet<_>>());
    let written = written_in_tests(repo, solution, &words)?;
    let unsteady: HashSet<_> =
        multiset_difference(first.iter().map(String::as_str), second).into_iter().collect();
    let spell = |name: &String| {
        let is_fixed =
            !unsteady.contains(name.as_str()) && own_words(name).all(|word| written.contains(word));
        if is_fixed { name.clone() } else { any_of_group(name) }
    };
    // A group that the second run had fewer of holds a flaky test.
    let spelled: Vec<_> = first.iter().map(spell).collect();
    let groups = |names: &[String]| Vec::from_iter(names.iter().map(|name| any_of_group(name)));
    let lacking: Vec<_> =
        multiset_difference(groups(first).iter().map(String::as_str), &groups(second))
            .into_iter()
            .map(str::to_owned)
            .collect();
    let mut names: Vec<_> = multiset_difference(spelled.iter().map(String::as_str), &lacking)
        .into_iter()
        .map(str::to_owned)
        .collect();
    names.sort();
    Ok(names)
}

/// The first word is a file's or a class's, and pytest's parameters follow in brackets.
fn own_words(name: &str) -> impl Iterator<Item = &str> {
    let name = if name.contains(" test") { name.split('[').next().unwrap_or(name) } else { name };
    name.split_whitespace().skip(1).filter(|word| *word != ">")
}

fn written_in_tests<'a>(
    repo: &Repository,
    commit: &CommitId,
    words: &[&'a str],
) -> Result<HashSet<&'a str>> {
    let (search, mut found) = (AhoCorasick::new(words)?, HashSet::new());
    let tree = repo.find_commit(Oid::from_str(commit.as_str())?)?.tree()?;
    tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
        let path = Path::new(folder).join(&*String::from_utf8_lossy(entry.name_bytes()));
        if is_test_or_setting(&path)
            && let Ok(blob) = repo.find_blob(entry.id())
        {
            found.extend(
                search.find_overlapping_iter(blob.content()).map(|word| words[word.pattern()]),
            );
        }
        TreeWalkResult::Ok
    })?;
    Ok(found)
}
