//! The process that stands between the worker and a session's commands.
//!
//! It is this same program, started with one private argument. Orphans are handed to it, so it
//! can end everything that a command started, even after the worker has been killed.

use std::{
    fs,
    fs::File,
    io::{
        Write, {self},
    },
    net::{Ipv4Addr, TcpListener},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Command, Stdio},
    sync::mpsc::{
        Receiver, Sender, {self},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::{
    io::ioctl_fionbio,
    process::{Pid, Resource, Rlimit, Signal, getpid, getrlimit, setrlimit, setsid},
};

use super::{
    Job, RunLimits,
    backends::{IN_MEMORY, Restriction},
    limits::LOOK_EVERY,
    messages::{CommandExit, CommandReport, Message, Request},
    platform,
    process_tree::ProcessTree,
};

pub const SUPERVISOR_ARGUMENT: &str = "--supervise";
/// How long a service gets to release what the kernel would not, such as shared memory.
const SERVICE_GRACE: Duration = Duration::from_secs(3);

enum Event {
    Requested(Box<Request>, Vec<OwnedFd>),
    CommandEnded(CommandExit),
    SocketClosed,
}

/// Every program that holds a worker calls this first. In a supervisor it does not return.
pub fn supervise_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == SUPERVISOR_ARGUMENT) {
        std::process::exit(i32::from(supervise().is_err()));
    }
}

fn supervise() -> Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Leaves the user's terminal behind. It fails only where a launcher has already done so.
    setsid().ok();
    platform::adopt_orphans()?;
    let (sender, events) = mpsc::channel();
    read_requests(socket.try_clone()?, sender.clone());
    let mut supervisor =
        Supervisor { socket, sender, events, tree: ProcessTree::default(), is_cut_off: false };
    while !supervisor.is_cut_off
        && let Ok(Event::Requested(request, streams)) = supervisor.events.recv()
    {
        match *request {
            Request::Run { job, restriction, limits, keeps_services } => {
                supervisor.run(&job, restriction.as_ref(), limits, keeps_services)
            }
            Request::Listen(port) => match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
                Ok(listener) => None::<String>.send(&supervisor.socket, &[listener.as_fd()])?,
                Err(error) => Some(error.to_string()).send(&supervisor.socket, &[])?,
            },
            Request::Nest => supervisor.tree.spare(start_nested(streams)?),
            Request::Kill => {}
        }
    }
    supervisor.tree.wait_for_spared();
    Ok(())
}

struct Supervisor {
    socket: UnixStream,
    sender: Sender<Event>,
    events: Receiver<Event>,
    tree: ProcessTree,
    /// Whether the worker has closed the socket.
    is_cut_off: bool,
}

impl Supervisor {
    fn run(
        &mut self,
        job: &Job,
        restriction: Option<&Restriction>,
        limits: Option<RunLimits>,
        keeps_services: bool,
    ) {
        let (started, stray_packets) = (Instant::now(), platform::stray_packets());
        let mut report = CommandReport {
            exit: CommandExit::NotStarted(String::new()),
            elapsed: Duration::ZERO,
            was_killed: false,
            was_frozen: false,
            left_files: false,
            limit_reached: None,
            tried_network: false,
        };
        let command = match within_task_limit(limits, || start(job, restriction)) {
            Ok(command) => command,
            Err(error) => {
                let exit = CommandExit::NotStarted(format!("{error:#}"));
                return self.answer(&CommandReport { exit, ..report });
            }
        };
        self.wait_for(command, limits, &mut report);
        report.elapsed = started.elapsed();
        report.tried_network = !matches!(report.exit, CommandExit::Code(0))
            && platform::stray_packets() > stray_packets;
        if keeps_services {
            self.answer(&report);
            // Services leave orphans too, and nothing else reaps them meanwhile.
            while !self.is_cut_off {
                let event = self.events.recv_timeout(Duration::from_millis(50));
                self.is_cut_off = matches!(event, Ok(Event::SocketClosed));
                self.tree.reap();
            }
            self.tree.end(command, Signal::TERM, Some(SERVICE_GRACE));
            self.tree.end(command, Signal::KILL, None);
        } else {
            self.tree.end(command, Signal::KILL, None);
            let holds_any = |folder| fs::read_dir(folder).is_ok_and(|mut it| it.next().is_some());
            report.left_files = IN_MEMORY.into_iter().any(holds_any);
            self.answer(&report);
        }
    }

