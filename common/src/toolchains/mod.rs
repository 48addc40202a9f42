//! All that Thunderjar knows of languages and their tools. `table` has the facts, and the rest
//! of this module reads them.

mod manifests;
mod mirrors;
mod packages;
mod recipes;
mod runners;
mod table;
mod test_files;

use std::path::Path;

pub use manifests::{differ_in_dependencies, lists_dependencies, manifest_with_test_settings};
pub use mirrors::{MirrorFile, tokens_in_urls};
pub use packages::{NAMING_FILES, PackageName, Registry};
pub use recipes::Recipe;
pub use runners::{JUNIT, for_test_file, script_with_test_report, with_test_report};
pub use table::TOOLCHAINS;
pub use test_files::{
    Imports, is_data, is_in_test_folder, is_program, is_runner_setting, is_source,
    is_test_or_setting,
};

use self::{manifests::Manifest, mirrors::MirrorSettings, runners::Runner};

pub struct Toolchain {
    /// Files at a project's root that show it to be of this kind.
    marks: &'static [&'static str],
    /// Those that count only where no toolchain has one of its `marks`.
    weak_marks: &'static [&'static str],
    /// How `init` builds and tests such a project.
    recipe: Option<fn(&Path) -> Recipe>,
    /// No task asks an agent to write these, so their absence is never its fault.
    programs: &'static [&'static str],
    runners: &'static [Runner],
    manifests: &'static [Manifest],
    lockfiles: &'static [&'static str],
    /// Of its source files.
    endings: &'static [&'static str],
    /// Globs, at any depth, for the files that hold tests.
    tests: &'static [&'static str],
    /// The same for the files that decide how tests run.
    runner_settings: &'static [&'static str],
    pub installations: &'static [Installation],
    /// The worker's variables that a run gets.
    pub variables: &'static [&'static str],
    /// The user's files that name their package mirrors.
    mirrors: &'static [MirrorSettings],
    /// Download caches, below the run's HOME. Build caches are not listed: they could hold a
    /// later commit's code.
    downloads: &'static [&'static str],
    /// What its tools look for in each folder above the one that they start in.
    sought_in_parents: &'static [&'static str],
}

/// What a run must read of the user's own installation. Credentials live beside these paths
/// (`~/.cargo/credentials.toml`, `~/.npmrc`), so no dot-folder is granted whole.
pub struct Installation {
    /// The variable that moves it. It is set for the run, whose HOME is elsewhere.
    pub variable: Option<&'static str>,
    /// Its usual folder, below the user's HOME.
    pub folder: Option<&'static str>,
    /// What may be read in that folder; `.` is all of it.
    pub read: &'static [&'static str],
}

fn all<T>(list: fn(&Toolchain) -> &'static [T]) -> impl Iterator<Item = &'static T> {
    TOOLCHAINS.iter().flat_map(list)
}

pub fn download_caches() -> impl Iterator<Item = &'static str> {
    all(|toolchain| toolchain.downloads).copied()
}

pub fn sought_in_parents() -> impl Iterator<Item = &'static str> {
    all(|toolchain| toolchain.sought_in_parents).copied()
}

/// Whether this is the name of a compiler, a package manager or a test runner.
pub fn is_known_program(name: &str) -> bool {
    all(|toolchain| toolchain.programs).any(|program| *program == name)
}
