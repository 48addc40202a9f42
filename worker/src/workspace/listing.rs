//! A commit's visible files, and what its `.gitattributes` say of them.

use anyhow::Result;
use git2::{AttrCheckFlags, AttrValue, Index, Oid, Repository};
use std::path::Path;
use thunderjar_common::paths::RepoPath;

use super::{
    checkout::{MODE_EXECUTABLE, path_of},
    gap::{Gap, Lack, LfsPointer},
};

const MODE_SUBMODULE: u32 = 0o160_000;

pub struct Listing<'a> {
    repo: &'a Repository,
    pub(super) index: Index,
    has_attributes: bool,
}

impl<'a> Listing<'a> {
    /// This replaces the index that `repo` uses in memory. Nothing is written.
    pub fn of(repo: &'a Repository, commit: Oid, hidden: &[RepoPath]) -> Result<Self> {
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

    pub fn gaps(&self) -> Result<Vec<Gap>> {
        let (objects, mut gaps) = (self.repo.odb()?, Vec::new());
        for entry in self.index.iter() {
            let path = path_of(&entry.path);
            let lack = match self.attribute(path, "filter")? {
                _ if entry.mode == MODE_SUBMODULE => Some(Lack::Submodule(entry.id)),
                _ if !objects.exists(entry.id) => Some(Lack::NotFetched),
                AttrValue::String("lfs") => LfsPointer::read(&objects, entry.id)?.map(Lack::Lfs),
                AttrValue::String("git-crypt") => Some(Lack::Encrypted),
                _ => None,
            };
            let is_executable = entry.mode == MODE_EXECUTABLE;
            gaps.extend(lack.map(|lack| Gap { path: path.to_owned(), is_executable, lack }));
        }
        Ok(gaps)
    }

    pub(super) fn wants_crlf(&self, path: &Path, blob: Oid) -> Result<bool> {
        if self.attribute(path, "eol")? != AttrValue::String("crlf")
            || self.attribute(path, "text")? == AttrValue::False
        {
            return Ok(false);
        }
        Ok(!self.repo.find_blob(blob)?.content().iter().any(|byte| matches!(byte, 0 | b'\r')))
    }
}
