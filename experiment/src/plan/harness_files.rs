//! The programs and scripts of a harness that lie outside the repository. Editing one makes
//! another agent, whose results must not pool with the old one's.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use thunderjar_agents::Invocation;
use thunderjar_common::{
    ids::BlobId,
    plan::Harness,
    shell::{Script, Word, is_interpreter, is_named_as_code},
};

/// Their hashes, as this machine has them. A preset's CLI reports its version instead.
pub fn hash_own_files(harness: &Harness) -> Vec<BlobId> {
    let presets: Vec<_> =
        Invocation::all_in(&harness.command).into_iter().map(|found| found.program).collect();
    let script = Script::read(&harness.command);
    let started: Vec<_> = script.started().map(|word| &word.span).collect();
    let is_own = |word: &&Word| !presets.contains(&word.text) && !is_interpreter(&word.text);
    let files = script.words().filter(is_own).filter_map(|word| {
        let is_code = |path| started.contains(&&word.span) || is_code(path);
        let path = locate(&word.text)?;
        (path.is_file() && is_code(&path) && !is_the_systems(&path)).then(|| path.clone())
    });
    files.filter_map(|path| BlobId::of_reader(File::open(path).ok()?).ok()).collect()
}

/// Any other file may be one that runs write to, such as a log.
fn is_code(path: &Path) -> bool {
    is_named_as_code(&path.to_string_lossy())
        || path.metadata().is_ok_and(|file| file.mode() & 0o111 != 0)
}

fn is_the_systems(path: &Path) -> bool {
    ["/bin", "/usr/bin"].iter().any(|bin| path.starts_with(bin))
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
