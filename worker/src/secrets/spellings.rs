//! Finds secrets in text, however they are spelled there.

use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use thunderjar_common::secrets::SHORTEST;

use super::decoded::Decoded;

/// This much of a secret's base64 is found by itself, for when other text stands between its lines.
const BASE64_PIECE: usize = 16;
/// How many bytes of escapes, line ends and indentation one character of a secret may take.
const BYTES_PER_CHARACTER: usize = 8;

pub struct Spellings {
    plain: AhoCorasick,
    base64: Vec<Vec<u8>>,
    base64_pieces: AhoCorasick,
    /// The most bytes that one secret is taken to span.
    pub reach: usize,
}

impl Spellings {
    pub fn of(secrets: &[&str]) -> anyhow::Result<Self> {
        let mut plain = Vec::new();
        for secret in secrets {
            // Decoding cannot tell a secret's own backslash from that of an escape.
            let quoted = serde_json::to_string(secret)?;
            let json = &quoted[1..quoted.len() - 1];
            let (with_slashes, in_query) = (json.replace('/', "\\/"), secret.replace(' ', "+"));
            plain.extend([(*secret).to_owned(), json.to_owned(), with_slashes, in_query]);
        }
        plain.dedup();
        let base64: Vec<_> = secrets.iter().flat_map(|secret| base64_forms(secret)).collect();
        let pieces = base64.iter().flat_map(|form| form.windows(BASE64_PIECE.min(form.len())));
        let longest = plain.iter().map(String::len).chain(base64.iter().map(Vec::len)).max();
        Ok(Self {
            plain: AhoCorasick::new(plain)?,
            base64_pieces: AhoCorasick::new(pieces)?,
            base64,
            reach: BYTES_PER_CHARACTER * longest.unwrap_or(0),
        })
    }

    /// In order, with those that overlap joined.
    pub fn find(&self, raw: &[u8]) -> Vec<Range<usize>> {
        let search = |patterns: &AhoCorasick, decoded: &Decoded| -> Vec<_> {
            let found = patterns.find_overlapping_iter(&decoded.text);
            found.map(|secret| decoded.source_of(secret.range())).collect()
        };
        let mut found: Vec<_> =
            self.plain.find_overlapping_iter(raw).map(|it| it.range()).collect();
        let unescaped = Decoded::unescaped(raw);
        if unescaped.text.len() < raw.len() {
            found.extend(search(&self.plain, &unescaped));
        }
        found.extend(search(&self.base64_pieces, &unescaped.unwrapped()));
        found.sort_by_key(|secret| secret.start);
        found.dedup_by(|next, earlier| {
            let overlaps = next.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(next.end);
            }
            overlaps
        });
        found
    }

    /// Where `lines` end in what may be the start of a wrapped secret, if they do.
    pub fn unfinished_in(&self, lines: &[u8]) -> Option<usize> {
        let joined = Decoded::unescaped(lines).unwrapped();
        let length = joined.text.len();
        let start_of = |form: &Vec<u8>| {
            let earliest = length.saturating_sub(form.len() - 1);
            (earliest..length).find(|&at| form.starts_with(&joined.text[at..]))
        };
        let start = self.base64.iter().filter_map(start_of).min()?;
        Some(joined.source_of(start..length).start)
    }
}

/// Inside longer text, a value has one of three base64 spellings, by where it starts. Each has
/// only the characters that the text around it does not change.
fn base64_forms(secret: &str) -> impl Iterator<Item = Vec<u8>> {
    let form = move |before: usize| {
        let encoded = BASE64_STANDARD_NO_PAD.encode(" ".repeat(before) + secret);
        encoded.as_bytes()[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6].to_vec()
    };
    (0..3).map(form).filter(|form| form.len() >= SHORTEST)
}
