//! The settings that every run of a plan shares.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ids::VariableName, paths::RepoPath};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum History {
    #[default]
    None,
    Full,
}

pub type Variables = BTreeMap<VariableName, String>;

/// What every run of a plan shares.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workspace {
    pub setup: Option<String>,
    pub before_run: Option<String>,
    pub after_run: Option<String>,
    pub history: History,
    /// Files and folders that are left out of the worktree and its git objects.
    pub hidden: Vec<RepoPath>,
    /// Build output that may seed the setup of a descendant commit.
    pub cache: Vec<RepoPath>,
    pub env: Variables,
    pub pass_env: Vec<VariableName>,
    pub setup_pass_env: Vec<VariableName>,
    pub sandbox: ExtraPaths,
    pub timeouts: Timeouts,
}

/// Paths on the worker that runs may use. Each is absolute or starts with `~/`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Sandbox")]
pub struct ExtraPaths {
    /// Files and folders that runs may read.
    pub read: Vec<PathBuf>,
    /// Those that they may also write. What one run leaves there, the next one sees.
    pub write: Vec<PathBuf>,
}

/// Deadlines, each like `90s` or `30m`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// For `setup`. Default: 30m.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub setup: Duration,
    /// For each of `apply`, `beforeRun` and `afterRun`. Default: 5m.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub hook: Duration,
    /// For the harness. Default: 30m.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub agent: Duration,
    /// For each measurement. Default: 10m.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub measurement: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let minutes = Duration::from_mins;
        Self { setup: minutes(30), hook: minutes(5), agent: minutes(30), measurement: minutes(10) }
    }
}
