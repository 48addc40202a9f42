//! Gives a commit its submodules and LFS files as ordinary ones, from what the user's clone has.
//! So a worker needs no further remote or credential, and gets no later commit of a submodule.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use git2::{FileMode, ObjectType, Oid, Repository, build::TreeUpdateBuilder};
use thunderjar_common::{
    git::{
        Listing, MATERIALIZED_REPOSITORY, MissingContent, MissingKind, author_after, git_command,
        materialized_objects,
    },
    ids::{CommitId, Digest},
    paths::RepoPath,
    plan::{Environment, Plan},
};

use crate::checkout::Checkout;

/// Fails if a base needs something that a worktree cannot be given.
pub fn materialize_bases(checkout: &Checkout, plan: &mut Plan) -> Result<()> {
    for index in 0..plan.environments.len() {
        let bases = Vec::from_iter(plan.commits_in(index).into_iter().cloned());
        let Environment { source, hidden, .. } = &mut plan.environments[index];
        for base in bases {
            let whole = materialize(checkout, Oid::from_str(base.as_str())?, hidden)?;
            let whole: CommitId = whole.to_string().parse()?;
            source.materialized.extend((whole != base).then_some((base, whole)));
        }
    }
    Ok(())
}

/// The commit itself if it lacks nothing. The checkout's `repo` can read the answer.
pub fn materialize(checkout: &Checkout, commit: Oid, hidden: &[RepoPath]) -> Result<Oid> {
    if !may_miss_content(checkout, commit)? {
        return Ok(commit);
    }
    let folder = checkout.git_dir.join(MATERIALIZED_REPOSITORY);
    checkout.data().create_store_dir()?;
    let store = Repository::open_bare(&folder).or_else(|_| Repository::init_bare(&folder))?;
    read_also(&store, &checkout.git_dir)?;
    read_also(&checkout.repo, &folder)?;
    let memo = format!("refs/filled/{}", Digest::of(&(commit.to_string(), hidden)));
    if let Ok(known) = store.refname_to_id(&memo) {
        return Ok(known);
    }
    let materializer =
        Materializer { checkout, store: &store, alone: Repository::open_bare(&folder)?, hidden };
    let tree =
        materializer.tree(&Repository::open_bare(&checkout.git_dir)?, commit, Path::new(""))?;
    let base = store.find_commit(commit)?;
    let materialized = if tree == base.tree_id() {
        commit
    } else {
        let author = author_after(&base)?;
        store.commit(None, &author, &author, "Filled in\n", &store.find_tree(tree)?, &[&base])?
    };
    // Another command may be writing the same memo.
    store.reference(&memo, materialized, true, "").ok();
    Ok(materialized)
}

