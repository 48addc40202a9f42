//! Where a task is worked on: its source, its setup, and what its runs are given.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::{ids::VariableName, network::Network, paths::RepoPath, plan::Source};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum History {
    #[default]
    None,
    Full,
}

pub type Variables = BTreeMap<VariableName, String>;

/// Each task has one, and tasks may share it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub source: Source,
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
    /// The config's `hide`, which is also in `hidden`. The rest of that follows from other settings.
    #[serde(default)]
    pub hide: Vec<RepoPath>,
    /// For every phase after `setup`. A plan of format 1 does not have it, and ran with it open.
    #[serde(default = "Network::open")]
    pub network: Network,
}

impl Environment {
    /// With no commands, and the usual deadlines.
    pub fn of(source: Source) -> Self {
        Self {
            source,
            setup: None,
            before_run: None,
            after_run: None,
            history: History::default(),
            hidden: Vec::new(),
            hide: Vec::new(),
            cache: Vec::new(),
            env: Variables::new(),
            pass_env: Vec::new(),
            setup_pass_env: Vec::new(),
            sandbox: ExtraPaths::default(),
            timeouts: Timeouts::default(),
            network: Network::default(),
        }
    }
}

/// Paths on the worker that runs may use. Each is absolute or starts with `~/`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Sandbox")]
pub struct ExtraPaths {
    /// Files and folders that runs may read.
    pub read: Vec<PathBuf>,
    /// Those that they may also write. What one run leaves there, the next one sees.
    pub write: Vec<PathBuf>,
}

/// Deadlines, each like `90s` or `30m`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Wire)]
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

impl Timeouts {
    /// Each with its key in the config.
    pub fn by_phase(self) -> [(&'static str, Duration); 4] {
        let Self { setup, hook, agent, measurement } = self;
        [("setup", setup), ("hook", hook), ("agent", agent), ("measurement", measurement)]
    }
}

impl Default for Timeouts {
    fn default() -> Self {
        let minutes = Duration::from_mins;
        Self { setup: minutes(30), hook: minutes(5), agent: minutes(30), measurement: minutes(10) }
    }
}
