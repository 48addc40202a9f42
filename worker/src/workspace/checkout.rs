//! Describes a commit's files, less the hidden ones, as a tree that a slot can be restored to.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Component, Path},
};

use anyhow::{Context, Result, ensure};
use git2::{Oid, Repository};
use thunderjar_common::paths::RepoPath;

use super::Listing;
use crate::files::{Content, Kind, Node};

pub const MODE_FILE: u32 = 0o100_644;
pub const MODE_EXECUTABLE: u32 = 0o100_755;
pub const MODE_LINK: u32 = 0o120_000;

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub struct Checkout {
    pub tree: Oid,
    pub files: Node,
    /// For the worktree's `.git/info/attributes`.
    pub attributes: String,
}

impl Checkout {
    pub fn of(repo: &Repository, commit: Oid, hidden: &[RepoPath]) -> Result<Self> {
        let mut listing = Listing::of(repo, commit, hidden)?;
        if let Some(gap) = listing.gaps()?.first() {
            return Err(gap.refusal().into());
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
