//! Replaces secrets with a mark, in whole texts and in streams.

use std::sync::Arc;

use thunderjar_common::{
    limits::CHUNK_BYTES,
    secrets::{SHORTEST, SHORTEST_IF_NAMED_SECRET, password_in_url},
};

use super::spellings::Spellings;

const MASK: &[u8] = b"[masked]";

#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<Spellings>>);

impl Secrets {
    /// Takes each credential with the name that it goes by.
    pub fn new<'a>(
        credentials: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> anyhow::Result<Self> {
        let mut secrets = Vec::new();
        for (name, value) in credentials {
            let named_secret = ["KEY", "TOKEN", "SECRET", "PASS"]
                .iter()
                .any(|word| name.to_uppercase().contains(word));
            let shortest = if named_secret { SHORTEST_IF_NAMED_SECRET } else { SHORTEST };
            // Line by line, so that masking a key of many lines moves no line number.
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= shortest);
            secrets.extend(lines.chain(password_in_url(value)));
        }
        if secrets.is_empty() {
            return Ok(Self(None));
        }
        Ok(Self(Some(Arc::new(Spellings::of(&secrets)?))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// `None` if there is nothing to mask.
    pub fn mask(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        self.0.as_ref()?;
        let (mut stream, mut masked) = (self.stream(), Vec::new());
        // Decoding takes many times the memory of its input.
        bytes.chunks(CHUNK_BYTES).for_each(|chunk| masked.extend(stream.push(chunk)));
        masked.extend(stream.finish());
        (masked != bytes).then_some(masked)
    }

    pub fn mask_text(&self, text: &mut String) {
        if let Some(masked) = self.mask(text.as_bytes()) {
            *text = String::from_utf8_lossy(&masked).into_owned();
        }
    }

    pub fn stream(&self) -> MaskedStream {
        MaskedStream { secrets: self.clone(), held_back: Vec::new() }
    }
}

/// Masks output that arrives in pieces, even where a secret spans two of them.
pub struct MaskedStream {
    secrets: Secrets,
    held_back: Vec<u8>,
}

impl MaskedStream {
    /// Returns what is safe to pass on so far.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let Some(spellings) = &self.secrets.0 else { return bytes.to_vec() };
        self.held_back.extend(bytes);
        let too_old = self.held_back.len().saturating_sub(spellings.reach);
        let recent = &self.held_back[too_old..];
        // Only base64 goes on past a line end, so other whole lines never wait.
        let lines = recent.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let settled = spellings.unfinished_in(&recent[..lines]).unwrap_or(lines);
        self.release(too_old + settled)
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held_back.len())
    }

    /// Releases about `length` bytes. A secret that lies across that point is not split.
    fn release(&mut self, mut length: usize) -> Vec<u8> {
        let Some(spellings) = &self.secrets.0 else { return Vec::new() };
        let (mut masked, mut done) = (Vec::with_capacity(length), 0);
        for secret in spellings.find(&self.held_back) {
            // More of it may follow, so it waits, unless that would have no end.
            let may_wait = secret.end > length && secret.len() <= spellings.reach;
            if secret.start >= length || may_wait {
                length = length.min(secret.start);
                break;
            }
            masked.extend(&self.held_back[done..secret.start]);
            done = secret.end;
            // Its line ends stay, so that no line number moves.
            for line in self.held_back[secret].split_inclusive(|&byte| byte == b'\n') {
                masked.extend(MASK);
                masked.extend(&line[line.trim_ascii_end().len()..]);
            }
        }
        masked.extend(&self.held_back[done..length.max(done)]);
        self.held_back.drain(..length.max(done));
        masked
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

    use super::*;

    const KEY: &str = "fake/AbC+dEf=01 é?>~23456789-Zq8xYw7vUt6sRq5pOn4mLk3jIh2gFe1";

    fn in_chunks(secrets: &Secrets, text: &str, size: usize) -> String {
        let mut stream = secrets.stream();
        let mut masked: Vec<_> =
            text.as_bytes().chunks(size).flat_map(|it| stream.push(it)).collect();
        masked.extend(stream.finish());
        String::from_utf8(masked).unwrap()
    }

    #[test]
    fn base64_is_masked_at_any_width_and_alignment() {
        let secrets = Secrets::new([("KEY", KEY)]).unwrap();
        for (before, line_end) in [("", "\n"), ("u", "\r\n"), ("u:", "\\n"), ("", "\n    ")] {
            let encoded = BASE64_STANDARD_NO_PAD.encode(format!("{before}{KEY}"));
            for (width, size) in (1..=80).flat_map(|width| [(width, 1 + width % 9), (width, 999)]) {
                let lines = encoded.as_bytes().chunks(width).map(|it| str::from_utf8(it).unwrap());
                let text = Vec::from_iter(lines).join(line_end);
                let masked = in_chunks(&secrets, &text, size);
                let rest = masked.replace("[masked]", "").replace(line_end, "");
                assert!(rest.trim().len() <= 4, "width {width}, chunks of {size}: {masked}");
                assert_eq!(masked.lines().count(), text.lines().count());
            }
        }
    }

    #[test]
    fn escapes_are_seen_through() {
        let secrets = Secrets::new([("KEY", KEY)]).unwrap();
        for spelled in [
            KEY.bytes().map(|byte| format!("%{byte:02x}")).collect(),
            KEY.replace('+', "%2B").replace('é', "%C3%A9").replace(' ', "+"),
            KEY.replace('/', "\\/"),
            KEY.replace('/', "\\\\/").replace('é', "\\u00e9"),
        ] {
            for size in [1, 7, 999] {
                assert_eq!(in_chunks(&secrets, &format!("a={spelled}&b"), size), "a=[masked]&b");
            }
        }
    }

    #[test]
    fn other_lines_do_not_wait_and_little_is_ever_held_back() {
        let mut stream = Secrets::new([("KEY", "aaaaaaaaaaaa")]).unwrap().stream();
        assert_eq!(stream.push(b"thinking\n"), b"thinking\n");
        stream.push(b"YWFh");
        for byte in *b"\na" {
            (0..100).for_each(|_| drop(stream.push(&[byte; 100])));
            assert!(stream.held_back.len() < 1000);
        }
    }

    #[test]
    fn a_secret_is_masked_however_the_output_is_cut() {
        let secrets = Secrets::new([("API_KEY", "sk-\"0123456789"), ("DEBUG", "1")]).unwrap();
        let text = b"1 sk-\"0123456789\n{\"k\":\"sk-\\\"0123456789\"} sk-\"0123456789";
        for size in 1..text.len() {
            let mut stream = secrets.stream();
            let mut masked: Vec<u8> =
                text.chunks(size).flat_map(|chunk| stream.push(chunk)).collect();
            masked.extend(stream.finish());
            assert_eq!(
                String::from_utf8(masked).unwrap(),
                "1 [masked]\n{\"k\":\"[masked]\"} [masked]"
            );
        }
    }

    #[test]
    fn base64_and_url_passwords_are_masked() {
        let secrets =
            Secrets::new([("DATABASE_URL", "postgres://app:hunter2-hunter2@db/app")]).unwrap();
        assert_eq!(
            secrets.mask(b"bad password hunter2-hunter2").unwrap(),
            b"bad password [masked]"
        );
        for prefix in ["", "u", "u:"] {
            let encoded = BASE64_STANDARD_NO_PAD.encode(format!("{prefix}hunter2-hunter2\n"));
            assert!(secrets.mask(encoded.as_bytes()).is_some(), "{prefix}");
        }
    }
}
