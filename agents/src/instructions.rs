//! The files in which a repository instructs agents.

use std::collections::BTreeSet;

use thunderjar_common::{paths::PathGlob, plan::Harness};

use super::Preset;

/// These globs are part of the fingerprint of each arm that removes them.
const USUAL_FILES: &[&str] = &[
    "**/{CLAUDE,CLAUDE.local,AGENTS,AGENTS.override,GEMINI}.md",
    ".claude/rules/**",
    "**/.cursor/rules/**",
    ".cursorrules",
];

/// Globs for the repository's own instruction files, which a prompt's `instructions` replace.
pub fn instruction_files() -> Vec<PathGlob> {
    let glob = |text: &str| PathGlob::try_from(text.to_owned()).expect("the glob is valid");
    let mut globs: Vec<_> = USUAL_FILES.iter().copied().map(glob).collect();
    let usual = PathGlob::set(&globs).expect("the globs are valid");
    globs.extend(read_by_presets().into_iter().filter(|file| !usual.is_match(file)).map(glob));
    globs
}

fn read_by_presets() -> BTreeSet<&'static str> {
    Preset::all().map(|preset| preset.instructions.file).collect()
}

/// Where a prompt's `instructions` go. It is not known what a custom command reads, so it gets all.
pub fn instruction_file_names(harness: &Harness) -> BTreeSet<&'static str> {
    Preset::of(harness).map_or_else(read_by_presets, |preset| [preset.instructions.file].into())
}
