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

/// Puts right what libgit2 writes and `git apply` refuses.
pub fn mended_patch(patch: Vec<u8>) -> Vec<u8> {
    const HEADERS: [&str; 6] = [
        "diff --git ",
        "old mode ",
        "new mode ",
        "similarity index ",
        "rename from ",
        "rename to ",
    ];
    let starts =
        |line: &[u8], starts: &[&str]| starts.iter().any(|it| line.starts_with(it.as_bytes()));
    let mut mended = Vec::with_capacity(patch.len());
    let (mut changes_bytes, mut file_starts) = (true, Vec::new());
    for line in patch.split_inclusive(|&byte| byte == b'\n') {
        if starts(line, &HEADERS[..1]) {
            changes_bytes = false;
            file_starts.push((mended.len(), line));
        }
        // A file that only moves, or changes its mode, may have no body.
        changes_bytes |= starts(line, &["index ", "new file ", "deleted file "]);
        if changes_bytes || starts(line, &HEADERS) {
            mended.extend(line);
        }
    }
    file_starts.push((mended.len(), b""));
    // A file that becomes a link must go before that link comes.
    for &[(start, first), (middle, second), (end, _)] in file_starts.array_windows() {
        if first == second && starts(&mended[middle + second.len()..], &["deleted file "]) {
            mended[start..end].rotate_left(middle - start);
        }
    }
    mended
}
