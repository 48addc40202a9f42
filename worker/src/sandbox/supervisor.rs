//! The process that stands between the worker and a command.
//!
//! It is this same program, started with one private argument. Orphans are handed to it, so it
//! can end everything that the command started, even after the worker has been killed.

use std::{
    fs::File,
    io::{self, BufRead, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    path::PathBuf,
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, setsid, wait};
use serde::{Deserialize, Serialize};

use super::{Environment, platform};

pub const SUPERVISOR_ARGUMENT: &str = "--supervise-one-phase";

/// How long a service gets to release what the kernel would not, such as shared memory.
const SERVICE_GRACE: Duration = Duration::from_secs(3);

/// The first line on the supervisor's standard input, so that no secret is in its arguments.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub command: String,
    pub folder: PathBuf,
    pub environment: Environment,
    pub input: Option<PathBuf>,
    pub keeps_services: bool,
    pub landlock: Option<platform::LandlockRules>,
}

/// Its one answer, on the same socket.
#[derive(Serialize, Deserialize)]
pub enum Exit {
    Code(u8),
    Signal(i32),
    NotStarted(String),
}

enum Event {
    CommandEnded(Exit),
    NothingLeft,
    LifelineClosed,
}

/// Every binary that holds a worker calls this first. In a supervisor it does not return.
pub fn supervise_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == SUPERVISOR_ARGUMENT) {
        std::process::exit(i32::from(supervise().is_err()));
    }
}

fn supervise() -> Result<()> {
    let mut lifeline = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut answer = |exit: &Exit| Ok(lifeline.write_all(&serde_json::to_vec(exit)?)?);
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    // Leaves the user's terminal behind. It fails only where a launcher has already done so.
    setsid().ok();
    let command = match start(&request) {
        Ok(command) => command,
        Err(error) => return answer(&Exit::NotStarted(format!("{error:#}"))),
    };
    let events = events(command);
    let mut family = Family { command, events, exit: None, is_empty: false };
    let command_ended = family.wait_until(|event| !matches!(event, Event::NothingLeft));
    if let Some(exit) = family.exit.as_ref().filter(|_| request.keeps_services && command_ended) {
        let answered = answer(exit);
        family.wait_until(|event| matches!(event, Event::LifelineClosed));
        family.signal_until_empty(Signal::TERM, Some(SERVICE_GRACE));
        family.signal_until_empty(Signal::KILL, None);
        return answered;
    }
    family.signal_until_empty(Signal::KILL, None);
    answer(&family.exit.unwrap_or(Exit::Signal(Signal::KILL.as_raw())))
}

fn start(request: &Request) -> Result<Pid> {
    platform::adopt_orphans()?;
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(&request.command).current_dir(&request.folder).process_group(0);
    shell.env_clear().envs(&request.environment);
    shell.stdin(
        request.input.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from),
    );
    let child = match &request.landlock {
        Some(rules) => rules.spawn(shell)?,
        None => shell.spawn()?,
    };
    Ok(Pid::from_child(&child))
}

fn events(command: Pid) -> Receiver<Event> {
    let (sender, events) = mpsc::channel();
    let on_close = sender.clone();
    thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        on_close.send(Event::LifelineClosed)
    });
    thread::spawn(move || {
        while let Ok(Some((pid, status))) = rustix::io::retry_on_intr(|| wait(WaitOptions::empty()))
        {
            if pid == command {
                let code = status.exit_status().map(|code| Exit::Code(code as u8));
                sender.send(Event::CommandEnded(
                    code.unwrap_or(Exit::Signal(status.terminating_signal().unwrap_or(0))),
                ))?;
            }
        }
        sender.send(Event::NothingLeft)
    });
    events
}

/// The command and everything descended from it.
struct Family {
    command: Pid,
    events: Receiver<Event>,
    exit: Option<Exit>,
    is_empty: bool,
}

impl Family {
    fn note(&mut self, event: Event) {
        match event {
            Event::CommandEnded(exit) => self.exit = Some(exit),
            Event::NothingLeft => self.is_empty = true,
            Event::LifelineClosed => {}
        }
    }

    /// Returns whether the lifeline is still open.
    fn wait_until(&mut self, is_awaited: impl Fn(&Event) -> bool) -> bool {
        while let Ok(event) = self.events.recv() {
            let (done, open) = (is_awaited(&event), !matches!(event, Event::LifelineClosed));
            self.note(event);
            if done {
                return open;
            }
        }
        false
    }

    /// A killed parent hands us its children, so this goes on until there are none.
    fn signal_until_empty(&mut self, signal: Signal, patience: Option<Duration>) {
        let started = Instant::now();
        let mut told = Vec::new();
        while !self.is_empty && patience.is_none_or(|patience| started.elapsed() < patience) {
            match self.events.recv_timeout(Duration::from_millis(1)) {
                Ok(event) => self.note(event),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    for child in platform::children() {
                        if signal == Signal::KILL || !told.contains(&child) {
                            kill_process(child, signal).ok();
                            told.push(child);
                        }
                    }
                    if self.exit.is_none() {
                        kill_process_group(self.command, signal).ok();
                    }
                }
            }
        }
        if !platform::ADOPTS_ORPHANS {
            kill_process_group(self.command, signal).ok();
        }
    }
}
