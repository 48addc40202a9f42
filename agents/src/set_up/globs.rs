//! The names by which agents find their set-up. These globs are part of the fingerprint of each arm
//! that removes them.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use globset::GlobSet;
use thunderjar_common::{paths::PathGlob, plan::Harness};

use crate::Preset;

const INSTRUCTIONS: &[&str] = &[
    "**/{CLAUDE,CLAUDE.local,AGENTS,AGENTS.override,GEMINI}.md",
    "**/.{claude,cursor}/rules/**",
    "**/.{claude,cursor}/rules",
    ".cursorrules",
];

pub(crate) fn globs<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<PathGlob> {
    texts
        .into_iter()
        .map(|text| PathGlob::try_from(text.to_owned()).expect("the glob is valid"))
        .collect()
}

/// Globs for the repository's own instruction files, which a prompt's `instructions` replace.
pub fn instruction_files() -> Vec<PathGlob> {
    globs(INSTRUCTIONS.iter().copied())
}

/// Globs for all that any preset finds by itself. A folder among them may be a link.
pub fn set_up_files() -> Vec<PathGlob> {
    let read = Preset::all()
        .flat_map(|preset| preset.instructions.reads.iter().chain(preset.instructions.fallbacks));
    let all: BTreeSet<_> = INSTRUCTIONS
        .iter()
        .chain(read)
        .flat_map(|glob| [glob, glob.trim_end_matches("/**")])
        .collect();
    globs(all)
}

pub fn is_set_up(path: &Path) -> bool {
    static ALL: LazyLock<GlobSet> =
        LazyLock::new(|| PathGlob::set(&set_up_files()).expect("the globs are valid"));
    ALL.is_match(path)
}

/// Where a prompt's `instructions` go. It is not known what a custom command reads, so it gets all.
pub fn instruction_file_names(harness: &Harness) -> BTreeSet<&'static str> {
    let all = || Preset::all().map(|preset| preset.instructions.file).collect();
    Preset::of(harness).map_or_else(all, |preset| [preset.instructions.file].into())
}
