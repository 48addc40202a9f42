//! The frozen description of a batch. Nothing in it needs the user's checkout or config.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{
        BatchId, BlobId, CommitId, ExperimentId, HarnessId, Label, ModelId, ProjectId, PromptId,
        ResultId, RunIndex, TaskId, UserName, VariableName,
    },
    limits::{MEASUREMENTS_PER_TASK, RUNS_PER_BATCH},
    measurement::Measurement,
    paths::{PathGlob, RepoPath},
    prices::Prices,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub project: ProjectId,
    pub experiment: ExperimentId,
    pub submitted_by: UserName,
    pub source: Source,
    pub workspace: Workspace,
    pub tasks: Vec<Task>,
    pub arms: Vec<Arm>,
    pub trials: u32,
    /// Fixes the order of the tasks in each round.
    pub seed: u64,
    pub short_circuit: bool,
    pub requires: Vec<Label>,
    /// How many leading trials to leave out, by task and then arm. Empty without `--missing`.
    pub stored_trials: Vec<Vec<u32>>,
    pub budget_usd: Option<f64>,
    /// The margin of equivalence, if dealing stops once every verdict is in.
    pub settle_within: Option<f64>,
    /// For a batch without agents: its only runs, and what each of them grades.
    pub given: Option<BTreeMap<RunIndex, Given>>,
    /// A base check. No run is dealt unless every run of that batch ends in `FAIL`.
    pub awaits: Option<BatchId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Given {
    /// Without one, the baseline is graded untouched.
    pub patch: Option<GivenPatch>,
    /// The stored result that takes this run's grade.
    pub regrades: Option<ResultId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GivenPatch {
    pub blob: BlobId,
    /// Whether `setup` runs again before grading, for a dependency that the patch adds.
    pub needs_setup: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub origin: Origin,
    /// A git bundle of the commits that the origin lacks.
    pub bundle: Option<BlobId>,
    /// For each base with submodules or LFS files, a child of it that holds them as ordinary files.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub filled: BTreeMap<CommitId, CommitId>,
}

/// Where in a local origin the filled commits are: a bare repository.
pub const FILLED_REPOSITORY: &str = "thunderjar/filled";

impl Source {
    /// The commit that has all the files of `base`.
    pub fn files_of<'a>(&'a self, base: &'a CommitId) -> &'a CommitId {
        self.filled.get(base).unwrap_or(base)
    }

    fn for_base(&self, base: &CommitId) -> Self {
        let filled = self.filled.get(base).map(|filled| (base.clone(), filled.clone()));
        Self {
            origin: self.origin.clone(),
            bundle: self.bundle.clone(),
            filled: filled.into_iter().collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    /// A git directory on the worker's own machine, whose objects it reads in place.
    Local(PathBuf),
    /// Anything that `git fetch` accepts.
    Remote(String),
    /// The bundle holds everything.
    Bundle,
}

impl Origin {
    /// Where it is on the worker's own machine, if it is there.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(path),
            Self::Remote(url) => {
                Some(Path::new(url.trim_start_matches("file://"))).filter(|path| path.is_absolute())
            }
            Self::Bundle => None,
        }
    }
}

/// A file from the user's checkout, and where it goes in a worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asset {
    pub path: RepoPath,
    pub blob: BlobId,
    pub executable: bool,
}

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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub text: String,
    pub commit: CommitId,
    pub timeout: Duration,
    pub measurements: Vec<Measurement>,
    pub protect: Vec<PathGlob>,
    /// Whether hidden checks get the base's tests and runner settings.
    pub restore_tests: bool,
    /// The tests and runner settings that the solution changes, in its version.
    pub solution_tests: Vec<Asset>,
    /// Those that it deletes.
    pub solution_deletes: Vec<RepoPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Install {
    /// The repository's own instruction files.
    pub remove: Vec<PathGlob>,
    pub files: Vec<Asset>,
    pub apply: Option<String>,
    /// Laid over the worktree while `apply` runs.
    pub assets: Vec<Asset>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum PresetName {
    ClaudeCode,
    Opencode,
    Aider,
    Cursor,
    Codex,
    Gemini,
}

/// A run's coordinates. `task` and `arm` index the plan's lists; `round` counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub round: u32,
    pub task: usize,
    pub arm: usize,
}

/// Everything that a worker needs for one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSpec {
    pub project: ProjectId,
    pub source: Source,
    pub workspace: Workspace,
    /// With the arm's commit in it, where the arm has one.
    pub task: Task,
    pub arm: Arm,
    pub trial: u32,
    pub short_circuit: bool,
}

