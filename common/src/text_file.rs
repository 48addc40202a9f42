//! Reads text as people save it.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{} is larger than the limit of {limit} bytes; make it smaller",
        path.display()
    );
    Ok(bytes)
}

/// UTF-8, with a byte order mark dropped and every line end made `\n`.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let text = String::from_utf8(read_bytes(path, limit)?).ok().filter(|text| !text.contains('\0'));
    let text =
        text.with_context(|| format!("{} is not UTF-8 text; save it as UTF-8", path.display()))?;
    Ok(as_read(&text))
}

/// What [`read_text`] gives for a file that holds `text`.
pub fn as_read(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
