//! The files that a plan takes from the checkout, as they are now.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{
        Seek, Write, {self},
    },
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::TempDir;
use thunderjar_common::{
    ids::BlobId,
    limits::ASSET_BYTES,
    paths::{PathGlob, RepoPath},
    plan::Asset,
    text_file::{as_read, read_bytes, read_text},
};

use crate::config::{Files, MUST_PASS_FILE, SETTINGS_FILE, TASKS_FOLDER, TEXT_FILE};

/// Each file is copied as it is read, so an edit during the upload cannot change the plan.
pub struct Assets {
    root: PathBuf,
    copies: TempDir,
    read: HashMap<RepoPath, Asset>,
    /// Text files that stand in for the checkout's, as if they had been written there.
    held: BTreeMap<RepoPath, String>,
}

impl Assets {
    pub fn new(root: &Path) -> io::Result<Self> {
        Ok(Self {
            root: root.to_owned(),
            copies: tempfile::tempdir()?,
            read: HashMap::new(),
            held: BTreeMap::new(),
        })
    }

    pub fn copy_of(&self, id: &BlobId) -> io::Result<File> {
        File::open(self.copies.path().join(id.as_str()))
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) -> io::Result<BlobId> {
        self.add_written(|file| file.write_all(bytes))
    }

    pub fn add_written(
        &mut self,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<BlobId> {
        let mut file = tempfile::NamedTempFile::new_in(self.copies.path())?;
        write(file.as_file_mut())?;
        file.rewind()?;
        let id = BlobId::of_reader(&file)?;
        file.persist(self.copies.path().join(id.as_str()))?;
        Ok(id)
    }

    /// Puts `files` in the place of whatever `folder` holds.
    pub(crate) fn hold_folder(
        &mut self,
        folder: &RepoPath,
        files: &[(&str, String)],
    ) -> Result<()> {
        self.held.retain(|path, _| !path.as_path().starts_with(folder.as_path()));
        for (name, text) in files {
            self.held.insert(format!("{folder}/{name}").parse()?, as_read(text));
        }
        Ok(())
    }

    pub(crate) fn text(&self, path: &RepoPath, limit: u64) -> Result<String> {
        self.held
            .get(path)
            .cloned()
            .map_or_else(|| read_text(&self.root.join(path.as_path()), limit), Ok)
    }

    pub fn file(&mut self, path: &RepoPath) -> Result<Asset> {
        // A shell takes a carriage return as part of a command, and editors drop the run bit.
        let is_script = path.as_str().ends_with(".sh");
        if let Some(text) = self.held.get(path).cloned() {
            let blob = self.add_bytes(text.as_bytes())?;
            return Ok(Asset { path: path.clone(), blob, executable: is_script });
        }
        if let Some(asset) = self.read.get(path) {
            return Ok(asset.clone());
        }
        let full = self.root.join(path.as_path());
        let metadata = full.metadata().ok().filter(|found| found.is_file());
        let metadata = metadata.with_context(|| {
            format!(
                "there is no file {path} in your checkout; paths start at the repository's root"
            )
        })?;
        let bytes = if is_script || path.as_path().ends_with(MUST_PASS_FILE) {
            read_text(&full, ASSET_BYTES)?.into_bytes()
        } else {
            read_bytes(&full, ASSET_BYTES)?
        };
        let executable = is_script || metadata.permissions().mode() & 0o100 != 0;
        let asset = Asset { path: path.clone(), blob: self.add_bytes(&bytes)?, executable };
        self.read.insert(path.clone(), asset.clone());
        Ok(asset)
    }

    pub fn files(&mut self, paths: &[RepoPath]) -> Result<Vec<Asset>> {
        paths.iter().map(|path| self.file(path)).collect()
    }

    /// The files that a path, a folder or a glob names, in order.
    pub fn find(&self, pattern: &str) -> Result<Vec<RepoPath>> {
        let pattern: RepoPath = pattern.parse()?;
        let (start, glob) = if self.root.join(pattern.as_path()).exists() {
            (pattern.as_path().to_owned(), None)
        } else {
            let fixed =
                pattern.as_str().split('/').take_while(|part| !part.contains(['*', '?', '[', '{']));
            let glob = PathGlob::try_from(pattern.to_string()).map_err(anyhow::Error::msg)?;
            (fixed.collect(), Some(PathGlob::set([&glob])?))
        };
        let mut walk = ignore::WalkBuilder::new(self.root.join(start));
        let is_clutter = |name: &std::ffi::OsStr| {
            [".git", ".DS_Store", "__pycache__"].iter().any(|clutter| name == *clutter)
        };
        let entries = walk
            .standard_filters(false)
            .follow_links(true)
            .filter_entry(move |entry| !is_clutter(entry.file_name()))
            .build();
        let files = entries.flatten().filter(|entry| entry.path().is_file());
        let paths = files.filter_map(|entry| {
            entry.path().strip_prefix(&self.root).ok()?.to_str()?.parse::<RepoPath>().ok()
        });
        let mut paths: Vec<_> = paths
            .filter(|path| glob.as_ref().is_none_or(|glob| glob.is_match(path.as_path())))
            .collect();
        paths.sort();
        Ok(paths)
    }
}

impl Files for Assets {
    fn template(&mut self, path: &RepoPath) -> Result<Asset> {
        self.file(path)
    }

    /// A task folder's script may use the other files in it. Its text and settings are no part of
    /// the grader, so that editing a description does not set results aside.
    fn beside_script(&mut self, script: &RepoPath) -> Result<Vec<Asset>> {
        let folder = script.as_str().rsplit_once('/').map(|(folder, _)| folder);
        let Some(folder) =
            folder.filter(|folder| Path::new(folder).parent() == Some(Path::new(TASKS_FOLDER)))
        else {
            return Ok(vec![Asset { executable: true, ..self.file(script)? }]);
        };
        let held = self.held.keys().filter(|path| path.as_path().starts_with(folder));
        let mut paths: Vec<_> = held.cloned().collect();
        if paths.is_empty() {
            paths = self.find(folder)?;
        }
        paths.retain(|path| {
            ![TEXT_FILE, SETTINGS_FILE]
                .iter()
                .any(|name| path.as_path() == Path::new(folder).join(name))
        });
        self.files(&paths)
    }
}
