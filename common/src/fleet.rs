//! What a worker tells its coordinator: what it can do, and what it is doing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::LazyLock,
};

use thunderjar_proto::{Wire, wire::Schema};

use crate::{
    ids::{
        AttemptId, BatchId, CommitId, HarnessId, Label, PresetName, VariableName, WorkerId,
        WorkerName,
    },
    plan::{Plan, Run, RunSpec},
    status::Phase,
};

/// What a worker's program can do, on any machine.
#[derive(Clone, Debug, Wire)]
pub struct Capabilities {
    /// Each field and each enum's value of a `RunSpec` that it knows, like `Task.timeout=4`. It gets
    /// no run whose spec has another.
    pub spec_parts: BTreeSet<String>,
    pub presets: BTreeSet<PresetName>,
}

static SPEC_SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::default().with::<RunSpec>());

impl Capabilities {
    /// Those of this build, with these presets.
    pub fn with(presets: impl IntoIterator<Item = PresetName>) -> Self {
        Self { spec_parts: SPEC_SCHEMA.parts(), presets: presets.into_iter().collect() }
    }

    /// The parts of a spec that this build knows and the worker does not.
    pub fn unknown_parts(&self) -> BTreeSet<String> {
        &SPEC_SCHEMA.parts() - &self.spec_parts
    }
}

impl RunSpec {
    /// A field that is empty, zero or not set is no part of it.
    pub fn parts(&self) -> BTreeSet<String> {
        SPEC_SCHEMA.parts_in(&self.to_wire()).expect("a spec fits its own schema")
    }
}

/// Something that a run needs of a worker's machine, or of its owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Wire)]
pub enum Need {
    /// It must be on the PATH.
    Program(String),
    /// Runs must be allowed to read it.
    Variable(VariableName),
    /// Runs must be allowed to use it, if it is there.
    Path(PathBuf),
}

impl Plan {
    pub fn needs(&self, run: Run) -> Vec<Need> {
        let (environment, harness) =
            (self.environment_of(run.task), self.arms[run.arm].agent.harness());
        let program = harness.and_then(|harness| harness.program.clone()).map(Need::Program);
        let passed = environment.pass_env.iter().chain(&environment.setup_pass_env);
        let variables = passed.chain(harness.into_iter().flat_map(|harness| &harness.pass_env));
        let granted = environment.sandbox.read.iter().chain(&environment.sandbox.write).cloned();
        let paths = granted.chain(environment.source.origin.path().map(PathBuf::from));
        program
            .into_iter()
            .chain(variables.cloned().map(Need::Variable))
            .chain(paths.map(Need::Path))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ProbeAnswer {
    pub need: Need,
    /// Why a run cannot have it, if it cannot. It follows the worker's name in a sentence.
    pub refusal: Option<String>,
}

/// What a worker is doing. Each report replaces the last.
#[derive(Clone, Debug, PartialEq, Wire)]
pub struct WorkerReport {
    /// Stays the same when the worker restarts on the same data folder.
    pub worker: WorkerId,
    /// Drawn anew by each process. An attempt that is missing from `held` never arrived if it was
    /// sent to this process, and was lost if it was sent to an earlier one.
    pub process: u64,
    pub name: WorkerName,
    pub slots: u32,
    pub labels: Vec<Label>,
    /// If any are named, the worker takes runs of these batches only.
    pub only_batches: Vec<BatchId>,
    /// Every attempt that is running or waits in the outbox, by its id.
    pub held: BTreeMap<AttemptId, Phase>,
    /// How many orders of this stream the report reflects.
    pub orders_seen: u64,
    /// Why the worker takes no new work. With no slots, the reason is one that passes by itself.
    pub closed_because: Option<String>,
    /// To every probe so far.
    pub answers: Vec<ProbeAnswer>,
    /// The harnesses that it takes no runs of for now, each with the reason.
    pub paused_harnesses: BTreeMap<HarnessId, String>,
    /// The same for batches.
    pub paused_batches: BTreeMap<BatchId, String>,
    /// The commits that idle slots hold.
    pub warm_commits: BTreeSet<CommitId>,
    /// The last report: the worker exits and starts nothing that it has not listed.
    pub leaving: bool,
    /// What the gateway has counted so far for each of the held attempts, in dollars.
    pub spent_usd: BTreeMap<AttemptId, f64>,
}

impl WorkerReport {
    /// Of a worker that holds nothing.
    pub fn idle(worker: WorkerId, name: WorkerName, slots: u32) -> Self {
        Self {
            worker,
            process: 0,
            name,
            slots,
            labels: Vec::new(),
            only_batches: Vec::new(),
            held: BTreeMap::new(),
            orders_seen: 0,
            closed_because: None,
            answers: Vec::new(),
            paused_harnesses: BTreeMap::new(),
            paused_batches: BTreeMap::new(),
            warm_commits: BTreeSet::new(),
            leaving: false,
            spent_usd: BTreeMap::new(),
        }
    }
}
