//! Spots prompts that cannot make the difference that an experiment is paying to measure, or that make one unfairly.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry as Known},
    path::{Path, PathBuf},
};

use anyhow::Result;
use git2::Oid;
use indexmap::{IndexMap, IndexSet};
use thunderjar_agents::{
    Preset,
    set_up::{Entry, Files},
};
use thunderjar_common::{
    ids::{BlobId, Digest, HarnessId, PromptId, TaskId},
    paths::PathGlob,
    plan::{Arm, Harness, Install, Plan},
    words::{count, some_of},
};

use super::{
    Assets,
    given_away::given_away,
    prompt_effect::{Changes, Effects},
    repository_files::{Committed, SetUpPaths},
};
use crate::checkout::Checkout;

#[derive(PartialEq, Eq, Hash)]
enum Doubt<'a> {
    Same(&'a PromptId, &'a PromptId),
    Unread(&'a PromptId, &'a HarnessId),
    GivesAway(&'a PromptId),
}

/// As sentences.
pub fn doubts_about_prompts(
    checkout: &Checkout,
    plan: &Plan,
    assets: &Assets,
) -> Result<Vec<String>> {
    let mut arms = IndexMap::new();
    for (index, arm) in plan.arms.iter().enumerate() {
        let entry =
            arm.agent.harness().map(|harness| (index, arm, harness, Digest::of(&arm.install)));
        arms.extend(entry.map(|entry| ((&arm.harness, &arm.commit, &arm.prompt), entry)));
    }
    if plan.arms.iter().all(|arm| arm.install == Install::default()) {
        return Ok(Vec::new());
    }
    let (repo, mut effects, mut paths) =
        (&checkout.repo, Effects::new(checkout, assets), SetUpPaths::default());
    // Each with its tasks, and an example.
    let mut doubts = IndexMap::<Doubt, (IndexSet<&TaskId>, String)>::new();
    let mut known = HashMap::new();
    for (place, task) in plan.tasks.iter().enumerate() {
        let mut earlier = HashMap::new();
        for (index, arm, harness, install) in arms.values() {
            let commit = plan.commit_of(place, *index);
            let base =
                Committed::new(repo, repo.find_commit(Oid::from_str(commit.as_str())?)?.tree()?);
            let own = paths.in_tree(repo, base.tree.id(), Path::new(""))?;
            // Tasks mostly come commit by commit, and one commit's effects are all that is kept.
            known.retain(|(of, _), _| *of == commit || arm.commit.is_some());
            let changes = match known.entry((commit, install)) {
                Known::Occupied(found) => found.into_mut(),
                Known::Vacant(gap) => gap.insert(effects.of(&arm.install, &base, &own)?),
            };
            let changes = changes.as_ref();
            let mut doubt = |doubt, example: String| {
                doubts
                    .entry(doubt)
                    .or_insert_with(|| (IndexSet::new(), example))
                    .0
                    .insert(&task.id);
            };
            let left = changes.map_or_else(
                || install.clone(),
                |it| {
                    Digest::of(&Vec::from_iter(it.iter().map(|(path, new)| {
                        (path.to_string_lossy(), new.as_deref().map(BlobId::of))
                    })))
                },
            );
            let first = *earlier.entry((&arm.harness, &arm.commit, left)).or_insert(&arm.prompt);
            if *first != arm.prompt {
                doubt(Doubt::Same(first, &arm.prompt), String::new());
            }
            let Some(changes) = changes.filter(|changes| !changes.is_empty()) else { continue };
            if is_unread(arm, harness, changes, &base, &own)? {
                doubt(
                    Doubt::Unread(&arm.prompt, &arm.harness),
                    some_of(changes.keys().map(|it| it.display()), 3),
                );
            }
            if let Some(example) = given_away(checkout, &task.on_commit(commit), changes, assets)? {
                doubt(Doubt::GivesAway(&arm.prompt), example);
            }
        }
    }
    let sentence = |(doubt, (tasks, example)): (Doubt, (IndexSet<_>, String))| {
        let share = format!(
            "{} of {} ({})",
            tasks.len(),
            count(plan.tasks.len(), "task"),
            some_of(&tasks, 3)
        );
        match doubt {
            Doubt::Same(first, second) => Some(format!(
                "prompts {first} and {second} leave the same files on {share}; those say nothing about the two, and are left out of their comparison"
            )),
            Doubt::Unread(..) if tasks.len() < plan.tasks.len() => None,
            Doubt::Unread(prompt, harness) => Some(format!(
                "prompt {prompt} changes only {example}, which {harness} does not read; a file given as the prompt's `instructions` reaches every harness"
            )),
            Doubt::GivesAway(prompt) => Some(format!(
                "prompt {prompt} may give away the fix of {share}: {example}; leave such tasks out, or reword it"
            )),
        }
    };
    Ok(doubts.into_iter().filter_map(sentence).collect())
}

/// Whether its CLI reads none of the files that change.
fn is_unread(
    arm: &Arm,
    harness: &Harness,
    changes: &Changes,
    base: &Committed,
    own: &[PathBuf],
) -> Result<bool> {
    // Where an arm only removes, it is the others that are read.
    let Some(preset) = Preset::of(harness)
        .filter(|_| changes.values().any(Option::is_some) || arm.install.apply.is_some())
    else {
        return Ok(false);
    };
    let read_now = |path: &Path| match (changes.get(path), base.entry(path)) {
        (Some(changed), _) => changed.clone(),
        (None, Some(Entry::File(file))) => Some(file.bytes),
        (None, Some(Entry::Link(target))) => Some(target.into_os_string().into_encoded_bytes()),
        _ => None,
    };
    let instructions = &preset.instructions;
    let fallbacks =
        instructions.fallbacks.iter().filter(|_| read_now(Path::new(instructions.file)).is_none());
    let globs = instructions.reads.iter().chain(fallbacks).chain([&instructions.file]);
    let globs = globs.map(|glob| PathGlob::try_from(glob.to_string()).map_err(anyhow::Error::msg));
    let read = PathGlob::set(&globs.collect::<Result<Vec<_>>>()?)?;
    if changes.keys().any(|path| read.is_match(path)) {
        return Ok(false);
    }
    // The command, or a file that it does read, may point to another.
    let pointers = own.iter().filter(|path| read.is_match(path));
    let texts = pointers.filter_map(|path| String::from_utf8(read_now(path)?).ok());
    let names: BTreeSet<_> = changes.keys().filter_map(|path| path.file_name()?.to_str()).collect();
    Ok(!texts
        .chain([harness.command.clone()])
        .any(|text| names.iter().any(|name| text.contains(name))))
}
