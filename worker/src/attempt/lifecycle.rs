//! The order of an attempt's phases, and how each way of ending becomes an outcome.

use std::{fs, sync::Arc, time::Instant};

use anyhow::{Context, Result};
use thunderjar_common::{
    blobs::BlobDir,
    ids::{AttemptId, Digest, WorkerName},
    plan::RunSpec,
    result::{ErrorKind, FlagKind, Outcome, RunError},
    status::Phase,
    words::some_of,
};

use super::{
    Checkpoint, Finished,
    grading::{AgentFiles, Controls, Grading},
    network::{self, agent_reach, network_kind, usual_reach},
    packages::Packages,
    programs::programs_by_path,
    variables::PhaseVariables,
};
use crate::{
    measure::FinalFiles,
    network::{SharedPorts, Spending, Turn},
    sandbox::{Needs, RunLimits, Sandbox, StopFlag, boot_id},
    secrets::Secrets,
    steps::{Log, RunningServices, Shell},
    workspace::{Area, DataDir, RepoCache, RunPaths, Slot, Snapshot},
};

const LOG_FILE: &str = "log";

/// What all the attempts of one worker share.
pub struct Host {
    pub name: WorkerName,
    pub data: DataDir,
    pub assets: BlobDir,
    pub sandbox: Sandbox,
    pub controls: Controls,
    pub packages: Packages,
    pub ports: SharedPorts,
    pub slots: u32,
    /// The memory that falls to one slot.
    pub memory_share: u64,
}

/// Follows an attempt from outside.
pub trait Observer {
    fn phase(&self, phase: Phase);
    fn log(&self, file: Arc<fs::File>);
    fn stop_flag(&self) -> StopFlag;
    fn spending(&self) -> Spending;
}

pub(super) struct Attempt<'a> {
    pub host: &'a Host,
    pub slot: &'a mut Slot,
    pub spec: &'a RunSpec,
    pub cache: RepoCache,
    pub paths: RunPaths,
    /// They must end before the shell's session does.
    pub services: Option<RunningServices>,
    pub shell: Shell,
    pub variables: PhaseVariables,
    /// Set where it shares the network with other runs. It must outlast the shell's processes.
    pub turn: Option<Turn<'a>>,
    pub observer: &'a dyn Observer,
}

pub(super) fn seconds_since(start: Instant) -> f64 {
    start.elapsed().as_millis() as f64 / 1e3
}

/// Runs an attempt from its start. The spec's assets must already be on this machine.
pub fn execute(
    host: &Host,
    slot: &mut Slot,
    id: &AttemptId,
    spec: &RunSpec,
    observer: &dyn Observer,
) -> Finished {
    let started = Instant::now();
    slot.remove_private(LOG_FILE).ok();
    conclude(host, slot, spec, observer, Finished::begun(host), |attempt, finished| {
        attempt.run_phases(id, started, finished)
    })
}

/// Finishes grading an attempt that an earlier process left in this slot.
pub fn resume_grading(
    host: &Host,
    slot: &mut Slot,
    mut checkpoint: Checkpoint,
    observer: &dyn Observer,
) -> Finished {
    let finished = Finished { execution: checkpoint.execution.clone(), ..Finished::begun(host) };
    let spec = checkpoint.spec.clone();
    let mut finished = conclude(host, slot, &spec, observer, finished, |attempt, finished| {
        (finished.patch, finished.transcript) = Checkpoint::artifacts(attempt.slot)?;
        finished
            .execution
            .flag(FlagKind::GradedAfterRestart, "the worker restarted during grading");
        let baseline = attempt
            .slot
            .snapshots
            .get(&checkpoint.baseline)
            .context("the baseline's snapshot is gone")?;
        attempt.shell.renew_session();
        attempt.join_others()?;
        let Finished { execution, patch, .. } = finished;
        let outcome = Grading::run(
            attempt,
            &baseline,
            AgentFiles::Spoiled,
            &mut checkpoint,
            execution,
            patch,
        );
        attempt.after_run(execution);
        outcome
    });
    // Whatever else went wrong may be the interruption's doing, so the run gets another attempt.
    let error = finished.execution.error.as_mut().filter(|it| it.kind != ErrorKind::NotGraded);
    error.into_iter().for_each(|error| error.kind = ErrorKind::WorkerLost);
    finished
}

fn conclude(
    host: &Host,
    slot: &mut Slot,
    spec: &RunSpec,
    observer: &dyn Observer,
    mut finished: Finished,
    phases: impl FnOnce(&mut Attempt, &mut Finished) -> Result<Outcome>,
) -> Finished {
    let log_path = slot.private(LOG_FILE);
    let (mut secrets, mut was_deleted) = (Secrets::default(), false);
    finished.execution.network = Some(network_kind(agent_reach(spec), &host.sandbox));
    let ended = (|| {
        let _caches = host.data.use_caches()?;
        let mut attempt = Attempt::begin(host, slot, spec, observer, Log::open(&log_path)?)?;
        secrets = attempt.shell.secrets.clone();
        let ended = phases(&mut attempt, &mut finished);
        attempt.note_refusals(&mut finished.execution);
        was_deleted = !log_path.exists() || !attempt.cache.repo.path().exists();
        ended
    })();
    match ended.map_err(anyhow::Error::downcast::<RunError>) {
        // Files that vanish under a run say nothing of its agent, whatever the grade.
        _ if was_deleted || !host.data.is_whole(slot) => {
            let message = format!(
                "files in {} were deleted during the run; leave that folder alone while runs are under way",
                host.data.path().display()
            );
            finished.execution.measurements.clear();
            finished.execution.end_in_error(RunError::new(ErrorKind::Worker, message));
        }
        Ok(outcome) => finished.execution.outcome = outcome,
        Err(_) if observer.stop_flag().is_raised() => {
            finished.execution.outcome = Outcome::Cancelled
        }
        Err(Ok(error)) => finished.execution.end_in_error(error),
        Err(Err(error)) => {
            finished.execution.end_in_error(RunError::new(ErrorKind::Worker, format!("{error:#}")))
        }
    }
    finished.log = fs::read(log_path).unwrap_or_default();
    finished.mask(&secrets);
    finished.execution.cut_to_fit();
    finished
}