    fn wait_for(&mut self, command: Pid, limits: Option<RunLimits>, report: &mut CommandReport) {
        let (tree, sender) = (self.tree.clone(), self.sender.clone());
        thread::spawn(move || sender.send(Event::CommandEnded(tree.wait_for(command))));
        let mut pause = LOOK_EVERY;
        loop {
            let Ok(event) = self.events.recv_timeout(pause) else {
                let looked = Instant::now();
                let reached = limits.and_then(|limits| limits.enforce(command));
                report.limit_reached = report.limit_reached.or(reached);
                // Among many processes a look takes long.
                pause = (looked.elapsed() * 50).clamp(LOOK_EVERY, LOOK_EVERY * 10);
                continue;
            };
            match event {
                Event::CommandEnded(exit) => return report.exit = exit,
                // The worker awaits each answer, so any request before it is the one to kill.
                Event::Requested(..) => {}
                Event::SocketClosed => self.is_cut_off = true,
            }
            report.was_killed = true;
            report.was_frozen |= platform::has_stopped_process(command);
            ProcessTree::kill_command(command);
        }
    }

    /// If the worker has gone, the closed socket says so next.
    fn answer(&mut self, report: &CommandReport) {
        serde_json::to_vec(report).map(|json| self.socket.write_all(&json)).ok();
    }
}

/// A fork bomb can outrun any look. In namespaces of its own the kernel counts a session's threads
/// and processes, unless root started it, and so can stop one a good way past the run's limit.
fn within_task_limit<T>(limits: Option<RunLimits>, start: impl FnOnce() -> Result<T>) -> Result<T> {
    const THREADS: u64 = 8192;
    let Some(limits) = limits.filter(|_| getpid().is_init()) else { return start() };
    let (own, most) = (getrlimit(Resource::Nproc), u64::from(limits.processes) + THREADS);
    setrlimit(
        Resource::Nproc,
        Rlimit { current: Some(own.current.map_or(most, |it| it.min(most))), ..own },
    )?;
    let started = start();
    setrlimit(Resource::Nproc, own)?;
    started
}

fn start(job: &Job, restriction: Option<&Restriction>) -> Result<Pid> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(&job.command).current_dir(&job.folder).process_group(0);
    shell.env_clear().envs(&job.variables);
    shell.stdin(
        job.input.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from),
    );
    // A command may have left a pipe that it shares with later ones in non-blocking mode.
    ioctl_fionbio(io::stdout(), false)?;
    ioctl_fionbio(io::stderr(), false)?;
    if !job.split_streams {
        shell.stderr(io::stdout());
    }
    let child = match restriction {
        Some(restriction) => restriction.spawn(shell)?,
        None => shell.spawn()?,
    };
    Ok(Pid::from_child(&child))
}

fn start_nested(streams: Vec<OwnedFd>) -> Result<Pid> {
    let [input, output, errors] =
        <[_; 3]>::try_from(streams).ok().context("a stream is missing")?;
    let mut nested = Command::new(std::env::args_os().next().unwrap_or_default());
    nested.arg(SUPERVISOR_ARGUMENT).stdin(input).stdout(output).stderr(errors);
    Ok(Pid::from_child(&nested.spawn()?))
}

fn read_requests(socket: UnixStream, sender: Sender<Event>) {
    thread::spawn(move || {
        while let Ok((request, streams)) = Request::receive(&socket) {
            sender.send(Event::Requested(request.into(), streams))?;
        }
        sender.send(Event::SocketClosed)
    });
}
