//! The files in which a repository instructs agents.

use thunderjar_common::plan::Harness;

use super::Preset;

/// Globs for the repository's own instruction files, which a prompt's `instructions` replace.
pub const INSTRUCTION_FILES: &[&str] = &[
    "**/{CLAUDE,CLAUDE.local,AGENTS,AGENTS.override,GEMINI}.md",
    ".claude/rules/**",
    "**/.cursor/rules/**",
    ".cursorrules",
];

/// Where a prompt's `instructions` go. It is not known what a custom command reads, so it gets all.
pub fn instruction_file_names(harness: &Harness) -> &'static [&'static str] {
    match Preset::of(harness) {
        Some(preset) => std::slice::from_ref(&preset.instructions.file),
        None => &["AGENTS.md", "CLAUDE.md", "GEMINI.md"],
    }
}
