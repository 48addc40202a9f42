//! What tokens cost, for harnesses that do not say.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

/// In dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Price {
    /// For input that is not cached.
    pub input: f64,
    /// For output, reasoning included.
    pub output: f64,
    /// For input that is read from the cache. Default: `input`.
    pub cache_read: Option<f64>,
    /// For input that is written to the cache. Default: `input`.
    pub cache_write: Option<f64>,
}

/// By model name.
pub type Prices = BTreeMap<String, Price>;
