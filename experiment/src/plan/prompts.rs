//! Freezes prompts, and knows which files in the checkout are their sources.

use std::collections::BTreeSet;

use anyhow::Result;
use thunderjar_agents::{instruction_file_names, instruction_files};
use thunderjar_common::{
    ids::PromptId,
    paths::{PathGlob, RepoPath},
    plan::{Asset, Harness, Install},
    shell::Script,
};

use super::Assets;
use crate::config::{LoadedConfig, PromptConfig};

const PROMPTS_FOLDER: &str = "prompts";

pub struct Prompts<'a> {
    loaded: &'a LoadedConfig,
    /// The files that the config's `assets` list.
    listed: BTreeSet<RepoPath>,
}

impl<'a> Prompts<'a> {
    pub fn new(loaded: &'a LoadedConfig, assets: &Assets) -> Result<Self> {
        let mut listed = BTreeSet::new();
        for (index, pattern) in loaded.config.assets.iter().enumerate() {
            let at = loaded.at.key("assets").index(index);
            let found = assets.find(pattern).map_err(|error| at.error(error))?;
            if found.is_empty() {
                return Err(at.error(
                    "no file in your checkout matches; paths start at the repository's root",
                ));
            }
            listed.extend(found);
        }
        Ok(Self { loaded, listed })
    }

    /// The files under `prompts/`, or among the listed assets, that an `apply` names.
    fn named_by(&self, prompt: &PromptConfig, assets: &Assets) -> BTreeSet<RepoPath> {
        let script = Script::read(prompt.apply.as_deref().unwrap_or_default());
        let paths = script
            .words()
            .filter_map(|word| word.text.rsplit('=').next()?.parse::<RepoPath>().ok());
        let is_source = |path: &RepoPath| {
            path.as_path().starts_with(PROMPTS_FOLDER) || self.listed.contains(path)
        };
        let could_hold_source = |path: &RepoPath| {
            is_source(path)
                || self.listed.iter().any(|listed| listed.as_path().starts_with(path.as_path()))
        };
        paths
            .filter(could_hold_source)
            .flat_map(|path| assets.find(path.as_str()).unwrap_or_default())
            .filter(is_source)
            .collect()
    }

    /// What no run should see: every prompt's files, since they include the other arms'. The rest
    /// of `prompts/` may be the application's own, and so may the repository's instruction files.
    pub fn sources(&self, assets: &Assets) -> Result<Vec<RepoPath>> {
        let own = PathGlob::set(&instruction_files())?;
        let prompts = self.loaded.config.prompts.values();
        let named = prompts
            .clone()
            .flat_map(|prompt| self.named_by(prompt, assets))
            .chain(self.listed.iter().cloned());
        let in_folder = |path: &RepoPath| path.as_path().starts_with(PROMPTS_FOLDER);
        let instructions = prompts
            .filter_map(|prompt| prompt.instructions.clone())
            .filter(|path| in_folder(path) || !own.is_match(path.as_path()));
        Ok(named.filter(in_folder).chain(instructions).collect())
    }

    pub fn install(
        &self,
        id: &PromptId,
        harness: &Harness,
        assets: &mut Assets,
    ) -> Result<Install> {
        let all = &self.loaded.config.prompts;
        let Some(prompt) = all.get(id) else {
            let remove = if *id == PromptId::none() { instruction_files() } else { Vec::new() };
            return Ok(Install { remove, ..Install::default() });
        };
        let at = self.loaded.at.key("prompts").key(id);
        let mut install = Install { apply: prompt.apply.clone(), ..Install::default() };
        let instructions = match (&prompt.text, &prompt.instructions) {
            (Some(text), _) => Some((assets.add_bytes(text.as_bytes())?, false)),
            (None, Some(source)) => {
                let file =
                    assets.file(source).map_err(|error| at.key("instructions").error(error))?;
                Some((file.blob, file.executable))
            }
            (None, None) => None,
        };
        if let Some((blob, executable)) = instructions {
            install.remove = instruction_files();
            for name in instruction_file_names(harness) {
                install.files.push(Asset { path: name.parse()?, blob: blob.clone(), executable });
            }
        }
        if let Some(command) = &prompt.apply {
            if let Some(missing) = copied_from_nowhere(command, assets) {
                return Err(at.key("apply").error(format!(
                    "there is no {missing} in your checkout; paths start at the repository's root"
                )));
            }
            // A listed file that only other prompts name is theirs, and must not tie this arm's
            // fingerprint to it.
            let theirs: BTreeSet<_> =
                all.values().flat_map(|other| self.named_by(other, assets)).collect();
            let mut own = self.named_by(prompt, assets);
            own.extend(self.listed.difference(&theirs).cloned());
            install.assets =
                assets.files(&Vec::from_iter(own)).map_err(|error| at.key("apply").error(error))?;
        }
        Ok(install)
    }
}

/// A file under `prompts/` that a plain `cp` reads, but that is not there.
fn copied_from_nowhere(command: &str, assets: &Assets) -> Option<RepoPath> {
    let script = Script::read(command);
    let (program, arguments) = script.commands.first()?.call().split_first()?;
    let source = arguments.iter().find(|word| !word.text.starts_with('-'))?;
    let is_known = program.text == "cp" && !source.text.contains('$');
    let source: RepoPath = source.text.parse().ok().filter(|_| is_known)?;
    (source.as_path().starts_with(PROMPTS_FOLDER) && assets.find(source.as_str()).ok()?.is_empty())
        .then_some(source)
}
