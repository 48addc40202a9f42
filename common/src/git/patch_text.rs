//! The one form in which patches are written: that of `git diff --binary --full-index`.

use git2::{DiffLine, DiffOptions};

/// The prefixes are set, since the user's git config could change them.
pub fn patch_options() -> Result<DiffOptions, git2::Error> {
    let mut options = DiffOptions::new();
    options
        .show_binary(true)
        .old_prefix("a/")?
        .new_prefix("b/")?
        .id_abbrev(40)
        .indent_heuristic(true);
    Ok(options)
}

pub fn append_line(text: &mut Vec<u8>, line: &DiffLine) {
    text.extend(matches!(line.origin(), '+' | '-' | ' ').then_some(line.origin() as u8));
    text.extend(line.content());
}
