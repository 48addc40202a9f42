//! Keeps a CLI's own files out of the patch.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::Preset;
use crate::files::Beneath;

pub struct ToolFiles {
    work: PathBuf,
    patterns: &'static [&'static str],
    /// What was there before the harness started is the repository's.
    before: BTreeSet<PathBuf>,
}

impl ToolFiles {
    pub fn before_run(preset: &Preset, work: PathBuf) -> Self {
        Self { before: matching(&work, preset.tool_files), work, patterns: preset.tool_files }
    }

    pub fn remove(self) -> io::Result<()> {
        let worktree = Beneath::open(&self.work)?;
        let now = matching(&self.work, self.patterns);
        now.difference(&self.before).try_for_each(|path| worktree.remove(path))
    }
}

fn matching(work: &Path, patterns: &[&str]) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for pattern in patterns {
        let (folder, wanted) = pattern.rsplit_once('/').unwrap_or(("", pattern));
        let entries = fs::read_dir(work.join(folder)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let matches = |name: &String| {
            wanted.strip_suffix('*').map_or(name == wanted, |start| name.starts_with(start))
        };
        found.extend(names.filter(matches).map(|name| Path::new(folder).join(name)));
    }
    found
}
