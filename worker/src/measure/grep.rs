//! Searches files, one line at a time.

use std::{
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::Result;
use regex::bytes::Regex;
use thunderjar_common::{
    limits::PATCH_FILE_BYTES,
    measurement::{Expect, Grep},
    words::count,
};

use super::Grade;
use crate::files::Beneath;

const PLACES_SHOWN: usize = 10;

pub struct Haystack<'a> {
    pub path: PathBuf,
    /// Ascending, from 1. `None` stands for every line.
    pub lines: Option<&'a [u32]>,
}

pub fn search(grep: &Grep, work: &Beneath, haystacks: &[Haystack]) -> Result<Grade> {
    let regex = Regex::new(&grep.regex)?;
    let (mut searched, mut occurrences, mut places) = (0, 0, Vec::new());
    let mut line = Vec::new();
    let mut folder = (None, None);
    for haystack in haystacks {
        if folder.0 != haystack.path.parent() {
            folder = (haystack.path.parent(), work.folder_of(&haystack.path)?);
        }
        let Some((folder, name)) = folder.1.as_ref().zip(haystack.path.file_name()) else {
            continue;
        };
        let Some(file) = folder.file(name.as_ref())? else { continue };
        let mut reader = BufReader::new(file);
        // Git's test for a binary file.
        if reader.fill_buf()?.iter().take(8000).any(|&byte| byte == 0) {
            continue;
        }
        searched += 1;
        let mut number = 1;
        while (&mut reader).take(PATCH_FILE_BYTES).read_until(b'\n', &mut line)? > 0 {
            if haystack.lines.is_none_or(|lines| lines.binary_search(&number).is_ok()) {
                let text = line.strip_suffix(b"\n").unwrap_or(&line);
                let text = text.strip_suffix(b"\r").unwrap_or(text);
                let text = text
                    .strip_prefix("\u{feff}".as_bytes())
                    .filter(|_| number == 1)
                    .unwrap_or(text);
                let found = regex.find_iter(text).count();
                occurrences += found;
                if found > 0 && places.len() <= PLACES_SHOWN {
                    places.push((haystack.path.as_path(), number));
                }
            }
            number += u32::from(line.ends_with(b"\n"));
            line.clear();
        }
    }
    let detail = match occurrences {
        0 => format!("{} searched", count(searched, "file")),
        _ => format!("{}: {}", count(occurrences, "occurrence"), describe(&places)),
    };
    let passed = (occurrences > 0) == (grep.expect == Expect::Present);
    Ok(Grade {
        passed,
        detail: (!passed || occurrences > 0 || searched == 0).then_some(detail),
        ..Grade::default()
    })
}

/// Bare file names, unless two files share one.
fn describe(places: &[(&Path, u32)]) -> String {
    let name = |&(path, line): &(&Path, u32)| {
        let is_ambiguous =
            places.iter().any(|(other, _)| *other != path && other.file_name() == path.file_name());
        let shown = path.file_name().filter(|_| !is_ambiguous).map_or(path, Path::new);
        format!("{}:{line}", shown.display())
    };
    let mut names: Vec<_> = places.iter().take(PLACES_SHOWN).map(name).collect();
    names.extend((places.len() > PLACES_SHOWN).then(|| "…".to_owned()));
    names.join(", ")
}
