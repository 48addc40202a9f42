//! A frozen arm: its prompt, and what stands in the agent's place.

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use super::{Asset, GivenPatch, Variables};
use crate::{
    ids::{BlobId, CommitId, HarnessId, ModelId, PresetName, PromptId, VariableName},
    network::Network,
    paths::PathGlob,
    prices::Prices,
};

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Arm {
    pub model: ModelId,
    pub harness: HarnessId,
    pub prompt: PromptId,
    /// Set where the commit is one of the things that vary.
    pub commit: Option<CommitId>,
    pub install: Install,
    pub agent: AgentStep,
}

/// How a prompt gets into the worktree: `remove`, then `files`, then `apply`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Install {
    /// The repository's own instruction files.
    pub remove: Vec<PathGlob>,
    pub files: Vec<Asset>,
    pub apply: Option<String>,
    /// Laid over the worktree while `apply` runs.
    pub assets: Vec<Asset>,
    /// Like `files`, but each only where the base lacks it: a script that a hook names may be a part of the project.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_files: Vec<Asset>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::large_enum_variant, reason = "a plan has few, and most are harnesses")]
pub enum AgentStep {
    Harness(Harness),
    /// Grades the untouched baseline.
    Nothing,
    /// Grades the baseline with this patch applied.
    Patch(GivenPatch),
}

impl AgentStep {
    pub fn harness(&self) -> Option<&Harness> {
        match self {
            Self::Harness(harness) => Some(harness),
            _ => None,
        }
    }
}

/// A harness as one arm calls it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Harness {
    pub preset: Option<PresetName>,
    /// For `sh -c`. The model reaches it through `$THUNDERJAR_MODEL`.
    pub command: String,
    /// The arm's model, as this CLI spells it.
    pub model: String,
    /// Whether the task's text is sent on standard input.
    pub text_on_stdin: bool,
    /// What a worker must have on its PATH to be given this arm.
    pub program: Option<String>,
    /// The hashes of the scripts and programs that it starts from outside the repository.
    #[serde(default)]
    pub own_files: Vec<BlobId>,
    pub env: Variables,
    pub pass_env: Vec<VariableName>,
    pub max_concurrent: Option<u32>,
    /// Whether its runs can be expected to have a cost, exact or estimated.
    pub reports_cost: bool,
    /// What a run is taken to cost when the harness does not say.
    pub assumed_cost_usd: Option<f64>,
    /// The config's prices, which outrank the built-in ones.
    #[serde(default)]
    pub prices: Prices,
    /// What the agent may reach beyond its model and what the environment allows.
    #[serde(default)]
    pub network: Network,
}

impl Arm {
    pub(super) fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let patch = match &self.agent {
            AgentStep::Patch(patch) => Some(&patch.blob),
            _ => None,
        };
        self.install
            .files
            .iter()
            .chain(&self.install.assets)
            .chain(&self.install.missing_files)
            .map(|asset| &asset.blob)
            .chain(patch)
    }
}
