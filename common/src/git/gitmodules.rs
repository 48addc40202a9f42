//! Where the submodules are. Their files are ordinary ones in a worktree, but the ignore rules and
//! attributes of the folders above must not reach them.

use std::path::{Path, PathBuf};

pub const GITMODULES: &str = ".gitmodules";

/// Those that the `.gitmodules` in `folder` names.
pub fn submodules_in(folder: &Path, gitmodules: &[u8]) -> Vec<PathBuf> {
    let text = String::from_utf8_lossy(gitmodules);
    let settings = text.lines().filter_map(|line| line.split_once('='));
    let paths = settings.filter(|(key, _)| key.trim() == "path");
    paths.map(|(_, path)| folder.join(path.trim().trim_matches('"'))).collect()
}
