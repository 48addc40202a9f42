//! Freezes prompts, and knows which files in the checkout are their sources.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use git2::Oid;
use thunderjar_agents::set_up::{
    File, Instructions, Role, SetUp, instruction_file_names, instruction_files, set_up_files,
};
use thunderjar_common::{
    ids::PromptId,
    limits::ASSET_BYTES,
    paths::{PathGlob, RepoPath},
    plan::{Asset, Harness, Install},
    shell::Script,
    text_file::read_bytes,
};

use super::{
    Assets,
    repository_files::{Committed, SetUpPaths, WorkingTree},
};
use crate::{
    checkout::Checkout,
    config::{LoadedConfig, PromptConfig},
};

const PROMPTS_FOLDER: &str = "prompts";

pub struct Prompts<'a> {
    checkout: &'a Checkout,
    loaded: &'a LoadedConfig,
    /// The files that the config's `assets` list.
    listed: BTreeSet<RepoPath>,
}

impl<'a> Prompts<'a> {
    pub fn new(checkout: &'a Checkout, loaded: &'a LoadedConfig, assets: &Assets) -> Result<Self> {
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
        Ok(Self { checkout, loaded, listed })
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
    /// of `prompts/` may be the application's own, and so may the repository's instruction files and their imports.
    pub fn sources(&self, assets: &Assets) -> Result<Vec<RepoPath>> {
        let own = PathGlob::set(&instruction_files())?;
        let prompts = self.loaded.config.prompts.values();
        let named = prompts
            .clone()
            .flat_map(|prompt| self.named_by(prompt, assets))
            .chain(self.listed.iter().cloned());
        let in_folder = |path: &RepoPath| path.as_path().starts_with(PROMPTS_FOLDER);
        let read = prompts.clone().filter_map(|prompt| self.instructions_of(prompt).ok()?);
        let imported =
            read.flat_map(|it| it.sources).filter_map(|path| path.to_str()?.parse().ok());
        let named = named.chain(imported);
        let instructions = prompts
            .filter_map(|prompt| prompt.instructions.clone())
            .filter(|path| in_folder(path) || !own.is_match(path.as_path()));
        let mut sources = Vec::from_iter(named.filter(in_folder).chain(instructions));
        if !sources.is_empty() {
            let SetUp(shared) = WorkingTree::of(self.checkout)?.instructions();
            sources.retain(|path| !shared.contains_key(path.as_path()));
        }
        Ok(sources)
    }

    pub fn has_instructions(&self, id: &PromptId) -> bool {
        self.loaded
            .config
            .prompts
            .get(id)
            .is_some_and(|it| it.instructions.is_some() || it.text.is_some())
    }

    fn instructions_of(&self, prompt: &PromptConfig) -> Result<Option<Instructions>> {
        let (text, source) = match (&prompt.text, &prompt.instructions) {
            (Some(text), _) => (text.clone().into_bytes(), Path::new("")),
            (None, Some(source)) => {
                let full = self.checkout.root.join(source.as_path());
                ensure!(
                    full.is_file(),
                    "there is no file {source} in your checkout; paths start at the repository's root"
                );
                (read_bytes(&full, ASSET_BYTES)?, source.as_path())
            }
            (None, None) => return Ok(None),
        };
        Ok(Some(Instructions::read(text, source, &WorkingTree::of(self.checkout)?)))
    }

    fn set_up_of(&self, revision: &str) -> Result<SetUp> {
        let repo = &self.checkout.repo;
        let tree =
            repo.find_commit(Oid::from_str(self.checkout.resolve(revision)?.as_str())?)?.tree()?;
        let own = SetUpPaths::default().in_tree(repo, tree.id(), Path::new(""))?;
        Ok(SetUp::read(&Committed::new(repo, tree), own.iter().cloned()))
    }

    /// Nothing that is `hidden` comes back as a part of a set-up.
    pub fn install(
        &self,
        id: &PromptId,
        harness: &Harness,
        hidden: &[RepoPath],
        assets: &mut Assets,
    ) -> Result<Install> {
        let (all, built_in) = (&self.loaded.config.prompts, PromptConfig::default());
        let (prompt, at) =
            (all.get(id).unwrap_or(&built_in), self.loaded.at.key("prompts").key(id));
        let set_up = match &prompt.from {
            Some(revision) => {
                Some(self.set_up_of(revision).map_err(|error| at.key("from").error(error))?)
            }
            None if all.contains_key(id) => None,
            None if *id == PromptId::current() => Some(WorkingTree::of(self.checkout)?.set_up()),
            None => (*id == PromptId::none()).then(SetUp::default),
        };
        let mut install = Install { apply: prompt.apply.clone(), ..Install::default() };
        let mut files: BTreeMap<PathBuf, (File, Role)> = BTreeMap::new();
        if let Some(SetUp(found)) = set_up {
            (install.remove, files) = (set_up_files(), found);
            files.retain(|path, _| !hidden.iter().any(|hidden| path.starts_with(hidden.as_path())));
        }
        if let Some(instructions) =
            self.instructions_of(prompt).map_err(|error| at.key("instructions").error(error))?
        {
            let replaced = PathGlob::set(&instruction_files())?;
            files.retain(|path, _| !replaced.is_match(path));
            if install.remove.is_empty() {
                install.remove = instruction_files();
            }
            let installed =
                instructions.installed_as(&Vec::from_iter(instruction_file_names(harness)));
            files.extend(
                installed.into_iter().map(|(path, (bytes, role))| {
                    (path, (File { bytes, is_executable: false }, role))
                }),
            );
        }
        for (path, (File { bytes, is_executable }, role)) in files {
            let Some(path) = path.to_str().and_then(|path| path.parse().ok()) else { continue };
            let list =
                if role == Role::Named { &mut install.missing_files } else { &mut install.files };
            list.push(Asset { path, blob: assets.add_bytes(&bytes)?, executable: is_executable });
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
