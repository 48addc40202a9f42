//! Version 1. Stored results hold hashes of the JSON of these types, so none of them may change.
//!
//! The model is taken apart field by field. A new field then stops the build here until someone
//! decides: leave it out, or write another version.

use crate::ids::VariableName;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use serde::Serialize;

use super::Fingerprint;
use crate::{
    ids::{BlobId, CommitId, Digest, PresetName},
    measurement::{Check, Expect, FileTarget, Grep, GrepScope, Measurement, ReportKind, Suite},
    network::{Network, NetworkKind},
    paths::{PathGlob, RepoPath},
    plan::{
        Arm, Asset, Environment, ExtraPaths, Harness, History, Install, Limits, Task, Variables,
    },
};

pub const VERSION: u32 = 1;

/// The text, the commit and the agent's deadline.
#[derive(Serialize)]
struct TaskInput<'a>(&'a str, &'a str, DurationInput, EnvironmentInput<'a>);

/// `setup`, `beforeRun`, the variables and the history.
#[derive(Serialize)]
struct EnvironmentInput<'a>(Option<&'a str>, Option<&'a str>, VariablesInput<'a>, &'static str);

/// The model comes first.
#[derive(Serialize)]
struct ArmInput<'a>(&'a str, Option<HarnessInput<'a>>, InstallInput<'a>);

/// The preset, the command and the model as the CLI spells it.
#[derive(Serialize)]
struct HarnessInput<'a>(Option<&'a str>, &'a str, &'a str, VariablesInput<'a>);

#[derive(Serialize)]
struct InstallInput<'a> {
    remove: Vec<&'a str>,
    files: Vec<FileInput<'a>>,
    apply: Option<&'a str>,
    assets: Vec<FileInput<'a>>,
}

/// Each check with its deadline, and the protected globs.
#[derive(Serialize)]
struct GraderInput<'a>(Vec<(CheckInput<'a>, DurationInput)>, Vec<&'a str>, TestsInput<'a>);

