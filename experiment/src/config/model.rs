//! The config's keys. The editor's types, the JSON Schema and `docs/config.md` come from here.

use std::{num::NonZeroU32, time::Duration};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use thunderjar_agents::Preset;
use thunderjar_common::{
    ids::{
        ExperimentId, HarnessId, Label, ModelId, PresetName, ProjectId, PromptId, TaskId,
        VariableName,
    },
    measurement::{Definition, ReportKind},
    network::Network,
    paths::{PathGlob, RepoPath},
    plan::{ExtraPaths, History, Limits, Timeouts, Variables},
    prices::Prices,
};

/// The top level of `thunderjar.config.ts` or `thunderjar.toml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The commands that build, test and work on the project.
    pub commands: Commands,
    /// By id. The folders in `bench/tasks/` are tasks too.
    pub tasks: IndexMap<TaskId, TaskConfig>,
    /// By name. Built in: `default` leaves each base's own agent set-up, `none` removes it, and `current`
    /// puts your checkout's in its place.
    pub prompts: IndexMap<PromptId, PromptConfig>,
    /// By id.
    pub experiments: IndexMap<ExperimentId, ExperimentConfig>,
    /// The name that results are stored under. Default: from the remote's URL, else the folder's name.
    pub project: Option<ProjectId>,
    /// Where a fleet's workers fetch the repository. Default: your remote.
    pub repo: Option<String>,
    /// Files, folders or globs in your checkout that a prompt's `apply` needs, beyond those that it
    /// names under `prompts/`.
    pub assets: Vec<String>,
    /// Files and folders to leave out of every worktree, such as design notes or a large submodule.
    pub hide: Vec<RepoPath>,
    /// `full` gives agents the base's real ancestors and tags. Default: `none`, a single commit.
    pub history: History,
    /// Build output, such as `target`, that a commit's setup may take over from an ancestor's.
    pub cache: Vec<RepoPath>,
    /// Globs of ignored files that count as an agent's work, and so are in its patch.
    pub keep: Vec<PathGlob>,
    /// Labels that a fleet's worker must have.
    pub requires: Vec<Label>,
    /// Variables for every phase. A value may name `$PATH`, `$HOME`, `$PWD`, `$TMPDIR` and
    /// `$THUNDERJAR_*`. Values are stored, so keep secrets out.
    pub env: Variables,
    /// The worker's variables that every phase gets. Their values are masked in all that is stored.
    pub pass_env: Vec<VariableName>,
    /// Like `passEnv`, but for `setup` alone.
    pub setup_pass_env: Vec<VariableName>,
    /// What runs may use beyond their worktree and the toolchains.
    pub sandbox: ExtraPaths,
    /// What every phase after `setup` may reach: hosts like `docs.example.com` and `*.example.com`, and
    /// the worker's own ports like `localhost:5432`. Default: nothing, but for an agent its model.
    pub network: Network,
    /// The most memory and processes that a run may have.
    pub limits: Limits,
    /// The deadline of each phase.
    pub timeouts: Timeouts,
    /// By model, for harnesses that report tokens but no cost. These outrank the built-in prices.
    pub prices: Prices,
}

/// Each runs through `sh -c`, in the worktree and in the sandbox.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Commands {
    /// Installs dependencies. It runs once for each slot and commit; later runs get its files back. `$THUNDERJAR_BASE_DATE` is the time of that commit.
    pub setup: Option<String>,
    /// Runs one test file, for `correctness-test`. The file is appended, unless the command has
    /// `{file}`, `{stem}` or `{dir}`. `{junit}` is where an unknown runner should write its report.
    pub test_runner: Option<String>,
    /// Runs all tests. `mine` makes it the check of each task.
    pub test_suite: Option<String>,
    /// Starts services for the agent, and again for its hidden checks. `$THUNDERJAR_PORT` is free for them.
    pub before_run: Option<String>,
    /// Cleans up outside the slot, however the run ended.
    pub after_run: Option<String>,
    /// By name: a command, or its settings. A preset needs no entry.
    #[schemars(with = "IndexMap<HarnessId, CommandOrSettings>")]
    pub harnesses: IndexMap<HarnessId, HarnessConfig>,
}

/// Loading turns a bare command into `{ command }` before it reads the keys.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes the config")]
enum CommandOrSettings {
    Command(String),
    Settings(Box<HarnessConfig>),
}

/// An agent CLI, and how to call it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Harness")]
pub struct HarnessConfig {
    /// The built-in harness that this is. Default: the one with its name, or that `command` starts.
    #[schemars(extend("enum" = Vec::from_iter(Preset::all().map(|preset| preset.id))))]
    pub preset: Option<PresetName>,
    /// In place of the preset's own. `{model}` becomes the model, and the task's text is in
    /// `$THUNDERJAR_PROMPT`.
    pub command: Option<String>,
    /// More arguments for the command.
    pub args: Vec<String>,
    /// Variables for this harness alone.
    pub env: Variables,
    /// The worker's variables that this harness alone gets. A preset knows its own.
    pub pass_env: Vec<VariableName>,
    /// Like the top level's `network`, and added to it while this harness runs.
    pub network: Network,
    /// From an experiment's name for a model to this CLI's.
    pub models: IndexMap<ModelId, String>,
    /// The most runs of it at once, over the whole fleet.
    pub max_concurrent: Option<NonZeroU32>,
    /// What a budget counts for a run whose cost is unknown.
    pub assumed_cost_usd: Option<f64>,
}

