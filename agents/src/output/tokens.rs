//! Adds up tokens.

use std::{collections::VecDeque, iter::Sum, ops::Add};

use serde_json::Value;
use thunderjar_common::{result::Usage, words::clip};

/// The contract's four buckets.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
    pub(crate) const ANTHROPIC: [&str; 4] = [
        "/input_tokens",
        "/cache_read_input_tokens",
        "/cache_creation_input_tokens",
        "/output_tokens",
    ];

    pub(crate) fn total(self) -> u64 {
        [self.cache_read, self.cache_write, self.output]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    /// Takes JSON pointers in the order of the fields. `None` unless the input is there.
    pub fn at(usage: &Value, pointers: [&str; 4]) -> Option<Self> {
        let [input, cache_read, cache_write, output] =
            pointers.map(|pointer| usage.pointer(pointer).and_then(Value::as_u64));
        Some(Self {
            input: input?,
            cache_read: cache_read.unwrap_or(0),
            cache_write: cache_write.unwrap_or(0),
            output: output.unwrap_or(0),
        })
    }

    /// For a CLI whose input includes the cached tokens.
    pub fn less_cached(self) -> Self {
        let input = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Self { input, ..self }
    }

    /// For a CLI whose output leaves reasoning out.
    pub fn with_reasoning(self, reasoning: &Value) -> Self {
        self + Self { output: reasoning.as_u64().unwrap_or(0), ..Self::default() }
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self {
            input_tokens: Some(tokens.input),
            cache_read_tokens: Some(tokens.cache_read),
            cache_write_tokens: Some(tokens.cache_write),
            output_tokens: Some(tokens.output),
            ..Self::default()
        }
    }
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.input_tokens.unwrap_or(0),
            cache_read: usage.cache_read_tokens.unwrap_or(0),
            cache_write: usage.cache_write_tokens.unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
        }
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            output: self.output.saturating_add(other.output),
        }
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// Counts each of a model's answers once, however often the CLI repeats it.
#[derive(Default)]
pub struct TokenSum {
    settled: Tokens,
    recent: VecDeque<(String, Tokens)>,
    pub answers: u64,
}

impl TokenSum {
    const REMEMBERED: usize = 64;

    /// The latest figures for an answer count.
    pub fn note(&mut self, id: &str, tokens: Tokens) {
        let id = clip(id, 200);
        if let Some(known) = self.recent.iter_mut().rfind(|(known, _)| *known == id) {
            known.1 = tokens;
            return;
        }
        self.answers += 1;
        self.recent.push_back((id, tokens));
        if self.recent.len() > Self::REMEMBERED
            && let Some((_, oldest)) = self.recent.pop_front()
        {
            self.settled = self.settled + oldest;
        }
    }

    pub fn total(&self) -> Option<Tokens> {
        let recent = self.recent.iter().map(|&(_, tokens)| tokens);
        (self.answers > 0).then(|| self.settled + recent.sum())
    }
}
