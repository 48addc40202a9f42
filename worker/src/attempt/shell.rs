//! Runs the commands of one attempt: confined, under a deadline, masked and logged.

use std::{
    cell::RefCell,
    fmt,
    path::{Path, PathBuf},
    thread::JoinHandle,
    time::Duration,
};

use anyhow::{Context, Result};
use thunderjar_common::{
    result::{ErrorKind, RunError},
    words::clip,
};

use super::{Log, Tail};
use crate::{
    sandbox::{Cell, Ending, Environment, Job, Process, StopFlag, Stream, Watcher},
    secrets::{MaskedStream, Secrets},
};

const TAIL_BYTES: usize = 2048;
const TAIL_LINES: usize = 15;

/// The error that unwinds an attempt whose stop flag was raised.
#[derive(Debug, thiserror::Error)]
#[error("the run was stopped")]
pub struct Stopped;

pub struct Shell {
    pub cell: Cell,
    pub log: Log,
    pub secrets: Secrets,
    pub stop: StopFlag,
    pub folder: PathBuf,
    /// The sandbox of the last command, with nothing left running in it.
    pub idle: RefCell<Option<Process>>,
}

pub struct Step<'a> {
    /// What the log and messages call it.
    pub name: &'a str,
    pub command: &'a str,
    pub environment: &'a Environment,
    pub timeout: Duration,
}

pub struct Ran {
    pub ending: Ending,
    /// The last lines of its output.
    pub tail: String,
    pub was_suspended: bool,
    timeout: Duration,
}

impl fmt::Display for Ran {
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

impl Ran {
    /// `headline`, then the end of the output.
    pub fn explain(&self, headline: impl fmt::Display) -> String {
        format!("{headline}\n{}", self.tail).trim_end().to_owned()
    }

    /// A failure that came with a sleep of the machine says nothing about the agent.
    pub fn unless_suspended(&self) -> Result<(), RunError> {
        if self.was_suspended {
            return Err(RunError::new(
                ErrorKind::Suspended,
                "the machine slept during the run; keep it awake",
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
}

impl<'a> Recorder<'a> {
    fn new(log: &'a Log, secrets: &Secrets, next: Option<&'a mut dyn Watcher>) -> Self {
        Self {
            log,
            streams: [secrets.stream(), secrets.stream()],
            tail: Tail::new(TAIL_BYTES),
            next,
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
        self.next.as_mut().is_some_and(|next| next.has_seen_enough())
    }

    fn excused(&self) -> Duration {
        self.next.as_ref().map_or(Duration::ZERO, |next| next.excused())
    }
}

impl Shell {
    fn job<'a>(&'a self, step: &Step<'a>) -> Job<'a> {
        Job {
            command: step.command,
            folder: &self.folder,
            environment: step.environment,
            input: None,
            split_streams: false,
            keeps_services: false,
        }
    }

    fn launch(
        &self,
        step: &Step,
        job: &Job,
        watcher: Option<&mut dyn Watcher>,
    ) -> Result<(Ran, Process)> {
        if self.stop.is_raised() {
            return Err(Stopped.into());
        }
        let mut heading = format!("{}: {}", step.name, step.command);
        self.secrets.mask_text(&mut heading);
        self.log.note(&clip(&heading, 2000));
        let mut recorder =
            Recorder::new(&self.log, &self.secrets, watcher.map(|watcher| watcher as _));
        let mut process = self.cell.spawn(job, self.idle.take())?;
        let ending = process.wait(step.timeout, &self.stop, &mut recorder);
        let tail = recorder.finish();
        let ending = ending.with_context(|| format!("{} broke down. {tail}", step.name))?;
        let ran = Ran { ending, tail, was_suspended: process.was_suspended, timeout: step.timeout };
        self.log.note(&format!("{} {ran}", step.name));
        Ok((ran, process))
    }

    fn complete(&self, step: &Step, job: &Job, watcher: Option<&mut dyn Watcher>) -> Result<Ran> {
        let (ran, process) = self.launch(step, job, watcher)?;
        self.idle.replace(matches!(ran.ending, Ending::Exited(_)).then_some(process));
        Ok(ran)
    }

    /// Fails with [`Stopped`] if the attempt is stopped meanwhile.
    pub fn run(&self, step: &Step, watcher: Option<&mut dyn Watcher>) -> Result<Ran> {
        let ran = self.complete(step, &self.job(step), watcher)?;
        if ran.ending == Ending::Stopped { Err(Stopped.into()) } else { Ok(ran) }
    }

    /// Returns even for an agent that was stopped, since what it spent still counts.
    pub fn run_agent(
        &self,
        step: &Step,
        input: Option<&Path>,
        watcher: Option<&mut dyn Watcher>,
    ) -> Result<Ran> {
        self.complete(step, &Job { input, split_streams: true, ..self.job(step) }, watcher)
    }

    /// Runs a step without which the agent would have no fair chance.
    pub fn require(&self, step: &Step, kind: ErrorKind) -> Result<()> {
        let ran = self.run(step, None)?;
        // Its sandbox holds on to folders that a restore may replace, and has a /dev/shm of its own.
        self.idle.take();
        require_success(step, &ran, kind)
    }

    /// What the step leaves running lives until the returned value is dropped.
    pub fn start_services(&self, step: &Step) -> Result<Services> {
        let (ran, mut process) =
            self.launch(step, &Job { keeps_services: true, ..self.job(step) }, None)?;
        require_success(step, &ran, ErrorKind::BeforeRun)?;
        let done = StopFlag::default();
        let (log, secrets, flag) = (self.log.clone(), self.secrets.clone(), done.clone());
        let attendant = std::thread::spawn(move || {
            let mut recorder = Recorder::new(&log, &secrets, None);
            process.attend_services(&flag, &mut recorder).ok();
            recorder.finish();
        });
        Ok(Services { done, attendant: Some(attendant) })
    }
}

fn require_success(step: &Step, ran: &Ran, kind: ErrorKind) -> Result<()> {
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

pub struct Services {
    done: StopFlag,
    attendant: Option<JoinHandle<()>>,
}

impl Drop for Services {
    fn drop(&mut self) {
        self.done.raise();
        self.attendant.take().map(JoinHandle::join);
    }
}
