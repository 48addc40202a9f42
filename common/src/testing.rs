//! What the tests of several crates share.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
/// The seeds of a property test. `THUNDERJAR_SEEDS` asks for more than the `usual` number.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("THUNDERJAR_SEEDS");
    0..asked.map_or(usual, |seeds| seeds.parse().expect("THUNDERJAR_SEEDS is a number"))
}

const AWKWARD: [&str; 16] = [
    "\n",
    " ",
    "'",
    "\"",
    "\\",
    "é",
    "😀",
    "{",
    "}",
    "#",
    ";",
    "2>&1",
    "1e999",
    "9.9k sent",
    "{junit}",
    "{m}",
];

/// Random input for a parser, made of the strings in its own source.
pub struct RandomText<'a> {
    pub rng: StdRng,
    words: Vec<&'a str>,
}

impl<'a> RandomText<'a> {
    pub fn each(code: &'a str, mut check: impl FnMut(&mut Self)) {
        let literals = code
            .split('"')
            .filter(|text| (1..40).contains(&text.len()) && !text.contains(['\n', '[', ']']));
        let words = literals.map(|text| text.trim_start_matches('/')).collect();
        let mut source = Self { rng: StdRng::seed_from_u64(0), words };
        seeds(40).for_each(|_| check(&mut source));
    }

    fn word(&mut self) -> &'a str {
        let choices = if self.rng.random_bool(0.8) { &self.words[..] } else { &AWKWARD };
        choices.choose(&mut self.rng).unwrap()
    }

    pub fn text(&mut self) -> String {
        (0..self.rng.random_range(1..12))
            .flat_map(|_| [self.word(), if self.rng.random() { " " } else { "" }])
            .collect()
    }

    pub fn object(&mut self, depth: u32) -> Value {
        let mut object: Value =
            (0..60 >> (2 * depth)).map(|_| (self.word(), self.value(depth + 1))).collect();
        object["type"] = self.word().into();
        object
    }

    fn value(&mut self, depth: u32) -> Value {
        match self.rng.random_range(0..if depth < 3 { 6 } else { 4 }) {
            0 => json!([0, u64::MAX, -1, 1e300, true, null, 429])[self.rng.random_range(0..7)]
                .clone(),
            1 => self.text().into(),
            2 | 3 => self.word().into(),
            4 => json!([self.object(depth)]),
            _ => self.object(depth),
        }
    }
}
