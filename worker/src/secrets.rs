//! Masks the credentials that a run was given, in everything that leaves the slot.

use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use thunderjar_common::secrets::{SHORTEST, SHORTEST_IF_NAMED_SECRET, password_in_url};

const MASK: &[u8] = b"[masked]";

#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<AhoCorasick>>);

impl Secrets {
    /// Takes each credential with the name that it goes by.
    pub fn new<'a>(
        credentials: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> anyhow::Result<Self> {
        let mut patterns = Vec::new();
        for (name, value) in credentials {
            let named_secret = ["KEY", "TOKEN", "SECRET", "PASS"]
                .iter()
                .any(|word| name.to_uppercase().contains(word));
            let shortest = if named_secret { SHORTEST_IF_NAMED_SECRET } else { SHORTEST };
            // Line by line, so that masking a key of many lines moves no line number.
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= shortest);
            for secret in lines.chain(password_in_url(value)) {
                patterns.push(secret.to_owned());
                patterns.push(
                    serde_json::to_string(secret)?[1..]
                        .strip_suffix('"')
                        .unwrap_or(secret)
                        .to_owned(),
                );
                patterns.extend(base64_forms(secret.as_bytes()));
            }
        }
        if patterns.is_empty() {
            return Ok(Self(None));
        }
        Ok(Self(Some(Arc::new(
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns)?,
        ))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// `None` if there is nothing to mask.
    pub fn mask(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        self.0.as_ref().filter(|patterns| patterns.is_match(bytes))?;
        let mut stream = self.stream();
        Some([stream.push(bytes), stream.finish()].concat())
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

/// Inside longer text, a value has one of three base64 spellings, by where it starts.
fn base64_forms(secret: &[u8]) -> impl Iterator<Item = String> {
    let form = |skip: usize| {
        BASE64_STANDARD_NO_PAD.encode(&secret[skip..skip + (secret.len() - skip) / 3 * 3])
    };
    (0..3).map(form).filter(|form| form.len() >= SHORTEST)
}

/// Masks output that arrives in pieces, even where a secret spans two of them.
pub struct MaskedStream {
    secrets: Secrets,
    held_back: Vec<u8>,
}

impl MaskedStream {
    /// Returns what is safe to pass on so far.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held_back.extend(bytes);
        let longest = self.secrets.0.as_ref().map_or(0, |patterns| patterns.max_pattern_len());
        let doubtful = self.held_back.len().saturating_sub(longest);
        // No pattern holds a line end, so whole lines never wait.
        let line_end = self.held_back[doubtful..].iter().rposition(|&byte| byte == b'\n');
        self.release(doubtful + line_end.map_or(0, |at| at + 1))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held_back.len())
    }

    /// Releases at least `length` bytes, and the rest of any secret that starts in them.
    fn release(&mut self, length: usize) -> Vec<u8> {
        let (mut masked, mut done) = (Vec::with_capacity(length), 0);
        let found = self.secrets.0.iter().flat_map(|patterns| patterns.find_iter(&self.held_back));
        for secret in found.take_while(|secret| secret.start() < length) {
            masked.extend(&self.held_back[done..secret.start()]);
            masked.extend(MASK);
            done = secret.end();
        }
        masked.extend(&self.held_back[done..length.max(done)]);
        self.held_back.drain(..length.max(done));
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
