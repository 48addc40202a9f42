//! The names under which a project is published.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use git2::{Oid, Repository, Tree};
use thunderjar_common::{
    ids::CommitId,
    toolchains::{NAMING_FILES, PackageName, Registry, is_in_test_folder},
};

/// Enough for `packages/NAME`. Those that lie deeper are mostly samples.
const DEEPEST: usize = 2;

/// Of the registries whose packages a user installs as source.
#[derive(Default)]
pub struct Packages(Mutex<HashMap<CommitId, Arc<[PackageName]>>>);

impl Packages {
    pub fn at(&self, repo: &Repository, commit: &CommitId) -> Result<Arc<[PackageName]>> {
        let known = || self.0.lock().expect("no holder panics");
        if let Some(names) = known().get(commit) {
            return Ok(names.clone());
        }
        let mut names = Vec::new();
        collect(
            repo,
            &repo.find_commit(Oid::from_str(commit.as_str())?)?.tree()?,
            Path::new(""),
            &mut names,
        );
        names.retain(|name| matches!(name.registry, Registry::Npm | Registry::PyPi));
        Ok(known().entry(commit.clone()).or_insert(names.into()).clone())
    }
}

fn collect(repo: &Repository, tree: &Tree, folder: &Path, names: &mut Vec<PackageName>) {
    if ["setup.py", "setup.cfg", "pyproject.toml"].iter().any(|it| tree.get_name(it).is_some()) {
        let sources = tree.get_name("src").and_then(|it| repo.find_tree(it.id()).ok());
        names.extend(
            [Some(tree), sources.as_ref()]
                .into_iter()
                .flatten()
                .flat_map(|it| python_packages(repo, it)),
        );
    }
    for entry in tree {
        let name = String::from_utf8_lossy(entry.name_bytes());
        let path = folder.join(&*name);
        if NAMING_FILES.contains(&&*name) {
            names.extend(
                repo.find_blob(entry.id())
                    .ok()
                    .and_then(|it| PackageName::in_file(&path, it.content())),
            );
        } else if entry.kind() == Some(git2::ObjectType::Tree)
            && folder.iter().count() < DEEPEST
            && !["node_modules", "vendor", "third_party"].contains(&&*name)
            && !is_in_test_folder(&path.join("file"))
            && let Ok(tree) = repo.find_tree(entry.id())
        {
            collect(repo, &tree, &path, names);
        }
    }
}

/// A manifest may compute its name, but an installed copy has these folders whatever that is.
fn python_packages(repo: &Repository, tree: &Tree) -> Vec<PackageName> {
    let is_package = |entry: &git2::TreeEntry| {
        repo.find_tree(entry.id()).is_ok_and(|folder| folder.get_name("__init__.py").is_some())
    };
    let named = |entry: git2::TreeEntry| {
        PackageName::new(Registry::PyPi, &String::from_utf8_lossy(entry.name_bytes()))
    };
    tree.iter().filter(is_package).map(named).collect()
}
