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
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::{
    io::ioctl_fionbio,
    process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, setsid, wait},
};
use serde::{Deserialize, Serialize};

use super::{Environment, platform};

pub const SUPERVISOR_ARGUMENT: &str = "--supervise";

/// How long a service gets to release what the kernel would not, such as shared memory.
const SERVICE_GRACE: Duration = Duration::from_secs(3);

/// A line on the supervisor's standard input, so that no secret is in its arguments.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub command: String,
    pub folder: PathBuf,
    pub environment: Environment,
    pub input: Option<PathBuf>,
    pub split_streams: bool,
    pub keeps_services: bool,
    pub landlock: Option<platform::LandlockRules>,
}

/// The answer to each, on the same socket.
#[derive(Serialize, Deserialize)]
pub enum Exit {
    Code(u8),
    Signal(i32),
    NotStarted(String),
}

enum Event {
    Requested(Box<Request>),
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

/// Takes one command after another, which spares each the start of a sandbox.
fn supervise() -> Result<()> {
    let mut lifeline = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut answer = |exit: &Exit| Ok(lifeline.write_all(&serde_json::to_vec(exit)?)?);
    // Leaves the user's terminal behind. It fails only where a launcher has already done so.
    setsid().ok();
    let (sender, events) = mpsc::channel();
    read_requests(sender.clone());

    while let Ok(Event::Requested(request)) = events.recv() {
        let command = match start(&request) {
            Ok(command) => command,
            Err(error) => return answer(&Exit::NotStarted(format!("{error:#}"))),
        };
        reap(command, sender.clone());
        let mut family =
            Family { command, events: &events, exit: None, is_empty: false, is_cut_off: false };
        family.wait_until(|family| family.exit.is_some());
        if let Some(exit) = family.exit.as_ref().filter(|_| request.keeps_services) {
            let answered = answer(exit);
            family.wait_until(|family| family.is_cut_off);
            family.signal_until_empty(Signal::TERM, Some(SERVICE_GRACE));
            family.signal_until_empty(Signal::KILL, None);
            return answered;
        }
        family.signal_until_empty(Signal::KILL, None);
        answer(&family.exit.unwrap_or(Exit::Signal(Signal::KILL.as_raw())))?;
        if family.is_cut_off {
            break;
        }
    }
    Ok(())
}

fn start(request: &Request) -> Result<Pid> {
    platform::adopt_orphans()?;
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(&request.command).current_dir(&request.folder).process_group(0);
    shell.env_clear().envs(&request.environment);
    shell.stdin(
        request.input.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from),
    );
    // A command may have left a pipe that it shares with later ones in non-blocking mode.
    ioctl_fionbio(io::stdout(), false)?;
    ioctl_fionbio(io::stderr(), false)?;
    if !request.split_streams {
        shell.stderr(io::stdout());
    }
    let child = match &request.landlock {
        Some(rules) => rules.spawn(shell)?,
        None => shell.spawn()?,
    };
    Ok(Pid::from_child(&child))
}

fn read_requests(sender: Sender<Event>) {
    thread::spawn(move || {
        let lines = io::stdin().lock().lines();
        for request in lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            sender.send(Event::Requested(request))?;
        }
        sender.send(Event::LifelineClosed)
    });
}

fn reap(command: Pid, sender: Sender<Event>) {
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
}

/// The command and everything descended from it.
struct Family<'a> {
    command: Pid,
    events: &'a Receiver<Event>,
    exit: Option<Exit>,
    is_empty: bool,
    is_cut_off: bool,
}

impl Family<'_> {
    fn note(&mut self, event: Event) {
        match event {
            Event::CommandEnded(exit) => self.exit = Some(exit),
            Event::NothingLeft => self.is_empty = true,
            // The worker awaits each answer, so a request out of turn is not to be obeyed.
            Event::LifelineClosed | Event::Requested(_) => self.is_cut_off = true,
        }
    }

    /// It also returns once the lifeline has closed.
    fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self)
            && !self.is_cut_off
            && let Ok(event) = self.events.recv()
        {
            self.note(event);
        }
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
