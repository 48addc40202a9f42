//! A commit's visible files, and what its `.gitattributes` say of them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{AttrCheckFlags, AttrValue, Index, Oid, Repository};

use super::{
    MODE_EXECUTABLE,
    gitmodules::{GITMODULES, submodules_in},
    missing::{LfsPointer, MissingContent, MissingKind},
    path_of,
};
use crate::paths::RepoPath;

const MODE_SUBMODULE: u32 = 0o160_000;

pub struct Listing<'a> {
    repo: &'a Repository,
    pub index: Index,
    has_attributes: bool,
    uses_lfs: bool,
    uses_encodings: bool,
    submodules: Vec<PathBuf>,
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
        let (mut has_attributes, mut uses_lfs, mut submodules) = (false, false, Vec::new());
        let mut uses_encodings = false;
        for entry in index.iter() {
            let path = path_of(&entry.path);
            let bytes =
                || repo.find_blob(entry.id).map(|blob| blob.content().to_vec()).unwrap_or_default();
            if path.ends_with(".gitattributes") {
                has_attributes = true;
                let attributes = String::from_utf8_lossy_owned(bytes());
                uses_lfs |= attributes.contains("filter=lfs");
                uses_encodings |= attributes.contains("working-tree-encoding=");
            } else if path.ends_with(GITMODULES) {
                submodules.extend(submodules_in(&path.with_file_name(""), &bytes()));
            }
        }
        Ok(Self { repo, index, has_attributes, uses_lfs, uses_encodings, submodules })
    }

    /// For the worktree's `info/attributes`, so that its git takes materialized files as they are.
    pub fn overrides(&self) -> String {
        let mut lines = String::from(if self.uses_lfs { "* -filter\n" } else { "" });
        let quoted = |path: &PathBuf| {
            format!("/{}/**", path.display()).replace('\\', "\\\\").replace('"', "\\\"")
        };
        lines.extend(
            self.submodules.iter().map(|path| format!("\"{}\" -text -filter\n", quoted(path))),
        );
        lines
    }

    fn attribute(&self, path: &Path, name: &str) -> Result<AttrValue<'a>> {
        if !self.has_attributes
            || self.submodules.iter().any(|submodule| path.starts_with(submodule))
        {
            return Ok(AttrValue::Unspecified);
        }
        let flags = AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM;
        Ok(AttrValue::from_bytes(self.repo.get_attr_bytes(path, name, flags)?))
    }

    fn is_reencoded(&self, path: &Path) -> Result<bool> {
        let is_utf8 = |name: &str| ["utf-8", "utf8"].contains(&name.to_lowercase().as_str());
        Ok(self.uses_encodings
            && matches!(self.attribute(path, "working-tree-encoding")?, AttrValue::String(name) if !is_utf8(name)))
    }

    pub fn missing(&self) -> Result<Vec<MissingContent>> {
        let (objects, mut missing) = (self.repo.odb()?, Vec::new());
        for entry in self.index.iter() {
            let path = path_of(&entry.path);
            let kind = match self.attribute(path, "filter")? {
                _ if entry.mode == MODE_SUBMODULE => Some(MissingKind::Submodule(entry.id)),
                _ if !objects.exists(entry.id) => Some(MissingKind::NotFetched),
                AttrValue::String("lfs") => {
                    LfsPointer::read(&objects, entry.id)?.map(MissingKind::Lfs)
                }
                AttrValue::String("git-crypt") => Some(MissingKind::Encrypted),
                _ if self.is_reencoded(path)? => Some(MissingKind::Reencoded),
                _ => None,
            };
            let is_executable = entry.mode == MODE_EXECUTABLE;
            missing.extend(kind.map(|kind| MissingContent {
                path: path.to_owned(),
                is_executable,
                kind,
            }));
        }
        Ok(missing)
    }

    pub fn wants_crlf(&self, path: &Path, blob: Oid) -> Result<bool> {
        if self.attribute(path, "eol")? != AttrValue::String("crlf")
            || self.attribute(path, "text")? == AttrValue::False
        {
            return Ok(false);
        }
        Ok(!self.repo.find_blob(blob)?.content().iter().any(|byte| matches!(byte, 0 | b'\r')))
    }
}
