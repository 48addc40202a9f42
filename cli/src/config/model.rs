//! The config's keys. `docs/config.md` explains them.

use std::{num::NonZeroU32, time::Duration};

use indexmap::IndexMap;
use serde::Deserialize;
use thunderjar_common::{
    ids::{ExperimentId, HarnessId, Label, ModelId, ProjectId, PromptId, TaskId, VariableName},
    measurement::Definition,
    paths::{PathGlob, RepoPath},
    plan::{ExtraPaths, History, PresetName, Timeouts, Variables},
    prices::Prices,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub project: Option<ProjectId>,
    pub repo: Option<String>,
    pub assets: Vec<String>,
    pub hide: Vec<RepoPath>,
    pub history: History,
    pub cache: Vec<RepoPath>,
    pub requires: Vec<Label>,
    pub env: Variables,
    pub pass_env: Vec<VariableName>,
    pub setup_pass_env: Vec<VariableName>,
    pub sandbox: ExtraPaths,
    pub timeouts: Timeouts,
    pub prices: Prices,
    pub commands: Commands,
    pub tasks: IndexMap<TaskId, Task>,
    pub prompts: IndexMap<PromptId, Prompt>,
    pub experiments: IndexMap<ExperimentId, Experiment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Commands {
    pub test_runner: Option<String>,
    pub setup: Option<String>,
    pub before_run: Option<String>,
    pub after_run: Option<String>,
    /// A bare string stands for `{ command }`.
    pub harnesses: IndexMap<HarnessId, HarnessConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct HarnessConfig {
    pub preset: Option<PresetName>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: Variables,
    pub pass_env: Vec<VariableName>,
    pub models: IndexMap<ModelId, String>,
    pub max_concurrent: Option<NonZeroU32>,
    pub assumed_cost_usd: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Task {
    pub description: Option<String>,
    pub prompt: Option<String>,
    pub prompt_file: Option<RepoPath>,
    pub commit_hash: Option<String>,
    pub solution: Option<String>,
    pub protect: Vec<PathGlob>,
    pub restore_tests: Option<bool>,
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub measurements: Vec<Definition>,
    /// Set for a task that is a folder.
    #[serde(skip)]
    pub folder: Option<RepoPath>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prompt {
    pub description: Option<String>,
    pub apply: Option<String>,
    pub instructions: Option<RepoPath>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Experiment {
    pub description: Option<String>,
    pub task_id: Option<String>,
    pub task_ids: Option<Vec<String>>,
    pub commit_hash: Option<String>,
    pub variables: Axes,
    pub arms: Option<Vec<ArmConfig>>,
    pub trials: Option<NonZeroU32>,
    pub budget_usd: Option<f64>,
    pub short_circuit: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Axes {
    pub models: Option<Vec<ModelId>>,
    pub harnesses: Option<Vec<HarnessId>>,
    pub prompts: Option<Vec<PromptId>>,
    pub commits: Option<Vec<String>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArmConfig {
    #[serde(default = "ModelId::harness_default")]
    pub model: ModelId,
    pub harness: HarnessId,
    #[serde(default = "PromptId::repository_default")]
    pub prompt: PromptId,
}
