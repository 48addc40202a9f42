//! Describes a commit's files, less the hidden ones, as a tree that a slot can be restored to.

use std::path::Component;

use anyhow::{Context, Result, ensure};
use git2::{Oid, Repository};
use thunderjar_common::{
    git::{Listing, MODE_EXECUTABLE, MODE_LINK, path_of},
    paths::RepoPath,
};

use crate::files::{Content, Kind, Node};

pub struct BaseFiles {
    pub tree: Oid,
    pub files: Node,
    /// For the worktree's `.git/info/attributes`.
    pub attributes: String,
}

impl BaseFiles {
    pub fn of(repo: &Repository, commit: Oid, hidden: &[RepoPath]) -> Result<Self> {
        let mut listing = Listing::of(repo, commit, hidden)?;
        if let Some(content) = listing.missing()?.first() {
            return Err(content.refusal().into());
        }
        let mut files = Node::default();
        for entry in listing.index.iter() {
            let path = path_of(&entry.path);
            let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
            ensure!(
                path.components().all(is_plain),
                "the commit holds the unsafe path {}",
                path.display()
            );
            let node = if entry.mode == MODE_LINK {
                Node::fresh(Kind::Link(path_of(repo.find_blob(entry.id)?.content()).into()), 0o777)
            } else {
                let content = Content::Git {
                    oid: entry.id.as_bytes().try_into()?,
                    crlf: listing.wants_crlf(path, entry.id)?,
                };
                Node::fresh(
                    Kind::File(content),
                    if entry.mode == MODE_EXECUTABLE { 0o755 } else { 0o644 },
                )
            };
            *files.make(path).with_context(|| {
                format!("the commit holds a file in the way of {}", path.display())
            })? = node;
        }
        Ok(Self {
            tree: listing.index.write_tree_to(repo)?,
            files,
            attributes: listing.overrides(),
        })
    }
}
