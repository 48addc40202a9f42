//! Reads the files of a commit.

use std::path::Path;

use anyhow::Result;
use git2::{Repository, Tree, TreeWalkMode, TreeWalkResult};

/// Nobody writes a larger file by hand.
const LARGEST_FILE: usize = 1 << 20;

pub fn each_file(
    repo: &Repository,
    tree: &Tree,
    is_wanted: impl Fn(&Path) -> bool,
    mut visit: impl FnMut(&Path, &[u8]),
) -> Result<()> {
    Ok(tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
        let path = Path::new(folder).join(&*String::from_utf8_lossy(entry.name_bytes()));
        if is_wanted(&path)
            && let Ok(blob) = repo.find_blob(entry.id())
            && blob.size() <= LARGEST_FILE
        {
            visit(&path, blob.content());
        }
        TreeWalkResult::Ok
    })?)
}