impl<'a> Attempt<'a> {
    fn begin(
        host: &'a Host,
        slot: &'a mut Slot,
        spec: &'a RunSpec,
        observer: &'a dyn Observer,
        log: Log,
    ) -> Result<Self> {
        observer.log(log.file());
        let stop = observer.stop_flag();
        let paths = RunPaths::new(slot, &host.sandbox)?;
        let variables = PhaseVariables::new(spec, slot, &paths, &host.sandbox)?;
        let cache = RepoCache::with_commit(
            &host.data.cache_for(spec),
            &spec.environment.source,
            spec.environment.source.files_of(&spec.task.commit),
            &host.assets,
            &stop,
        )
        .map_err(|error| RunError::new(ErrorKind::Fetch, format!("{error:#}")))?;
        let packages =
            host.packages.at(&cache.repo, spec.environment.source.files_of(&spec.task.commit))?;
        let copies = host.sandbox.copies_of(&packages, &spec.environment.sandbox);
        if !copies.is_empty() {
            let copies = some_of(copies.iter().map(|copy| copy.display()), 5);
            log.note(&format!(
                "closed, as installed copies of this project: {copies}; `sandbox.read` opens them"
            ));
        }
        let mut session = host.sandbox.session(&Needs {
            writable: paths.writable(),
            mounts: paths.mounts(),
            temp: slot.area(Area::Temp),
            extra: &spec.environment.sandbox,
            programs: programs_by_path(spec),
            origin: spec.environment.source.origin.path(),
            copies,
            reach: agent_reach(spec),
        })?;
        session.limits = Some(RunLimits::new(spec.task.limits, host.memory_share));
        let network = network::connect(
            &mut session,
            spec,
            &variables.model_access,
            &slot.ports,
            &host.sandbox,
            log.clone(),
        )?;
        let shell = Shell {
            session: session.into(),
            log,
            secrets: variables.secrets.clone(),
            stop,
            folder: paths.of(Area::Work),
            disk: slot.private(""),
            network,
            reach: usual_reach(spec),
            limits_reached: Default::default(),
        };
        Ok(Self {
            host,
            slot,
            spec,
            cache,
            paths,
            services: None,
            shell,
            variables,
            turn: None,
            observer,
        })
    }

    fn run_phases(
        &mut self,
        id: &AttemptId,
        started: Instant,
        finished: &mut Finished,
    ) -> Result<Outcome> {
        self.join_others()?;
        let (baseline, key) = self.reach_baseline()?;
        self.start_first_services(&baseline, &mut finished.execution)?;
        finished.execution.timings.setup_seconds = Some(seconds_since(started));
        let outcome = self.agent_then_grading(id, &baseline, key, finished);
        self.after_run(&mut finished.execution);
        outcome
    }

    fn agent_then_grading(
        &mut self,
        id: &AttemptId,
        baseline: &Snapshot,
        key: Digest,
        finished: &mut Finished,
    ) -> Result<Outcome> {
        // What `beforeRun` wrote is not the agent's work.
        let with_services = self
            .spec
            .environment
            .before_run
            .is_some()
            .then(|| self.slot_as_it_is(baseline))
            .transpose()?;
        self.observer.phase(Phase::Agent);
        let harness_end = self.run_agent(baseline, finished)?;
        self.note_refusals(&mut finished.execution);
        self.observer.phase(Phase::Measure);
        self.cache.follow_origin()?;
        let (patch, changes) = self.capture(baseline, with_services.as_ref(), finished)?;
        if let Some(end) = &harness_end {
            end.check_fair(&patch)?;
            if end.timed_out() {
                return end.unless_disturbed(Outcome::Timeout);
            }
        }
        let (paths, repo) = (&self.paths, &self.cache.repo);
        let measured = FinalFiles { slot: self.slot, paths, repo, baseline, patch: &patch }
            .read(&self.spec.task.measurements)?;
        let Finished { execution, patch: text, transcript, .. } = finished;
        Checkpoint::save_artifacts(self.slot, text, transcript)?;
        let mut checkpoint = Checkpoint {
            attempt: id.clone(),
            spec: self.spec.clone(),
            baseline: key,
            execution: execution.clone(),
            patch: changes,
            measured,
            boot: boot_id(),
        };
        let outcome =
            Grading::run(self, baseline, AgentFiles::InPlace, &mut checkpoint, execution, text)?;
        harness_end.map_or(Ok(outcome), |end| end.unless_disturbed(outcome))
    }
}
