//! Describes a commit's files, less the hidden ones, as a tree that a slot can be restored to.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Component, Path},
};

use anyhow::{Context, Result, ensure};
use git2::{AttrCheckFlags, AttrValue, Index, Oid, Repository};
use thunderjar_common::{
    paths::RepoPath,
    result::{ErrorKind, RunError},
};

use crate::files::{Content, Kind, Node};

pub const MODE_FILE: u32 = 0o100_644;
pub const MODE_EXECUTABLE: u32 = 0o100_755;
pub const MODE_LINK: u32 = 0o120_000;
const MODE_SUBMODULE: u32 = 0o160_000;

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub struct Checkout {
    pub tree: Oid,
    pub files: Node,
}

/// A commit's visible files, and the `.gitattributes` among them.
struct Listing<'a> {
    repo: &'a Repository,
    index: Index,
    has_attributes: bool,
}

impl<'a> Listing<'a> {
    /// This replaces the index that `repo` uses in memory. Nothing is written.
    fn of(repo: &'a Repository, commit: Oid, hidden: &[RepoPath]) -> Result<Self> {
        let mut index = Index::new()?;
        index.read_tree(&repo.find_commit(commit)?.tree()?)?;
        for path in hidden {
            index.remove_path(path.as_path())?;
            index.remove_dir(path.as_path(), 0)?;
        }
        repo.set_index(&mut index)?;
        let has_attributes =
            index.iter().any(|entry| path_of(&entry.path).ends_with(".gitattributes"));
        Ok(Self { repo, index, has_attributes })
    }

    fn attribute(&self, path: &Path, name: &str) -> Result<AttrValue<'a>> {
        if !self.has_attributes {
            return Ok(AttrValue::Unspecified);
        }
        let flags = AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM;
        Ok(AttrValue::from_bytes(self.repo.get_attr_bytes(path, name, flags)?))
    }

    /// Git would fetch these from elsewhere. An empty folder or a pointer file in their place
    /// would fail every run through no fault of the agent.
    fn refuse_unsupported(&self) -> Result<()> {
        let objects = self.repo.odb()?;
        for entry in self.index.iter() {
            let path = path_of(&entry.path);
            let what = match self.attribute(path, "filter")? {
                _ if entry.mode == MODE_SUBMODULE => "is a submodule",
                _ if !objects.exists(entry.id) => {
                    "has no content in this clone (`git fetch --refetch --no-filter` completes a partial one)"
                }
                AttrValue::String("lfs") => "is stored with Git LFS",
                AttrValue::String("git-crypt") => "is encrypted with git-crypt",
                _ => continue,
            };
            let message = format!(
                "{} {what}, so Thunderjar cannot check it out; if the tasks do not need it, add it or its folder to `hide` in the config",
                path.display()
            );
            return Err(RunError::new(ErrorKind::Unsupported, message).into());
        }
        Ok(())
    }

    fn wants_crlf(&self, path: &Path, blob: Oid) -> Result<bool> {
        if self.attribute(path, "eol")? != AttrValue::String("crlf")
            || self.attribute(path, "text")? == AttrValue::False
        {
            return Ok(false);
        }
        Ok(!self.repo.find_blob(blob)?.content().iter().any(|byte| matches!(byte, 0 | b'\r')))
    }
}

/// Fails if the commit needs something that a worktree will not have.
pub fn refuse_unsupported(repo: &Repository, commit: Oid, hidden: &[RepoPath]) -> Result<()> {
    Listing::of(repo, commit, hidden)?.refuse_unsupported()
}

impl Checkout {
    pub fn of(repo: &Repository, commit: Oid, hidden: &[RepoPath]) -> Result<Self> {
        let mut listing = Listing::of(repo, commit, hidden)?;
        listing.refuse_unsupported()?;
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
        Ok(Self { tree: listing.index.write_tree_to(repo)?, files })
    }
}
