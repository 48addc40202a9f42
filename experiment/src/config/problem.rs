//! Says where in a config something is wrong, and what was probably meant.

use std::fmt::Display;

use anyhow::anyhow;
use serde::de::DeserializeOwned;
use serde_json::Value;
use thunderjar_common::words::some_of;

/// A place in a config file, such as `thunderjar.toml: tasks.fix.measurements[2]`.
#[derive(Clone)]
pub struct KeyPath {
    file: String,
    keys: String,
}

impl KeyPath {
    pub fn root(file: impl Display) -> Self {
        Self { file: file.to_string(), keys: String::new() }
    }

    /// For what is given as options, whose names the user has just typed.
    pub fn command_line() -> Self {
        Self::root("")
    }

    pub fn key(&self, key: impl Display) -> Self {
        let key = key.to_string();
        let dot = if self.keys.is_empty() || key.starts_with('[') { "" } else { "." };
        Self { file: self.file.clone(), keys: format!("{}{dot}{key}", self.keys) }
    }

    pub fn index(&self, index: usize) -> Self {
        Self { file: self.file.clone(), keys: format!("{}[{index}]", self.keys) }
    }

    pub fn error(&self, message: impl Display) -> anyhow::Error {
        if self.file.is_empty() {
            return anyhow!("{message:#}");
        }
        let colon = if self.keys.is_empty() { "" } else { ": " };
        anyhow!("{}: {}{colon}{message:#}", self.file, self.keys)
    }

    /// Reads `value`, which stands at this place, as a `T`.
    pub fn parse<T: DeserializeOwned>(&self, value: Value) -> anyhow::Result<T> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let at =
                if error.path().iter().len() == 0 { self.clone() } else { self.key(error.path()) };
            at.error(reword(&error.into_inner().to_string()))
        })
    }
}

/// serde writes "unknown field `a`, expected one of `b`, `c`".
fn reword(message: &str) -> String {
    for (start, what) in [("unknown field ", "key"), ("unknown variant ", "value")] {
        if let Some(rest) = message.strip_prefix(start) {
            let mut quoted = rest.split('`').skip(1).step_by(2);
            let given = quoted.next().unwrap_or_default();
            return format!("unknown {what} {given:?}; {}", suggestion(given, quoted));
        }
    }
    let plain = [
        ("missing field", "missing key"),
        ("a sequence", "a list"),
        ("type: sequence", "type: list"),
        ("type: map", "type: object"),
        ("a nonzero u32", "a whole number from 1"),
        ("u8", "a whole number from 0 to 255"),
        ("f64", "a number"),
        ("a duration", "a duration such as \"30m\""),
    ];
    let message = plain
        .iter()
        .fold(message.to_owned(), |message, (jargon, words)| message.replace(jargon, words));
    message
        .split_once("expected struct ")
        .map_or(message.clone(), |(start, _)| format!("{start}expected an object"))
}

/// "did you mean …?" if something is close to `given`, or else what there is to choose from.
pub fn suggestion<T: Display>(given: &str, choices: impl IntoIterator<Item = T>) -> String {
    let choices: Vec<_> = choices.into_iter().map(|choice| choice.to_string()).collect();
    let likeness =
        |choice: &String| strsim::jaro_winkler(&given.to_lowercase(), &choice.to_lowercase());
    match choices
        .iter()
        .filter(|choice| likeness(choice) > 0.8)
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    {
        Some(closest) => format!("did you mean {closest:?}?"),
        None if choices.is_empty() => "none is defined yet, so add it".to_owned(),
        None => format!("use one of: {}", some_of(&choices, 20)),
    }
}
