//! Reads one page out of a git patch as it streams by, so that a patch's size costs no memory.

use std::ops::Range;

/// The rest of a longer line is left out.
const LINE_BYTES: usize = 2000;
/// A long line wraps, so it takes up a further row of its page for each so many bytes.
const ROW_BYTES: usize = 200;
/// A file's heading takes about as long to lay out as this many lines.
const HEADING_ROWS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
    /// A hunk's heading, or git's remark on a missing line end.
    Remark,
}

#[derive(Debug)]
pub struct Line {
    pub kind: LineKind,
    pub old: Option<u64>,
    pub new: Option<u64>,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct File {
    pub path: String,
    /// Such as that it is new, renamed or binary.
    pub remarks: Vec<String>,
    pub added: u64,
    pub removed: u64,
    /// Those on the page.
    pub lines: Vec<Line>,
}

#[derive(Debug, Default)]
pub struct Diff {
    /// Those on the page.
    pub files: Vec<File>,
    /// Of the matching files, on all pages.
    pub rows: usize,
    pub matching_files: usize,
}

#[derive(Default)]
pub struct Reader {
    page: Range<usize>,
    lowercase_filter: String,
    diff: Diff,
    partial: Vec<u8>,
    /// The file being read, if it matches, and whether any of it is on the page.
    file: Option<(File, bool)>,
    /// The next old and new line numbers, once past the file's header.
    numbers: Option<(u64, u64)>,
}

impl Reader {
    /// Keeps the rows in `page`, of the files whose path holds `filter`.
    pub fn new(page: Range<usize>, filter: &str) -> Self {
        Self { page, lowercase_filter: filter.to_lowercase(), ..Self::default() }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        let mut line = std::mem::take(&mut self.partial);
        while !bytes.is_empty() {
            let start = bytes;
            let length = std::io::BufRead::skip_until(&mut bytes, b'\n').unwrap_or(start.len());
            let room = (LINE_BYTES + 1).saturating_sub(line.len());
            line.extend(&start[..length.min(room)]);
            if start[length - 1] == b'\n' {
                self.line(line.strip_suffix(b"\n").unwrap_or(&line));
                line.clear();
            }
        }
        self.partial = line;
    }

    pub fn finish(mut self) -> Diff {
        if !self.partial.is_empty() {
            self.push(b"\n");
        }
        self.close_file();
        self.diff
    }

    fn close_file(&mut self) {
        self.diff.files.extend(self.file.take().filter(|file| file.1).map(|file| file.0));
    }

    fn open_file(&mut self, names: &str) {
        self.close_file();
        self.numbers = None;
        let path = new_path(names);
        if path.to_lowercase().contains(&self.lowercase_filter) {
            let is_on_page = self.page.contains(&self.diff.rows);
            self.file = Some((File { path, ..File::default() }, is_on_page));
            self.diff.matching_files += 1;
            self.diff.rows += HEADING_ROWS;
        }
    }

