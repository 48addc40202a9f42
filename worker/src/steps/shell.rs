//! Runs the commands of one attempt: confined, under a deadline, masked and logged.

use super::{Disturbance, is_disk_full};
use crate::sandbox::memory_kills;
use std::{
    cell::RefCell,
    fmt,
    path::{Path, PathBuf},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use thunderjar_common::{
    process::{Ending, EnvVars, Stream, Watcher},
    result::{ErrorKind, RunError},
    words::clip,
};

use super::{Log, Tail};
use crate::{
    sandbox::{Control, Job, SandboxSession, StopFlag},
    secrets::{MaskedStream, Secrets},
};

const TAIL_BYTES: usize = 2048;
const TAIL_LINES: usize = 15;
const DISK_CHECK_INTERVAL: Duration = Duration::from_millis(40);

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

/// Masks each stream before the log, the tail or another watcher sees any of it.
struct Recorder<'a> {
    log: &'a Log,
    streams: [MaskedStream; 2],
    tail: Tail,
    next: Option<&'a mut dyn Watcher>,
    /// The disk to watch, and when it was last looked at.
    disk: Option<(&'a Path, Instant)>,
    disk_was_full: bool,
}

impl<'a> Recorder<'a> {
    fn new(log: &'a Log, secrets: &Secrets, next: Option<&'a mut dyn Watcher>) -> Self {
        Self {
            log,
            streams: [secrets.stream(), secrets.stream()],
            tail: Tail::new(TAIL_BYTES),
            next,
            disk: None,
            disk_was_full: false,
        }
    }

    fn pass_on(&mut self, stream: Stream, masked: &[u8]) {
        self.log.output(masked);
        self.tail.push(masked);
        if let Some(next) = &mut self.next {
            next.output(stream, masked);
        }
    }

    fn finish(mut self) -> String {
        for stream in [Stream::Output, Stream::Error] {
            let rest = self.streams[stream as usize].finish();
            self.pass_on(stream, &rest);
        }
        self.tail.last_lines(TAIL_LINES)
    }
}

impl Watcher for Recorder<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let masked = self.streams[stream as usize].push(bytes);
        self.pass_on(stream, &masked);
    }

    fn has_seen_enough(&mut self) -> bool {
        if let Some((disk, checked)) = &mut self.disk
            && checked.elapsed() > DISK_CHECK_INTERVAL
        {
            self.disk_was_full |= is_disk_full(disk);
            *checked = Instant::now();
        }
        self.next.as_mut().is_some_and(|next| next.has_seen_enough())
    }

    fn excused(&self) -> Duration {
        self.next.as_ref().map_or(Duration::ZERO, |next| next.excused())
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
        watcher: Option<&mut dyn Watcher>,
    ) -> Result<StepOutput> {
        let mut recorder =
            Recorder::new(&self.log, &self.secrets, watcher.map(|watcher| watcher as _));
        recorder.disk = Some((&self.disk, Instant::now()));
        let earlier_kills = memory_kills();
        let ending = control.wait(step.timeout, &self.stop, &mut recorder);
        let disk_was_full = recorder.disk_was_full || is_disk_full(&self.disk);
        let tail = recorder.finish();
        let ending = ending.with_context(|| format!("{} broke down. {tail}", step.name))?;
        let disturbance = match Disturbance::of_signal(ending) {
            _ if disk_was_full => Some(Disturbance::FullDisk),
            _ if control.was_suspended => Some(Disturbance::Sleep),
            _ if control.was_frozen => Some(Disturbance::Frozen),
            None if ending != Ending::Exited(0) && memory_kills() != earlier_kills => {
                Some(Disturbance::OutOfMemory)
            }
            signal => signal,
        };
        let output = StepOutput {
            ending,
            disturbance,
            tail,
            was_suspended: control.was_suspended,
            timeout: step.timeout,
        };
        self.log.note(&format!("{} {output}", step.name));
        Ok(output)
    }

    /// Fails with [`Stopped`] if the attempt is stopped meanwhile.
    pub fn run(&self, step: &Step, watcher: Option<&mut dyn Watcher>) -> Result<StepOutput> {
        self.announce(step)?;
        let output = self.wait(step, self.session.borrow_mut().start(self.job(step))?, watcher)?;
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
        self.announce(step)?;
        let job = Job { command, input, split_streams: true, ..self.job(step) };
        self.wait(step, self.session.borrow_mut().start(job)?, watcher)
    }

    /// Runs `setup` or `apply`, whose work serves many attempts and reaches them only as files. So it
    /// gets a sandbox to itself: what it left in `/dev/shm` would reach the first attempt alone.
    pub fn prepare(&self, step: &Step, kind: ErrorKind) -> Result<()> {
        self.announce(step)?;
        let mut session = self.session.borrow().separate();
        require_success(step, &self.wait(step, session.start(self.job(step))?, None)?, kind)
    }

    /// Ends the session, so that the next command starts a new one. Its services must have ended.
    pub fn renew_session(&self) {
        self.session.replace_with(|session| session.separate());
    }

    /// What the step leaves running lives until the returned value is dropped.
    pub fn start_services(&self, step: &Step) -> Result<RunningServices> {
        self.announce(step)?;
        let mut control = self.session.borrow_mut().start_services(self.job(step))?;
        require_success(step, &self.wait(step, &mut control, None)?, ErrorKind::BeforeRun)?;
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
