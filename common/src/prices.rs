//! What tokens cost, for harnesses that do not say.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// In dollars for a million tokens. A cache price that is not given is the input price.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

/// By model name.
pub type Prices = BTreeMap<String, Price>;
