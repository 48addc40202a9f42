//! The programs and scripts of a harness that lie outside the repository. Editing one makes
//! another agent, whose results must not pool with the old one's.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use thunderjar_common::{ids::BlobId, plan::Harness, shell};
use thunderjar_worker::harness::Invocation;

/// Their hashes, as this machine has them. A preset's CLI reports its version instead.
pub fn hash_own_files(harness: &Harness) -> Vec<BlobId> {
    let presets: Vec<_> =
        Invocation::all_in(&harness.command).into_iter().map(|found| found.program).collect();
    let words = shell::programs_and_scripts(&harness.command);
    let files = words.iter().filter(|word| !presets.contains(word)).filter_map(|word| locate(word));
    let is_the_systems = |path: &Path| ["/bin", "/usr/bin"].iter().any(|bin| path.starts_with(bin));
    let own = files.filter(|path| path.is_file() && !is_the_systems(path));
    own.filter_map(|path| BlobId::of_reader(File::open(path).ok()?).ok()).collect()
}

/// A relative path leads into the worktree, whose commit is in the fingerprint already.
fn locate(word: &str) -> Option<PathBuf> {
    match word.split_once('/') {
        Some(("", _)) => Some(word.into()),
        Some(("~" | "$HOME" | "${HOME}", below)) => Some(std::env::home_dir()?.join(below)),
        Some(_) => None,
        // Compiled programs on the PATH are mostly tools, which differ from machine to machine.
        None => which::which(word).ok().filter(|path| is_script(path)),
    }
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}
