//! Text with its escapes undone, which remembers where each byte came from.

use std::ops::Range;

/// JSON inside JSON doubles its backslashes.
const MOST_BACKSLASHES: usize = 4;

pub struct Decoded {
    pub text: Vec<u8>,
    sources: Vec<Range<usize>>,
}

impl Decoded {
    /// Undoes the escapes of URLs and of JSON.
    pub fn unescaped(raw: &[u8]) -> Self {
        let mut text = Vec::with_capacity(raw.len());
        let mut sources = Vec::with_capacity(raw.len());
        let mut at = 0;
        while let Some(&byte) = raw.get(at) {
            let start = at;
            if byte == b'\\'
                && let Some((character, length)) = json_escape(&raw[at..])
            {
                text.extend(character.encode_utf8(&mut [0; 4]).bytes());
                at += length;
            } else if byte == b'%'
                && let Some(value) = raw.get(at + 1..at + 3).and_then(hexadecimal)
            {
                text.push(value as u8);
                at += 3;
            } else {
                text.push(byte);
                at += 1;
            }
            sources.resize(text.len(), start..at);
        }
        Self { text, sources }
    }

    /// Joins wrapped lines, and turns the base64 alphabet of URLs into the standard one.
    pub fn unwrapped(mut self) -> Self {
        let mut kept = 0;
        for at in 0..self.text.len() {
            self.text[kept] = match self.text[at] {
                b'-' => b'+',
                b'_' => b'/',
                byte if byte.is_ascii_whitespace() => continue,
                byte => byte,
            };
            self.sources.swap(kept, at);
            kept += 1;
        }
        self.text.truncate(kept);
        self.sources.truncate(kept);
        self
    }

    /// The raw bytes behind a part of `text`, which must not be empty.
    pub fn source_of(&self, part: Range<usize>) -> Range<usize> {
        self.sources[part.start].start..self.sources[part.end - 1].end
    }
}

fn hexadecimal(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, &digit| Some(value * 16 + char::from(digit).to_digit(16)?))
}

/// The character that `raw` starts with, and the length of its escape.
fn json_escape(raw: &[u8]) -> Option<(char, usize)> {
    let letter = raw.iter().take(MOST_BACKSLASHES + 1).position(|&byte| byte != b'\\')?;
    let character = match raw[letter] {
        byte @ (b'/' | b'"') => byte.into(),
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let code = hexadecimal(raw.get(letter + 1..letter + 5)?)?;
            return Some((char::from_u32(code)?, letter + 5));
        }
        _ => return None,
    };
    Some((character, letter + 1))
}
