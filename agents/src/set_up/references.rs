//! The files that a CLI's settings name: a hook's script, a server's program, or more instructions.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;
use thunderjar_common::{paths::PathGlob, pattern::pattern};

use super::{
    Files, MOST_FILES,
    files::{expand, join},
};

pub(super) fn lists_instructions(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("opencode.json") || name == ".aider.conf.yml"
}

/// Words that could be paths from the root. Most are not.
pub(super) fn paths_in(text: &str, path: &Path, files: &dyn Files) -> Vec<PathBuf> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:\$\{?\w+\}?[\\"]*/)?([\w.*/@+-]*[./][\w.*/@+-]+)"#));
    // What it may read or run is no part of it.
    let without_permissions =
        serde_json::from_str(text).ok().map(|mut settings: serde_json::Map<_, _>| {
            settings.retain(|key, _| !key.starts_with("permission"));
            Value::Object(settings).to_string()
        });
    let words = WORD.captures_iter(without_permissions.as_deref().unwrap_or(text));
    let named = words.filter_map(|word| join(Path::new(""), Path::new(&word[1])));
    let each = |named: PathBuf| match named.to_string_lossy().contains('*') {
        true if lists_instructions(path) => matching(&named, files),
        true => Vec::new(),
        false => vec![named],
    };
    named.flat_map(each).collect()
}

fn matching(glob: &Path, files: &dyn Files) -> Vec<PathBuf> {
    let start: PathBuf =
        glob.iter().take_while(|part| !part.as_encoded_bytes().contains(&b'*')).collect();
    let glob = PathGlob::try_from(glob.to_string_lossy().into_owned()).ok();
    let Ok(glob) = PathGlob::set(&glob) else { return Vec::new() };
    expand(files, &start, MOST_FILES)
        .into_iter()
        .map(|(path, _)| path)
        .filter(|path| glob.is_match(path))
        .collect()
}