    fn line(&mut self, line: &[u8]) {
        // Every line of a file's content has a sign in front, so this is never one.
        if let Some(names) = line.strip_prefix(b"diff --git ") {
            return self.open_file(&String::from_utf8_lossy(names));
        }
        let Some((file, is_on_page)) = &mut self.file else { return };
        if line.starts_with(b"@@ ") {
            self.numbers = Some(hunk_start(&String::from_utf8_lossy(line)));
        }
        let Some((old, new)) = &mut self.numbers else {
            return file.remarks.extend(remark(line).filter(|_| file.remarks.len() < 8));
        };
        let take = |next: &mut u64| Some(std::mem::replace(next, next.saturating_add(1)));
        let (kind, old, new, text) = match line {
            [b'+', text @ ..] => (LineKind::Added, None, take(new), text),
            [b'-', text @ ..] => (LineKind::Removed, take(old), None, text),
            [b' ', text @ ..] => (LineKind::Context, take(old), take(new), text),
            text => (LineKind::Remark, None, None, text),
        };
        file.added += u64::from(kind == LineKind::Added);
        file.removed += u64::from(kind == LineKind::Removed);
        if self.page.contains(&self.diff.rows) {
            let cut = if line.len() > LINE_BYTES { " … (the line goes on)" } else { "" };
            let text = format!("{}{cut}", String::from_utf8_lossy(text));
            file.lines.push(Line { kind, old, new, text });
            *is_on_page = true;
        }
        self.diff.rows += 1 + line.len() / ROW_BYTES;
    }
}

/// From `a/OLD b/NEW`. A name may hold ` b/` itself, so two equal halves come first.
fn new_path(names: &str) -> String {
    if let Some((_, quoted)) = names.strip_suffix('"').and_then(|names| names.rsplit_once(" \"b/"))
    {
        return unquote(quoted);
    }
    let halves = names.split_at_checked(names.len() / 2);
    let same = halves.and_then(|(old, new)| {
        new.strip_prefix(" b/").filter(|new| old.strip_prefix("a/") == Some(new))
    });
    same.or(names.rsplit_once(" b/").map(|(_, new)| new)).unwrap_or(names).to_owned()
}

/// git writes each byte outside ASCII in octal. Its other escapes read well as they are.
fn unquote(quoted: &str) -> String {
    let mut parts = quoted.split('\\');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part[3..].bytes())),
            None => bytes.extend(b"\\".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn hunk_start(heading: &str) -> (u64, u64) {
    let number = |word: Option<&str>| word?.get(1..)?.split(',').next()?.parse().ok();
    let mut words = heading.split(' ').skip(1);
    (number(words.next()).unwrap_or(0), number(words.next()).unwrap_or(0))
}

fn remark(header: &[u8]) -> Option<String> {
    let meanings = [
        ("new file mode ", "new", false),
        ("deleted file mode ", "deleted", false),
        ("GIT binary patch", "binary", false),
        ("rename from ", "renamed from ", true),
        ("new mode ", "mode ", true),
    ];
    meanings.into_iter().find_map(|(start, meaning, keeps_rest)| {
        let rest = header.strip_prefix(start.as_bytes())?;
        Some(format!("{meaning}{}", String::from_utf8_lossy(if keeps_rest { rest } else { &[] })))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "diff --git a/x b/y b/x b/y\nindex 1..2\n--- a/x b/y\n+++ b/x b/y\n\
        @@ -7,2 +9,2 @@ fn f\n same\n--- a/old\n+diff --git a/z b/z\n\\ No newline at end of file\n\
        diff --git a/old \"b/caf\\303\\251\"\nrename from old\nGIT binary patch\nliteral 1\nIcmZ\n";

    fn read(page: Range<usize>, filter: &str, chunk: usize) -> Diff {
        let mut reader = Reader::new(page, filter);
        PATCH.as_bytes().chunks(chunk).for_each(|bytes| reader.push(bytes));
        reader.finish()
    }

    #[test]
    fn content_that_looks_like_a_header_is_content_however_it_arrives() {
        for chunk in [1, 7, 1000] {
            let [edited, renamed] = &read(0..100, "", chunk).files[..] else {
                panic!("not 2 files")
            };
            assert_eq!((&*edited.path, edited.added, edited.removed), ("x b/y", 1, 1));
            let lines = edited.lines[1..4].iter().map(|line| (line.old, line.new, &*line.text));
            assert!(lines.eq([
                (Some(7), Some(9), "same"),
                (Some(8), None, "-- a/old"),
                (None, Some(10), "diff --git a/z b/z")
            ]));
            assert_eq!(renamed.path, "café");
            assert_eq!(renamed.remarks, ["renamed from old", "binary"]);
        }
    }

    #[test]
    fn a_mangled_patch_never_overfills_a_page() {
        use rand::{RngExt, SeedableRng, seq::IndexedRandom};
        let mut rng = rand::rngs::StdRng::seed_from_u64(0);
        for _ in thunderjar_common::testing::seeds(500) {
            let mut bytes = PATCH.repeat(3).into_bytes();
            for _ in 0..rng.random_range(1..30) {
                let at = rng.random_range(0..bytes.len());
                bytes[at] = *b"\n \"\\@+-9\xc3\xff".choose(&mut rng).unwrap();
            }
            let mut reader = Reader::new(7..15, "");
            bytes.chunks(rng.random_range(1..99)).for_each(|bytes| reader.push(bytes));
            assert!(reader.finish().files.iter().map(|file| file.lines.len()).sum::<usize>() <= 8);
        }
    }

    #[test]
    fn pages_hold_every_line_once() {
        let pages = (0..read(0..0, "", 50).rows).step_by(4).map(|row| read(row..row + 4, "", 50));
        let lines = pages.flat_map(|page| page.files).map(|file| file.lines.len());
        assert_eq!(lines.sum::<usize>(), 5);
        assert_eq!(read(0..100, "CAF", 50).matching_files, 1);
    }
}
