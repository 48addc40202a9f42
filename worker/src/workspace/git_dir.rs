//! Writes the worktree's own `.git`: no remote, and no object from a later commit.
//!
//! This runs before any agent does. Afterwards the worker never opens that folder.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Result, ensure};
use git2::{Index, IndexTime, Oid};
use thunderjar_common::{
    durable::if_found,
    git::{author_after, path_of},
    plan::History,
};

use super::RepoCache;
use crate::files::remove_path;

const CONFIG: &str = "\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
[user]
\tname = Thunderjar
\temail = thunderjar@localhost
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

impl RepoCache {
    /// Gives a new worktree the objects of `tree`, and with full history those of `commit`.
    pub fn create_git_dir(
        &self,
        work: &Path,
        commit: Oid,
        tree: Oid,
        attributes: &str,
        history: History,
    ) -> Result<()> {
        let git_dir = work.join(".git");
        for folder in ["objects/pack", "objects/info", "hooks", "info"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        fs::write(git_dir.join("config"), CONFIG)?;
        fs::write(git_dir.join("info/attributes"), attributes)?;
        let mut revisions = format!("{tree}\n");
        if history == History::Full {
            let tags = self.tags_up_to(commit)?;
            revisions.extend(
                tags.lines().filter_map(|line| Some(format!("{}\n", line.split_once(' ')?.0))),
            );
            revisions += &format!("{commit}\n");
            fs::write(git_dir.join("packed-refs"), tags)?;
            if_found(fs::copy(self.repo.path().join("shallow"), git_dir.join("shallow")))?;
        }
        self.pack(&revisions, &git_dir.join("objects/pack"), "base")
    }

    /// Makes `tree` the worktree's clean `HEAD`. `base` is the tree that its `.git` was made with.
    pub fn commit_baseline(
        &self,
        work: &Path,
        commit: Oid,
        base: Oid,
        tree: Oid,
        history: History,
    ) -> Result<()> {
        let git_dir = work.join(".git");
        let packs = git_dir.join("objects/pack");
        ensure!(
            packs.canonicalize().is_ok_and(|real| real == packs),
            "setup or apply replaced the worktree's .git; leave it in place"
        );
        for stale in ["HEAD", "refs", "logs", "index"] {
            remove_path(&git_dir.join(stale))?;
        }
        let (commit, tree) = (self.repo.find_commit(commit)?, self.repo.find_tree(tree)?);
        let parents = if history == History::Full { vec![&commit] } else { Vec::new() };
        let author = author_after(&commit)?;
        let head = self.repo.commit(None, &author, &author, "Baseline\n", &tree, &parents)?;
        let known: String = parents
            .iter()
            .map(|parent| parent.id())
            .chain([base])
            .map(|id| format!("^{id}\n"))
            .collect();
        self.pack(&format!("{head}\n{known}"), &packs, "head")?;
        for folder in ["refs/heads", "refs/tags"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        fs::write(git_dir.join("refs/heads/main"), format!("{head}\n"))?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/main\n")?;

        let mut index = Index::open(&git_dir.join("index"))?;
        index.read_tree(&tree)?;
        // With the files' stat data in the index, the agent's first `git status` reads none of them.
        for mut entry in index.iter().collect::<Vec<_>>() {
            let stat = fs::symlink_metadata(work.join(path_of(&entry.path)))?;
            entry.ctime = IndexTime::new(stat.ctime() as i32, stat.ctime_nsec() as u32);
            entry.mtime = IndexTime::new(stat.mtime() as i32, stat.mtime_nsec() as u32);
            (entry.dev, entry.ino, entry.file_size) =
                (stat.dev() as u32, stat.ino() as u32, stat.size() as u32);
            (entry.uid, entry.gid) = (stat.uid(), stat.gid());
            index.add(&entry)?;
        }
        Ok(index.write()?)
    }
}