/// Whether tests are put back, the solution's own, and those that it deletes.
#[derive(Serialize)]
struct TestsInput<'a>(bool, Vec<FileInput<'a>>, Vec<&'a str>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum CheckInput<'a> {
    Command { run: &'a str, exit_code: u8 },
    FileCreated(TargetInput<'a>),
    FileExists(TargetInput<'a>),
    Grep { glob: &'a str, regex: &'a str, expect: &'static str, scope: &'static str },
    CorrectnessTest { runner: &'a str, template: FileInput<'a> },
    Script { script: &'a str, files: Vec<FileInput<'a>>, suite: Option<SuiteInput<'a>> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum TargetInput<'a> {
    Path(&'a str),
    Glob(&'a str),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SuiteInput<'a> {
    report: &'static str,
    known_failures: &'a [String],
    must_pass: Option<&'a str>,
    lists_passed: bool,
}

#[derive(Serialize)]
struct FileInput<'a> {
    path: &'a str,
    blob: &'a str,
    executable: bool,
}

#[derive(Serialize)]
struct DurationInput {
    secs: u64,
    nanos: u32,
}

type VariablesInput<'a> = BTreeMap<&'a str, &'a str>;

pub fn fingerprint(
    task: &Task,
    commit: &CommitId,
    environment: &Environment,
    arm: &Arm,
) -> Fingerprint {
    let Task {
        text,
        timeout,
        measurements,
        protect,
        restore_tests,
        solution_tests,
        solution_deletes,
        keep,
        solution_manifests,
        solution_sources,
        inline_tests,
        limits,
        solution: _,
        id: _,
        commit: _,
        environment: _,
    } = task;
    let Environment {
        setup,
        before_run,
        env,
        history,
        timeouts,
        network,
        source: _,
        after_run: _,
        hidden: _,
        hide: _,
        cache: _,
        pass_env: _,
        setup_pass_env: _,
        sandbox: _,
    } = environment;
    let granted = environment;
    let history = match history {
        History::None => "none",
        History::Full => "full",
    };
    let environment =
        EnvironmentInput(setup.as_deref(), before_run.as_deref(), variables(env), history);
    let checks = measurements.iter().map(|Measurement { definition, check }| {
        (check_input(check), duration(definition.timeout.unwrap_or(timeouts.measurement)))
    });
    let deleted = solution_deletes.iter().map(RepoPath::as_str).collect();
    let tests = TestsInput(*restore_tests, files(solution_tests), deleted);
    let mut of_task =
        Digest::of(&TaskInput(text, commit.as_str(), duration(*timeout), environment));
    // It decides what the stored patch holds, which no regrade can change.
    if !keep.is_empty() {
        of_task = Digest::of(&(of_task.as_str(), globs(keep)));
    }
    let mut grader = Digest::of(&GraderInput(checks.collect(), globs(protect), tests));
    // 0.1.0 ran hidden checks among the agent's files, so its grades count only once regraded.
    if task.has_hidden_check() {
        let sources = Vec::from_iter(solution_sources.iter().map(RepoPath::as_str));
        grader = Digest::of(&(grader.as_str(), files(solution_manifests), sources));
    }
    if !inline_tests.is_empty() {
        grader = Digest::of(&(grader.as_str(), files(inline_tests)));
    }
    let mut fingerprint = Fingerprint {
        task: of_task,
        arm: arm_digest(arm),
        grader,
        version: VERSION,
        access: None,
        unsandboxed: false,
        network: if network.is_open { NetworkKind::Open } else { NetworkKind::Sealed },
    }
    .with_grants(granted, arm);
    let Limits { memory, processes } = limits;
    if !network.allow.is_empty() || *limits != Limits::default() {
        let before = fingerprint.access.as_ref().map(Digest::as_str);
        fingerprint.access = Some(Digest::of(&(before, hosts(network), memory, processes)));
    }
    if let Some(Harness { network, .. }) = arm.agent.harness().filter(|it| !it.network.is_closed())
    {
        fingerprint.arm = Digest::of(&(fingerprint.arm.as_str(), network.is_open, hosts(network)));
    }
    fingerprint
}

fn hosts(network: &Network) -> BTreeSet<String> {
    network.allow.iter().map(ToString::to_string).collect()
}

/// What is hidden, what may be read and written, and what is passed. Their order changes nothing.
#[derive(Default, PartialEq, Serialize)]
struct AccessInput<'a>(
    BTreeSet<&'a str>,
    BTreeSet<&'a Path>,
    BTreeSet<&'a Path>,
    [BTreeSet<&'a str>; 2],
);

pub fn access(environment: &Environment) -> Option<Digest> {
    let Environment { hide, sandbox, pass_env, setup_pass_env, .. } = environment;
    let ExtraPaths { read, write } = sandbox;
    let [read, write] = [read, write].map(|paths| paths.iter().map(AsRef::as_ref).collect());
    let hide = hide.iter().map(RepoPath::as_str).collect();
    let input = AccessInput(hide, read, write, [names(pass_env), names(setup_pass_env)]);
    (input != AccessInput::default()).then(|| Digest::of(&input))
}

/// The arm's digest, with the names of the variables that its harness alone is passed.
pub fn with_passed(digest: Digest, arm: &Arm) -> Digest {
    match arm.agent.harness().filter(|harness| !harness.pass_env.is_empty()) {
        Some(harness) => Digest::of(&(digest.as_str(), names(&harness.pass_env))),
        None => digest,
    }
}

fn names(variables: &[VariableName]) -> BTreeSet<&str> {
    variables.iter().map(VariableName::as_str).collect()
}

fn arm_digest(arm: &Arm) -> Digest {
    let Arm { model, install, agent, harness: _, prompt: _, commit: _ } = arm;
    let Install { remove, files: installed, apply, assets, missing_files } = install;
    let install = InstallInput {
        remove: globs(remove),
        files: files(installed),
        apply: apply.as_deref(),
        assets: files(assets),
    };
    let (harness, own_files) = agent.harness().map(harness_input).unzip();
    let mut digest = Digest::of(&ArmInput(model.as_str(), harness, install));
    if !missing_files.is_empty() {
        digest = Digest::of(&(digest.as_str(), files(missing_files)));
    }
    let with_file = |digest: Digest, file: &BlobId| Digest::of(&(digest.as_str(), file.as_str()));
    own_files.into_iter().flatten().fold(digest, with_file)
}

fn harness_input(harness: &Harness) -> (HarnessInput<'_>, &[BlobId]) {
    let Harness {
        preset,
        command,
        model,
        env,
        own_files,
        text_on_stdin: _,
        program: _,
        pass_env: _,
        max_concurrent: _,
        reports_cost: _,
        assumed_cost_usd: _,
        prices: _,
        network: _,
    } = harness;
    (
        HarnessInput(preset.as_ref().map(PresetName::as_str), command, model, variables(env)),
        own_files,
    )
}

fn check_input(check: &Check) -> CheckInput<'_> {
    match check {
        Check::Command { run, exit_code } => CheckInput::Command { run, exit_code: *exit_code },
        Check::FileCreated(file) => CheckInput::FileCreated(target(file)),
        Check::FileExists(file) => CheckInput::FileExists(target(file)),
        Check::Grep(Grep { glob, regex, expect, scope }) => CheckInput::Grep {
            glob: glob.as_str(),
            regex,
            expect: match expect {
                Expect::Absent => "absent",
                Expect::Present => "present",
            },
            scope: match scope {
                GrepScope::Worktree => "worktree",
                GrepScope::ChangedFiles => "changed-files",
                GrepScope::AddedLines => "added-lines",
            },
        },
        Check::CorrectnessTest { runner, template } => {
            CheckInput::CorrectnessTest { runner, template: file(template) }
        }
        Check::Script { script, files: hidden, suite } => CheckInput::Script {
            script: script.as_str(),
            files: files(hidden),
            suite: suite.as_ref().map(suite_input),
        },
    }
}

fn suite_input(
    Suite { report, known_failures, must_pass, lists_passed }: &Suite,
) -> SuiteInput<'_> {
    let report = match report {
        ReportKind::Junit => "junit",
        ReportKind::Cargo => "cargo",
        ReportKind::Go => "go",
        ReportKind::Mocha => "mocha",
        ReportKind::Jest => "jest",
        ReportKind::Rspec => "rspec",
        ReportKind::Maven => "maven",
        ReportKind::Gradle => "gradle",
        ReportKind::Nextest => "nextest",
    };
    SuiteInput {
        report,
        known_failures,
        must_pass: must_pass.as_ref().map(BlobId::as_str),
        lists_passed: *lists_passed,
    }
}

fn target(target: &FileTarget) -> TargetInput<'_> {
    match target {
        FileTarget::Path(path) => TargetInput::Path(path.as_str()),
        FileTarget::Glob(glob) => TargetInput::Glob(glob.as_str()),
    }
}

fn file(Asset { path, blob, executable }: &Asset) -> FileInput<'_> {
    FileInput { path: path.as_str(), blob: blob.as_str(), executable: *executable }
}

fn files(assets: &[Asset]) -> Vec<FileInput<'_>> {
    assets.iter().map(file).collect()
}

fn globs(globs: &[PathGlob]) -> Vec<&str> {
    globs.iter().map(PathGlob::as_str).collect()
}

fn variables(variables: &Variables) -> VariablesInput<'_> {
    variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
}

fn duration(duration: Duration) -> DurationInput {
    DurationInput { secs: duration.as_secs(), nanos: duration.subsec_nanos() }
}
