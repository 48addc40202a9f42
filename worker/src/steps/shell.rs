//! Runs the commands of one attempt: confined, under a deadline, masked and logged.

use std::{
    cell::RefCell,
    fmt,
    path::PathBuf,
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use thunderjar_common::{
    network::HostRule,
    process::{Ending, EnvVars, Watcher},
    result::{ErrorKind, RunError},
    words::clip,
};

use super::{Disturbance, Log, is_disk_full, recorder::Recorder};
use crate::{
    network::RunNetwork,
    sandbox::{Control, Job, Limit, Reach, SandboxSession, StopFlag, memory_kills},
    secrets::Secrets,
};

/// The error that unwinds an attempt whose stop flag was raised.
#[derive(Debug, thiserror::Error)]
#[error("the run was stopped")]
pub struct Stopped;

pub struct Shell {
    /// The services, the agent, the measurements and `afterRun` all run in it.
    pub session: RefCell<SandboxSession>,
    pub log: Log,
    pub secrets: Secrets,
    pub stop: StopFlag,
    /// Where commands start, as they see it.
    pub folder: PathBuf,
    /// A folder on the slot's disk.
    pub disk: PathBuf,
    pub network: Arc<RunNetwork>,
    /// That of every phase after `setup`, but for an agent whose harness opens the network.
    pub reach: Reach,
    /// What to flag the run with.
    pub limits_reached: RefCell<Vec<String>>,
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.network.end();
    }
}

pub struct Step<'a> {
    /// What the log and messages call it.
    pub name: &'a str,
    pub command: &'a str,
    pub variables: &'a EnvVars,
    pub timeout: Duration,
}

pub struct StepOutput {
    pub ending: Ending,
    /// The last lines of its output.
    pub tail: String,
    pub was_suspended: bool,
    /// It need not have made the command fail.
    pub disturbance: Option<Disturbance>,
    /// Whether it reached a limit that does not depend on the machine.
    pub was_limited: bool,
    timeout: Duration,
}

impl fmt::Display for StepOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ending {
            Ending::Exited(code) => write!(f, "exited with code {code}"),
            Ending::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Ending::TimedOut => {
                write!(f, "timed out after {}", humantime::format_duration(self.timeout))
            }
            Ending::Stopped | Ending::Dismissed => write!(f, "was ended by Thunderjar"),
        }
    }
}

impl StepOutput {
    /// The same, with `code` in place of its own exit code.
    pub fn with_code(&self, code: Option<u8>) -> Self {
        Self { ending: code.map_or(self.ending, Ending::Exited), tail: self.tail.clone(), ..*self }
    }

    /// `headline`, then the end of the output.
    pub fn explain(&self, headline: impl fmt::Display) -> String {
        format!("{headline}\n{}", self.tail).trim_end().to_owned()
    }

    /// A failure that came with a sleep of the machine says nothing about the agent.
    pub fn unless_suspended(&self) -> Result<(), RunError> {
        if self.was_suspended {
            return Err(RunError::new(
                ErrorKind::Suspended,
                format!("{} during the run; keep both going", Disturbance::Sleep),
            ));
        }
        Ok(())
    }
}

impl Shell {
    fn job(&self, step: &Step) -> Job {
        let (command, variables) = (step.command.to_owned(), step.variables.clone());
        Job { command, folder: self.folder.clone(), variables, ..Job::default() }
    }

    /// Logs a step that is about to start.
    fn announce(&self, step: &Step) -> Result<()> {
        if self.stop.is_raised() {
            return Err(Stopped.into());
        }
        let mut heading = format!("{}: {}", step.name, step.command);
        self.secrets.mask_text(&mut heading);
        self.log.note(&clip(&heading, 2000));
        Ok(())
    }

    fn wait(
        &self,
        step: &Step,
        control: &mut Control,
        has_own_network: bool,
        watcher: Option<&mut dyn Watcher>,
    ) -> Result<StepOutput> {
        let mut recorder =
            Recorder::new(&self.log, &self.secrets, watcher.map(|watcher| watcher as _));
        recorder.disk = Some((&self.disk, Instant::now()));
        let earlier_kills = memory_kills();
        let ending = control.wait(step.timeout, &self.stop, &mut recorder);
        let disk_was_full = recorder.disk_was_full || is_disk_full(&self.disk);
        let mut tail = recorder.finish();
        let ending = ending.with_context(|| format!("{} broke down. {tail}", step.name))?;
        let limit = control.limit_reached.map(|limit| format!("{} {limit}", step.name));
        self.limits_reached.borrow_mut().extend(limit.clone());
        let refusal = refusal_of(
            &self.network.take_recently_refused(),
            has_own_network && control.tried_network,
        );
        for mut remark in limit.into_iter().chain(refusal) {
            self.secrets.mask_text(&mut remark);
            self.log.note(&remark);
            if ending != Ending::Exited(0) {
                tail = format!("{tail}\n[thunderjar] {remark}").trim_start().to_owned();
            }
        }
        let was_limited =
            matches!(control.limit_reached, Some(Limit::Memory(_) | Limit::Processes(_)));
        let disturbance = match Disturbance::of_signal(ending) {
            _ if disk_was_full => Some(Disturbance::FullDisk),
            _ if control.was_suspended => Some(Disturbance::Sleep),
            _ if control.was_frozen => Some(Disturbance::Frozen),
            _ if was_limited => None,
            _ if control.limit_reached.is_some() => Some(Disturbance::OutOfMemory),
            None if ending != Ending::Exited(0) && memory_kills() != earlier_kills => {
                Some(Disturbance::OutOfMemory)
            }
            signal => signal,
        };
        let output = StepOutput {
            ending,
            disturbance,
            was_limited,
            tail,
            was_suspended: control.was_suspended,
            timeout: step.timeout,
        };
        self.log.note(&format!("{} {output}", step.name));
        Ok(output)
    }

