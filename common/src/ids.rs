//! Names and ids. Each is checked when it is made, so holders can trust it in keys and paths.

use std::{fmt, str::FromStr};

use compact_str::CompactString;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};
use thunderjar_proto::{wire, wire::Text};

use crate::{limits::NAME_BYTES, words::clip};

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a valid {kind}: use {rule}")]
pub struct InvalidText {
    kind: &'static str,
    text: String,
    rule: &'static str,
}

impl InvalidText {
    pub(crate) fn new(kind: &'static str, text: &str, rule: &'static str) -> Self {
        Self { kind, text: clip(text, 60), rule }
    }
}

struct Rule {
    accepts: fn(&str) -> bool,
    wording: &'static str,
}

const NAME: Rule = Rule {
    accepts: |text| (1..=NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control),
    wording: "1 to 200 bytes with no control characters",
};

const TOKEN: Rule = Rule {
    accepts: |text| {
        (1..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric())
    },
    wording: "1 to 64 letters and digits",
};

const HASH: Rule = Rule {
    accepts: |text| text.len() == 64 && text.bytes().all(|b| b.is_ascii_hexdigit()),
    wording: "64 hex digits",
};

/// Most ids fit inline, which spares a query over many results most of its allocations.
macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $kind:literal, $rule:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "CompactString")]
        #[schemars(inline, with = "String")]
        pub struct $name(CompactString);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<CompactString> for $name {
            type Error = InvalidText;

            fn try_from(text: CompactString) -> Result<Self, Self::Error> {
                match ($rule.accepts)(&text) {
                    true => Ok(Self(text)),
                    false => Err(InvalidText::new($kind, &text, $rule.wording)),
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = InvalidText;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                CompactString::from(text).try_into()
            }
        }

        impl Text for $name {
            fn write_text(&self, out: &mut Vec<u8>) {
                out.extend(self.0.as_bytes());
            }

            fn from_text(text: &str) -> Result<Self, impl fmt::Display> {
                text.parse()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_text!(ProjectId, "project name", NAME);
checked_text!(ExperimentId, "experiment id", NAME);
checked_text!(TaskId, "task id", NAME);
checked_text!(PromptId, "prompt name", NAME);
checked_text!(HarnessId, "harness name", NAME);
checked_text!(PresetName, "preset", NAME);
checked_text!(ModelId, "model name", NAME);
checked_text!(Label, "label", NAME);
checked_text!(UserName, "user name", NAME);
checked_text!(WorkerName, "worker name", NAME);
checked_text!(
    /// A full id in plans. Imported results may hold a short one.
    CommitId,
    "commit id",
    TOKEN
);
checked_text!(BatchId, "batch id", TOKEN);
checked_text!(
    /// Belongs to a run, so a retry or a resume replaces the run's result and adds none.
    ResultId,
    "result id",
    TOKEN
);
checked_text!(WorkerId, "worker id", TOKEN);
checked_text!(Digest, "digest", TOKEN);
checked_text!(BlobId, "blob id", HASH);
checked_text!(
    VariableName,
    "variable name",
    Rule {
        accepts: |text| {
            text.starts_with(|c: char| !c.is_ascii_digit())
                && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        },
        wording: "letters, digits and underscores",
    }
);

/// Random text without look-alike characters, 5 bits each.
pub fn random_text(length: usize) -> String {
    const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
    ALPHABET
        .choose_iter(&mut rand::rng())
        .into_iter()
        .flatten()
        .take(length)
        .map(|&b| char::from(b))
        .collect()
}

impl BatchId {
    pub fn random() -> Self {
        Self(random_text(10).into())
    }
}

impl WorkerName {
    pub fn of_this_host() -> Result<Self, InvalidText> {
        rustix::system::uname().nodename().to_string_lossy().parse()
    }
}

impl WorkerId {
    pub fn random() -> Self {
        Self(random_text(10).into())
    }
}

impl ExperimentId {
    /// Where runs that name no experiment are stored.
    pub fn adhoc() -> Self {
        Self("adhoc".into())
    }

    /// Where the runs of `validate`, `mine` and base checks are stored.
    pub fn validation() -> Self {
        Self("validation".into())
    }

    /// Where the runs that grade stored patches again are stored.
    pub fn regrade() -> Self {
        Self("regrade".into())
    }

    /// No agent takes part in its runs, so they are listed only when asked for by name.
    pub fn is_reserved(&self) -> bool {
        matches!(self.as_str(), "validation" | "regrade")
    }
}

impl ModelId {
    /// Leaves the choice of model to the harness.
    pub fn harness_default() -> Self {
        Self("default".into())
    }
}

impl PromptId {
    /// Leaves the repository's own instruction files as they are.
    pub fn repository_default() -> Self {
        Self("default".into())
    }

    /// Removes the repository's own instruction files.
    pub fn none() -> Self {
        Self("none".into())
    }

    /// The whole set-up that the checkout has now.
    pub fn current() -> Self {
        Self("current".into())
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        &self.0[..self.0.len().min(7)]
    }
}

impl Digest {
    /// The same in fewer bytes.
    pub fn as_number(&self) -> u64 {
        u64::from_str_radix(&self.0, 16).unwrap_or_default()
    }

    /// Hashes a value's JSON form, so the order of its fields is part of the stored format.
    pub fn of(value: &impl Serialize) -> Self {
        let mut hasher = blake3::Hasher::new();
        serde_json::to_writer(&mut hasher, value).expect("plain data serializes");
        Self(hasher.finalize().to_hex()[..16].into())
    }
}

impl ResultId {
    pub fn derived_from(value: &impl Serialize) -> Self {
        Self(Digest::of(value).0)
    }

    pub fn of_run(batch: &BatchId, run: RunIndex) -> Self {
        Self::derived_from(&(batch, run))
    }
}

impl From<blake3::Hash> for BlobId {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.to_hex().as_str().into())
    }
}

impl BlobId {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    pub fn of_reader(reader: impl std::io::Read) -> std::io::Result<Self> {
        Ok(blake3::Hasher::new().update_reader(reader)?.finalize().into())
    }
}

/// A run's place in its plan's expansion; see [`crate::plan::Plan::run_index`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunIndex(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    pub batch: BatchId,
    pub run: RunIndex,
    /// Counts from 1 within the run.
    pub number: u32,
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.batch, self.run.0, self.number)
    }
}

impl FromStr for AttemptId {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let parse = || {
            let (batch, rest) = text.split_once('-')?;
            let (run, number) = rest.split_once('-')?;
            let run = RunIndex(run.parse().ok()?);
            Some(Self { batch: batch.parse().ok()?, run, number: number.parse().ok()? })
        };
        parse().ok_or_else(|| InvalidText::new("attempt id", text, "<batch>-<run>-<number>"))
    }
}

impl Text for AttemptId {
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend(self.to_string().bytes());
    }

    fn from_text(text: &str) -> Result<Self, impl fmt::Display> {
        text.parse()
    }
}

impl wire::Value for RunIndex {
    const KIND: wire::WireType = wire::WireType::Varint;

    fn describe(schema: &mut wire::Schema) -> &'static str {
        u32::describe(schema)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }

    fn read(input: &mut &[u8]) -> wire::Read<Self> {
        u32::read(input).map(Self)
    }

    fn absent() -> wire::Read<Self> {
        Ok(Self(0))
    }
}