/// `git` for the checkout, which can also read what [`materialize`] returns.
pub fn git_with_materialized(checkout: &Checkout) -> Command {
    let mut git = git_command(&checkout.git_dir);
    let objects = materialized_objects(&checkout.git_dir);
    git.envs(objects.map(|objects| ("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects)));
    git
}

/// Spares most repositories a listing of every base. Workers check each in full.
fn may_miss_content(Checkout { repo, git_dir, .. }: &Checkout, commit: Oid) -> Result<bool> {
    let tree = repo.find_commit(commit)?.tree()?;
    let attributes =
        tree.get_name(".gitattributes").and_then(|entry| repo.find_blob(entry.id()).ok());
    Ok(tree.get_name(".gitmodules").is_some()
        || attributes.is_some_and(|blob| {
            let text = String::from_utf8_lossy(blob.content());
            text.contains("filter=") || text.contains("working-tree-encoding=")
        })
        || lfs_storage(repo, git_dir).join("objects").exists())
}

fn lfs_storage(repo: &Repository, git_dir: &Path) -> PathBuf {
    let moved = repo.config().and_then(|config| config.get_path("lfs.storage"));
    git_dir.join(moved.unwrap_or_else(|_| "lfs".into()))
}

fn read_also(repo: &Repository, git_dir: &Path) -> Result<()> {
    let objects = git_dir.join("objects");
    let objects = objects.to_str().context("the repository's path is not UTF-8; move it")?;
    Ok(repo.odb()?.add_disk_alternate(objects)?)
}

struct Materializer<'a> {
    checkout: &'a Checkout,
    store: &'a Repository,
    /// The store without the user's objects, which `git gc` may take if no commit of theirs needs them.
    alone: Repository,
    hidden: &'a [RepoPath],
}

impl Materializer<'_> {
    /// The materialized tree of a commit of `repo`, which lies at `place` in the worktree.
    fn tree(&self, repo: &Repository, commit: Oid, place: &Path) -> Result<Oid> {
        let tree = repo.find_commit(commit)?.tree_id();
        // libgit2 does not put a folder in the place of a submodule in one step.
        let (mut removals, mut additions) = (TreeUpdateBuilder::new(), TreeUpdateBuilder::new());
        for content in Listing::of(repo, commit, &[])?.missing()? {
            let (within, content) = (
                content.path.clone(),
                MissingContent { path: place.join(&content.path), ..content },
            );
            if self.hidden.iter().any(|hidden| content.path.starts_with(hidden.as_path())) {
                continue;
            }
            let (object, mode) =
                self.object_for(repo, &content)?.ok_or_else(|| content.refusal())?;
            removals.remove(&within)?;
            additions.upsert(&within, object, mode)?;
        }
        [removals, additions].iter_mut().try_fold(tree, |tree, update| {
            Ok(update.create_updated(self.store, &self.store.find_tree(tree)?)?)
        })
    }

    fn object_for(
        &self,
        repo: &Repository,
        content: &MissingContent,
    ) -> Result<Option<(Oid, FileMode)>> {
        match &content.kind {
            MissingKind::Submodule(commit) => {
                let Some(submodule) = self.submodule_with(*commit, &content.path) else {
                    return Ok(None);
                };
                let advice =
                    "if it is a partial clone, run `git fetch --refetch --no-filter` in it";
                self.copy(&submodule, submodule.find_commit(*commit)?.tree_id()).with_context(
                    || format!("cannot read the submodule {}; {advice}", content.path.display()),
                )?;
                Ok(Some((self.tree(&submodule, *commit, &content.path)?, FileMode::Tree)))
            }
            MissingKind::Lfs(pointer) => {
                let file = pointer.path_in(&lfs_storage(repo, repo.path()));
                let is_whole = fs::metadata(&file).is_ok_and(|file| file.len() == pointer.size);
                let mode =
                    if content.is_executable { FileMode::BlobExecutable } else { FileMode::Blob };
                is_whole.then(|| Ok((self.alone.blob_path(&file)?, mode))).transpose()
            }
            MissingKind::NotFetched | MissingKind::Encrypted | MissingKind::Reencoded => Ok(None),
        }
    }

    /// It may have been moved or removed since, so every submodule's git directory is tried.
    fn submodule_with(&self, commit: Oid, path: &Path) -> Option<Repository> {
        let Checkout { repo, root, git_dir } = self.checkout;
        let mut pending = vec![
            git_dir.join("modules"),
            repo.path().join("modules"),
            root.join(path).join(".git"),
        ];
        while let Some(folder) = pending.pop() {
            match Repository::open_bare(&folder) {
                Ok(found) if found.find_commit(commit).is_ok() => return Some(found),
                Ok(_) => pending.push(folder.join("modules")),
                Err(_) => pending.extend(
                    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()),
                ),
            }
        }
        None
    }

    /// A tree is written after its entries, so one that is there is whole.
    fn copy(&self, from: &Repository, id: Oid) -> Result<()> {
        let (theirs, ours) = (from.odb()?, self.alone.odb()?);
        if ours.exists(id) {
            return Ok(());
        }
        let object = theirs.read(id)?;
        if object.kind() == ObjectType::Tree {
            for entry in
                from.find_tree(id)?.iter().filter(|entry| entry.kind() != Some(ObjectType::Commit))
            {
                self.copy(from, entry.id())?;
            }
        }
        Ok(ours.write(object.kind(), object.data()).map(drop)?)
    }
}