    fn run_in(
        &self,
        session: &mut SandboxSession,
        step: &Step,
        job: Job,
        watcher: Option<&mut dyn Watcher>,
    ) -> Result<StepOutput> {
        self.announce(step)?;
        let has_own_network = session.has_own_network();
        self.wait(step, session.start(job)?, has_own_network, watcher)
    }

    /// Fails with [`Stopped`] if the attempt is stopped meanwhile.
    pub fn run(&self, step: &Step, watcher: Option<&mut dyn Watcher>) -> Result<StepOutput> {
        let output = self.run_in(&mut self.session.borrow_mut(), step, self.job(step), watcher)?;
        if output.ending == Ending::Stopped { Err(Stopped.into()) } else { Ok(output) }
    }

    /// Runs `command` in the step's name. It returns even for an agent that was stopped, since what
    /// that spent still counts.
    pub fn run_agent(
        &self,
        step: &Step,
        command: String,
        input: Option<PathBuf>,
        watcher: Option<&mut dyn Watcher>,
    ) -> Result<StepOutput> {
        let job = Job { command, input, split_streams: true, ..self.job(step) };
        self.run_in(&mut self.session.borrow_mut(), step, job, watcher)
    }

    /// Runs `setup` or `apply`, whose work serves many attempts and reaches them only as files. So it
    /// gets a sandbox to itself: what it left in `/dev/shm` would reach the first attempt alone.
    /// `setup` has the open network, and no limits.
    pub fn prepare(&self, step: &Step, kind: ErrorKind) -> Result<()> {
        let is_setup = kind == ErrorKind::Setup;
        let mut session =
            self.session.borrow().separate(if is_setup { Reach::Open } else { self.reach });
        session.limits.take_if(|_| is_setup);
        require_success(step, &self.run_in(&mut session, step, self.job(step), None)?, kind)
    }

    /// Ends the session, so that the next command starts a new one. Its services must have ended.
    pub fn renew_session(&self) {
        self.session.replace_with(|session| session.separate(self.reach));
    }

    /// What the step leaves running lives until the returned value is dropped.
    pub fn start_services(&self, step: &Step) -> Result<RunningServices> {
        self.announce(step)?;
        let mut control = self.session.borrow_mut().start_services(self.job(step))?;
        let ran = self.wait(step, &mut control, self.session.borrow().has_own_network(), None)?;
        require_success(step, &ran, ErrorKind::BeforeRun)?;
        let done = StopFlag::default();
        let (log, secrets, flag) = (self.log.clone(), self.secrets.clone(), done.clone());
        let follower = std::thread::spawn(move || {
            let mut recorder = Recorder::new(&log, &secrets, None);
            control.follow_services(&flag, &mut recorder).ok();
            recorder.finish();
        });
        Ok(RunningServices { done, follower: Some(follower) })
    }
}

/// What to say of a step that the network has held back.
fn refusal_of(hosts: &[HostRule], went_past_proxy: bool) -> Option<String> {
    match hosts {
        [] => went_past_proxy.then(|| {
            "it tried to reach the network, which is sealed; if it must, name the hosts in `network.allow`, or set `network: \"open\"`".to_owned()
        }),
        _ => Some(format!("the network refused it; if it must get there, add {} to the config", HostRule::line_for(hosts.iter().take(5)))),
    }
}

fn require_success(step: &Step, ran: &StepOutput, kind: ErrorKind) -> Result<()> {
    match ran.ending {
        Ending::Exited(0) => Ok(()),
        Ending::Stopped => Err(Stopped.into()),
        _ => {
            ran.unless_suspended()?;
            let next_step =
                "fix the command, or grant what it needs with `sandbox` or `passEnv` in the config";
            Err(RunError::new(kind, ran.explain(format_args!("{} {ran}; {next_step}", step.name)))
                .into())
        }
    }
}

pub struct RunningServices {
    done: StopFlag,
    follower: Option<JoinHandle<()>>,
}

impl Drop for RunningServices {
    fn drop(&mut self) {
        self.done.raise();
        self.follower.take().map(JoinHandle::join);
    }
}