impl Plan {
    /// Checks what the rest of the code relies on, since a plan can come from any client.
    pub fn check(&self) -> Result<()> {
        let runs =
            (self.tasks.len() as u64 * self.arms.len() as u64).saturating_mul(self.trials.into());
        ensure!(runs > 0, "the plan has no runs: it needs a task, an arm and a trial");
        ensure!(
            runs <= RUNS_PER_BATCH,
            "the batch has {runs} runs and the limit is {RUNS_PER_BATCH}: use fewer trials, tasks or arms"
        );
        let last_given = self.given.as_ref().and_then(|given| given.keys().next_back());
        ensure!(
            last_given.is_none_or(|last| u64::from(last.0) < runs),
            "a given run lies outside the plan"
        );
        for task in &self.tasks {
            ensure!(
                task.measurements.len() <= MEASUREMENTS_PER_TASK,
                "task {} has more than {MEASUREMENTS_PER_TASK} measurements: join some into one command",
                task.id
            );
        }
        Ok(())
    }

    /// How many runs the plan expands to.
    pub fn size(&self) -> u32 {
        if let Some(given) = &self.given {
            return given.len() as u32;
        }

        let stored: u32 = self.stored_trials.iter().flatten().map(|&n| n.min(self.trials)).sum();
        ((self.tasks.len() * self.arms.len()) as u32 * self.trials).saturating_sub(stored)
    }

    pub fn run_index(&self, run: Run) -> RunIndex {
        RunIndex(
            ((run.round as usize * self.tasks.len() + run.task) * self.arms.len() + run.arm) as u32,
        )
    }

    pub fn run_at(&self, RunIndex(index): RunIndex) -> Run {
        let (pair, arm) = (index as usize / self.arms.len(), index as usize % self.arms.len());
        Run { round: (pair / self.tasks.len()) as u32, task: pair % self.tasks.len(), arm }
    }

    /// How many leading trials of this task and arm are left out.
    pub fn stored(&self, task: usize, arm: usize) -> u32 {
        self.stored_trials.get(task).and_then(|arms| arms.get(arm)).copied().unwrap_or(0)
    }

    pub fn includes(&self, run: Run) -> bool {
        (self.stored(run.task, run.arm)..self.trials).contains(&run.round)
            && (self.given.is_none() || self.given_for(run).is_some())
    }

    pub fn given_for(&self, run: Run) -> Option<&Given> {
        self.given.as_ref()?.get(&self.run_index(run))
    }

    pub fn commit_of(&self, task: usize, arm: usize) -> &CommitId {
        self.arms[arm].commit.as_ref().unwrap_or(&self.tasks[task].commit)
    }

    /// Every base commit that a run starts from.
    pub fn commits(&self) -> BTreeSet<&CommitId> {
        let of_arms = self.arms.iter().filter_map(|arm| arm.commit.as_ref());
        self.tasks.iter().map(|task| &task.commit).chain(of_arms).collect()
    }

    pub fn spec(&self, run: Run) -> RunSpec {
        let commit = self.commit_of(run.task, run.arm).clone();
        let mut arm = self.arms[run.arm].clone();
        if let Some(patch) = self.given_for(run).and_then(|given| given.patch.clone()) {
            arm.agent = AgentStep::Patch(patch);
        }
        RunSpec {
            project: self.project.clone(),
            source: self.source.for_base(&commit),
            workspace: self.workspace.clone(),
            task: Task { commit, ..self.tasks[run.task].clone() },
            arm,
            trial: run.round + 1,
            short_circuit: self.short_circuit,
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let tasks = self.tasks.iter().flat_map(Task::blobs);
        let patches =
            self.given.iter().flatten().filter_map(|(_, given)| Some(&given.patch.as_ref()?.blob));
        tasks.chain(self.arms.iter().flat_map(Arm::blobs)).chain(patches).chain(&self.source.bundle)
    }
}

impl RunSpec {
    pub fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        self.task.blobs().chain(self.arm.blobs()).chain(&self.source.bundle)
    }
}

impl Task {
    fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let hidden = self.measurements.iter().flat_map(|m| m.check.hidden_files());
        hidden.chain(&self.solution_tests).map(|asset| &asset.blob)
    }
}

impl Arm {
    fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        let patch = match &self.agent {
            AgentStep::Patch(patch) => Some(&patch.blob),
            _ => None,
        };
        self.install.files.iter().chain(&self.install.assets).map(|asset| &asset.blob).chain(patch)
    }
}
