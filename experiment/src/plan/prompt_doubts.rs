//! Spots prompts that cannot make the difference that an experiment is paying to measure.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::Result;
use git2::{Oid, Repository};
use indexmap::{IndexMap, IndexSet};
use thunderjar_agents::Preset;
use thunderjar_common::{
    ids::{CommitId, Digest, HarnessId, PromptId},
    paths::PathGlob,
    plan::{Harness, Install, Plan},
    words::some_of,
};

use super::{Assets, prompt_effect::Effect};

type Prompts<'a> = IndexMap<&'a PromptId, (&'a Install, &'a Harness)>;

/// Equal for two prompts that leave the same files.
#[derive(PartialEq, Eq, Hash)]
enum Setting {
    Files(BTreeMap<PathBuf, Option<Vec<u8>>>),
    /// For a prompt whose effect is not known.
    Recipe(Digest),
}

/// What holds at every base commit of the plan, as sentences.
pub fn doubts_about_prompts(
    repo: &Repository,
    plan: &Plan,
    assets: &Assets,
) -> Result<IndexSet<String>> {
    let mut by_harness = IndexMap::<_, Prompts>::new();
    for arm in &plan.arms {
        if let Some(harness) = arm.agent.harness() {
            by_harness
                .entry(&arm.harness)
                .or_default()
                .insert(&arm.prompt, (&arm.install, harness));
        }
    }
    let mut all = IndexSet::new();
    for (id, prompts) in by_harness {
        let mut commits = plan.commits().into_iter();
        let at = |commit| doubts_at(commit, id, &prompts, repo, assets);
        let mut doubts = commits.next().map(at).transpose()?.unwrap_or_default();
        while let Some(commit) = commits.next().filter(|_| !doubts.is_empty()) {
            let here = at(commit)?;
            doubts.retain(|doubt| here.contains(doubt));
        }
        all.extend(doubts);
    }
    Ok(all)
}

fn doubts_at(
    commit: &CommitId,
    id: &HarnessId,
    prompts: &Prompts,
    repo: &Repository,
    assets: &Assets,
) -> Result<Vec<String>> {
    let base = repo.find_commit(Oid::from_str(commit.as_str())?)?.tree()?;
    let (mut doubts, mut earlier) = (Vec::new(), HashMap::new());
    for (&prompt, &(install, harness)) in prompts {
        let effect = Effect::of(install, repo, base.clone(), assets);
        if let Some((effect, preset)) = effect.as_ref().zip(Preset::of(harness))
            && !effect.changes.is_empty()
            && !reads_any_change(preset, &harness.command, effect)?
        {
            doubts.push(format!(
                "prompt {prompt} changes only {}, which {id} does not read; a file given as the prompt's `instructions` reaches every harness",
                some_of(effect.changes.keys().map(|path| path.display()), 3)
            ));
        }
        let setting = match effect {
            Some(effect) => Setting::Files(effect.changes),
            None => Setting::Recipe(Digest::of(install)),
        };
        // aider's command says which file to read.
        let first = *earlier.entry((setting, &harness.command)).or_insert(prompt);
        if first != prompt {
            doubts.push(format!(
                "prompts {first} and {prompt} leave the same files, so any difference between them is chance"
            ));
        }
    }
    Ok(doubts)
}

fn reads_any_change(preset: &Preset, command: &str, effect: &Effect) -> Result<bool> {
    let instructions = &preset.instructions;
    let fallback =
        instructions.fallback.filter(|_| effect.read(Path::new(instructions.file)).is_none());
    let globs = instructions.reads.iter().chain(&fallback);
    let globs = globs.map(|glob| PathGlob::try_from(glob.to_string()).map_err(anyhow::Error::msg));
    let read = PathGlob::set(&globs.collect::<Result<Vec<_>>>()?)?;
    if effect.changes.keys().any(|path| read.is_match(path)) {
        return Ok(true);
    }
    // The command, or a file that it does read, may point to another.
    let pointers = effect.files().into_iter().filter(|path| read.is_match(path));
    let texts = pointers.filter_map(|path| String::from_utf8(effect.read(&path)?).ok());
    let names: Vec<_> =
        effect.changes.keys().filter_map(|path| path.file_name()?.to_str()).collect();
    Ok(texts.chain([command.to_owned()]).any(|text| names.iter().any(|name| text.contains(name))))
}
