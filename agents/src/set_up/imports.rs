//! The `@path` with which one instruction file pulls in another.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
    sync::LazyLock,
};
use thunderjar_common::toolchains::is_program;

use regex::Regex;
use thunderjar_common::pattern::pattern;

use super::{
    File, Files, Role,
    files::{is_prose, join, read},
};
use crate::Preset;

/// As far as Claude Code follows them.
const DEEPEST: usize = 5;

/// Each import's place and path. Those in code are only text. A source file is the project's, and
/// today's could hold an old task's answer.
fn imports(text: &str) -> impl Iterator<Item = (Range<usize>, &Path)> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?s:```.*?```)|`[^`\n]*`|(?:^|[\s\x{feff}])(@[^\s`]*[^\s`.,;:)!?])")
    });
    let found = IMPORT.captures_iter(text).filter_map(|found| found.get(1));
    found
        .map(|import| (import.range(), Path::new(&import.as_str()[1..])))
        .filter(|(_, path)| !is_program(path))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub(super) fn paths_in(text: &str, path: &Path) -> Vec<PathBuf> {
    imports(text).filter_map(|(_, import)| join(folder_of(path), import)).collect()
}

/// A file of instructions that is to stand at a repository's root, with what it imports.
pub struct Instructions {
    text: Vec<u8>,
    /// The same, with each text that it imports written out.
    whole: Vec<u8>,
    /// By where they go. `None` if one has no place in the repository.
    imported: Option<BTreeMap<PathBuf, File>>,
    /// Where those are in the checkout.
    pub sources: Vec<PathBuf>,
}

impl Instructions {
    /// `source` is where it is now. An import may start from there, or from the root.
    pub fn read(text: Vec<u8>, source: &Path, files: &dyn Files) -> Self {
        let mut found =
            Self { whole: Vec::new(), text, imported: Some(BTreeMap::new()), sources: Vec::new() };
        let text = String::from_utf8_lossy(&found.text).into_owned();
        let whole =
            found.write_out(&text, Some(Path::new("")), files, &mut vec![source.to_owned()]);
        found.whole = if whole == text { found.text.clone() } else { whole.into_bytes() };
        found
    }

    /// `chain` ends with the file that has `text`, and `folder` is where that will stand.
    fn write_out(
        &mut self,
        text: &str,
        folder: Option<&Path>,
        files: &dyn Files,
        chain: &mut Vec<PathBuf>,
    ) -> String {
        let (mut whole, mut copied) = (String::new(), 0);
        for (range, import) in imports(text) {
            let place = folder.and_then(|folder| join(folder, import));
            let sources = [join(folder_of(&chain[chain.len() - 1]), import), place.clone()];
            let found =
                sources.into_iter().flatten().find_map(|path| Some((read(files, &path)?, path)));
            let is_new = |path: &PathBuf| !chain.contains(path) && !self.sources.contains(path);
            let Some((file, source)) =
                found.filter(|(_, path)| chain.len() <= DEEPEST && is_new(path))
            else {
                continue;
            };
            self.sources.push(source.clone());
            if is_prose(&source) || source.extension().is_some_and(|it| it == "txt") {
                chain.push(source);
                let inner = String::from_utf8_lossy(&file.bytes);
                let inner = self.write_out(&inner, place.as_deref().map(folder_of), files, chain);
                chain.pop();
                whole += &text[copied..range.start];
                whole += inner.trim_start_matches('\u{feff}');
                copied = range.end;
            }
            self.imported = self.imported.take().zip(place).map(|(mut all, place)| {
                all.insert(place, file);
                all
            });
        }
        whole + &text[copied..]
    }

    /// The files that install it under these names. A CLI that follows no import gets it written out.
    pub fn installed_as(&self, names: &[&str]) -> BTreeMap<PathBuf, (Vec<u8>, Role)> {
        let clashes =
            |all: &&BTreeMap<PathBuf, File>| names.iter().any(|it| all.contains_key(Path::new(it)));
        let imported = self.imported.as_ref().filter(|all| !clashes(all));
        let others = imported.into_iter().flatten().map(|(path, file)| {
            (
                path.clone(),
                (file.bytes.clone(), if is_prose(path) { Role::Imported } else { Role::Named }),
            )
        });
        let own = names.iter().map(|name| {
            let mut readers =
                Preset::all().map(|it| &it.instructions).filter(|it| it.file == *name);
            let is_followed = imported.is_some() && readers.all(|it| it.follows_imports);
            (name.into(), (if is_followed { &self.text } else { &self.whole }.clone(), Role::Own))
        });
        others.chain(own).collect()
    }
}
