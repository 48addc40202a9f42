//! The worker's end of a supervisor.

use std::{
    io::{
        PipeReader, Read, {self},
    },
    net::{Shutdown, TcpListener},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::{Child, Command},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use thunderjar_common::{
    limits::CHUNK_BYTES,
    process::{Ending, Stream, Watcher},
};

use super::{
    Limit,
    messages::{CommandExit, CommandReport, Message, Request},
};

const POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// A longer gap between two polls means that the machine slept or the worker was stopped.
const LONGEST_AWAKE_GAP: Duration = Duration::from_secs(5);
/// A command that ends by itself this soon after its deadline was in time.
const DEADLINE_GRACE: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
pub struct StopFlag(Arc<AtomicBool>);

impl StopFlag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Dropping it ends every process below the supervisor, and waits until they are gone.
pub struct Control {
    /// `None` for a supervisor that another one started.
    child: Option<Child>,
    /// The supervisor reports on this, and takes its closing as the order to kill. The kernel
    /// closes it too if the worker dies.
    socket: UnixStream,
    pipes: Vec<(Stream, PipeReader)>,
    buffer: Vec<u8>,
    /// Whether the machine slept during the last command, which does not count against its deadline.
    /// Also whether it timed out while the worker was stopped, and so could not take its output.
    pub was_suspended: bool,
    /// Whether the last command timed out with one of its processes stopped.
    pub was_frozen: bool,
    /// Of the last command.
    pub limit_reached: Option<Limit>,
    /// Whether that failed, and some packet found no way out meanwhile.
    pub tried_network: bool,
    pub(super) left_files: bool,
    /// Whether the supervisor has stopped answering.
    pub(super) is_broken: bool,
}

impl Control {
    /// `start` starts a supervisor with these standard streams.
    fn connect(start: impl FnOnce([OwnedFd; 3]) -> io::Result<Option<Child>>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let ((output, output_writer), (errors, error_writer)) = (io::pipe()?, io::pipe()?);
        Ok(Self {
            child: start([theirs.into(), output_writer.into(), error_writer.into()])?,
            socket,
            pipes: vec![(Stream::Output, output), (Stream::Error, errors)],
            buffer: vec![0; CHUNK_BYTES],
            was_suspended: false,
            was_frozen: false,
            limit_reached: None,
            tried_network: false,
            left_files: false,
            is_broken: false,
        })
    }

    pub(super) fn launch(
        mut launcher: Command,
        spawn: impl FnOnce(Command) -> io::Result<Child>,
    ) -> io::Result<Self> {
        Self::connect(move |[input, output, errors]| {
            launcher.stdin(input).stdout(output).stderr(errors);
            spawn(launcher).map(Some)
        })
    }

    /// A listener in the supervisor's network, on which the worker accepts.
    pub(super) fn listen(&mut self, port: u16) -> Result<TcpListener> {
        let asked = Request::Listen(port).send(&self.socket, &[]);
        let Ok((error, mut listeners)) =
            asked.and_then(|()| Option::<String>::receive(&self.socket))
        else {
            let mut output = Vec::new();
            self.drain(&mut output)?;
            bail!("{}", String::from_utf8_lossy(&output).trim());
        };
        let why = || {
            format!(
                "cannot listen on port {port} of the run's network: {}",
                error.unwrap_or_default()
            )
        };
        listeners.pop().map(TcpListener::from).with_context(why)
    }

    /// A second supervisor, below this one.
    pub(super) fn nest(&self) -> io::Result<Self> {
        Self::connect(|streams| {
            Request::Nest.send(&self.socket, &streams.each_ref().map(AsFd::as_fd)).map(|()| None)
        })
    }

    /// Any earlier command must have been waited for.
    pub(super) fn start(&mut self, request: &Request) {
        (self.was_suspended, self.was_frozen) = (false, false);
        // If the launcher has already failed, its output says why, and `wait` reports that.
        request.send(&self.socket, &[]).ok();
    }

    /// Passes on output for one moment. Returns whether the supervisor has reported, and
    /// whether there was output.
    fn pump(&mut self, timeout: &Timespec, watcher: &mut dyn Watcher) -> io::Result<(bool, bool)> {
        let pipes = self.pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN));
        let mut polled: Vec<_> = pipes.chain([PollFd::new(&self.socket, PollFlags::IN)]).collect();
        rustix::io::retry_on_intr(|| poll(&mut polled, Some(timeout)))?;
        let mut ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
        let reported = ready.pop() == Some(true);
        for index in (0..ready.len()).rev().filter(|&index| ready[index]) {
            let (stream, pipe) = &mut self.pipes[index];
            match pipe.read(&mut self.buffer)? {
                0 => drop(self.pipes.remove(index)),
                length => watcher.output(*stream, &self.buffer[..length]),
            }
        }
        Ok((reported, ready.contains(&true)))
    }

    /// Waits for the command. Unless it keeps services, all its processes are dead on return.
    pub fn wait(
        &mut self,
        timeout: Duration,
        stop: &StopFlag,
        watcher: &mut dyn Watcher,
    ) -> Result<Ending> {
        let (mut awake, mut last) = (Duration::ZERO, (Instant::now(), SystemTime::now()));
        let (mut cut_short, mut was_stalled) = (None, false);
        self.is_broken = true;
        loop {
            let (has_reported, _) = self.pump(&POLL, watcher)?;
            // Of the two clocks, only the second goes on while the machine sleeps.
            let (steady, wall) = (last.0.elapsed(), last.1.elapsed().unwrap_or_default());
            last = (Instant::now(), SystemTime::now());
            self.was_suspended |= wall > steady + LONGEST_AWAKE_GAP;
            was_stalled |= steady > LONGEST_AWAKE_GAP;
            awake += steady;
            if has_reported {
                break;
            }
            if cut_short.is_none() {
                let reasons = [
                    (stop.is_raised(), Ending::Stopped),
                    (watcher.has_seen_enough(), Ending::Dismissed),
                    (awake.saturating_sub(watcher.excused()) > timeout, Ending::TimedOut),
                ];
                cut_short =
                    reasons.into_iter().find_map(|(applies, ending)| applies.then_some(ending));
                if cut_short.is_some() {
                    Request::Kill.send(&self.socket, &[]).ok();
                }
            }
        }
        let mut reports = serde_json::Deserializer::from_reader(&self.socket).into_iter();
        let report: Option<CommandReport> = reports.next().and_then(Result::ok);
        self.drain(watcher)?;
        self.is_broken = report.is_none();
        let Some(report) = report else {
            return cut_short.context("the sandbox ended without a report");
        };
        self.left_files = report.left_files;
        (self.limit_reached, self.tried_network) = (report.limit_reached, report.tried_network);
        let is_late = report.elapsed.saturating_sub(watcher.excused()) > timeout + DEADLINE_GRACE;
        let cut_short = cut_short.filter(|ending| *ending != Ending::TimedOut || report.was_killed);
        let ending = match (cut_short, report.exit) {
            (Some(ending), _) => ending,
            (_, CommandExit::NotStarted(why)) => bail!("the command could not start: {why}"),
            _ if is_late => Ending::TimedOut,
            (_, CommandExit::Code(code)) => Ending::Exited(code),
            (_, CommandExit::Signal(signal)) => Ending::Signalled(signal),
        };
        if ending == Ending::TimedOut {
            self.was_suspended |= was_stalled;
            self.was_frozen = report.was_frozen;
        }
        Ok(ending)
    }

    /// Orders the supervisor to end its processes, and does not wait for that.
    pub(super) fn cut_off(&mut self) {
        self.socket.shutdown(Shutdown::Write).ok();
        self.pipes.clear();
    }

    /// Reads what is waiting. A service may go on writing, so there is a bound.
    fn drain(&mut self, watcher: &mut dyn Watcher) -> io::Result<()> {
        const LARGEST_PIPE: usize = 1 << 20;
        for _ in 0..=LARGEST_PIPE / CHUNK_BYTES {
            if !self.pump(&Timespec::default(), watcher)?.1 {
                break;
            }
        }
        Ok(())
    }

    /// Passes on the output of the services that the command left, until `done` is raised.
    pub fn follow_services(
        &mut self,
        done: &StopFlag,
        watcher: &mut dyn Watcher,
    ) -> io::Result<()> {
        while !done.is_raised() && !self.pump(&POLL, watcher)?.0 {}
        self.drain(watcher)
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        self.cut_off();
        match &mut self.child {
            Some(child) => drop(child.wait()),
            // Its end of the socket closes as it exits.
            None => drop(io::copy(&mut &self.socket, &mut io::sink())),
        }
    }
}