/// A request, a base commit and what grades it. A task folder's `task.toml` takes the same keys.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Task")]
pub struct TaskConfig {
    /// For people; agents never see it.
    pub description: Option<String>,
    /// The text that the agent gets.
    pub prompt: Option<String>,
    /// A file with that text, in place of `prompt`.
    pub prompt_file: Option<RepoPath>,
    /// The base commit, unless the experiment sets one. Default: `HEAD`.
    pub commit_hash: Option<String>,
    /// The commit that did the task. Hidden checks get its test files, and it shows whether a failure
    /// is the patch's.
    pub solution: Option<String>,
    /// The files that hidden checks take from `solution`, as paths or globs. `mine` writes it.
    /// Default: those that it changes and that are named like tests.
    pub hidden_files: Option<Vec<PathGlob>>,
    /// Rust source files whose tests grading takes from `solution`, while their other code stays the agent's. `mine` writes it.
    #[serde(default)]
    pub inline_tests: Vec<RepoPath>,
    /// Like the top level's `keep`, and added to it.
    pub keep: Vec<PathGlob>,
    /// In order. A run passes if all of them do.
    pub measurements: Vec<Definition>,
    /// For a task folder: how its check.sh is judged.
    pub check: CheckOptions,
    /// Globs for files that are put back before grading. An edit to one is flagged.
    pub protect: Vec<PathGlob>,
    /// Whether hidden checks get the base's tests and runner settings back. Default: true.
    pub restore_tests: Option<bool>,
    /// The agent's deadline, like `30m`. Default: `timeouts.agent`.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
    /// In place of those at the top level.
    pub limits: Limits,
    /// Commands of its own, in place of those at the top level.
    pub commands: TaskCommands,
    /// Set for a task that is a folder.
    #[serde(skip)]
    pub folder: Option<RepoPath>,
}

/// Each means what it does in `Commands`. One that is left out is taken from there.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct TaskCommands {
    /// Installs this task's dependencies.
    pub setup: Option<String>,
    /// Runs one of its test files.
    pub test_runner: Option<String>,
    /// Starts its services.
    pub before_run: Option<String>,
    /// Cleans up after each of its runs.
    pub after_run: Option<String>,
}

impl Config {
    pub fn test_runner_of<'a>(&'a self, task: &'a TaskConfig) -> Option<&'a str> {
        task.commands.test_runner.as_deref().or(self.commands.test_runner.as_deref())
    }
}

/// The keys of a `check` measurement, for the one that a task folder has by itself.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Check")]
pub struct CheckOptions {
    /// The kind of test report that must show a pass and no failure. Default: that of the runner that
    /// check.sh ends with, or else the exit code alone.
    pub report: Option<ReportKind>,
    /// The tests that may fail.
    pub known_failures: Option<Vec<String>>,

    /// Its deadline. Default: `timeouts.measurement`.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
}

/// A set of instruction files.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Prompt")]
pub struct PromptConfig {
    /// For people; agents never see it.
    pub description: Option<String>,
    /// A revision whose whole agent set-up replaces the base's. `instructions` and `apply` come after it.
    pub from: Option<String>,
    /// A file that replaces the instruction files, under the name that each harness reads, with what it imports.
    pub instructions: Option<RepoPath>,
    /// A command that installs files. Those that it names under `prompts/` come from your checkout.
    pub apply: Option<String>,
    /// What a caller of the library gives in place of the file `instructions`.
    #[serde(skip)]
    pub text: Option<String>,
}

impl PromptConfig {
    /// Instructions that are held in memory.
    pub fn of_text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }
}

/// Tasks × arms × trials.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Experiment")]
pub struct ExperimentConfig {
    /// For `list experiments`.
    pub description: Option<String>,
    /// Its one task.
    pub task_id: Option<String>,
    /// Its tasks, as ids or globs. Default: all tasks.
    pub task_ids: Option<Vec<String>>,
    /// The base commit of all its tasks.
    pub commit_hash: Option<String>,
    /// Each combination of these is an arm. The first is the baseline.
    pub variables: Axes,
    /// The arms, in place of every combination.
    pub arms: Option<Vec<ArmConfig>>,
    /// How often each arm runs each task. Default: 1.
    pub trials: Option<NonZeroU32>,
    /// No more runs start once this much is spent or under way. At a tenth more, metered runs are stopped.
    pub budget_usd: Option<f64>,
    /// Whether grading stops at the first failure. Default: true.
    pub short_circuit: Option<bool>,
}

/// What an experiment varies.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Variables")]
pub struct Axes {
    /// Default: each harness's own choice.
    pub models: Option<Vec<ModelId>>,
    /// Default: all of `commands.harnesses`.
    pub harnesses: Option<Vec<HarnessId>>,
    /// Default: the repository's own instruction files.
    pub prompts: Option<Vec<PromptId>>,
    /// Base commits, to see whether the code itself makes a difference.
    pub commits: Option<Vec<String>>,
}

/// One model, harness and prompt.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Arm")]
pub struct ArmConfig {
    /// Default: the harness's own choice.
    #[serde(default = "ModelId::harness_default")]
    pub model: ModelId,
    /// A preset, or a name in `commands.harnesses`.
    pub harness: HarnessId,
    /// Default: the repository's own instruction files.
    #[serde(default = "PromptId::repository_default")]
    pub prompt: PromptId,
}
