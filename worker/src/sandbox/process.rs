//! The worker's end of a supervised command.

use std::{
    io::{self, PipeReader, Read, Write},
    net::Shutdown,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use thunderjar_common::limits::CHUNK_BYTES;

use super::supervisor::{Exit, Request};

const POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// A longer gap between two polls means that the machine slept or the worker was stopped.
const LONGEST_AWAKE_GAP: Duration = Duration::from_secs(5);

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(u8),
    Signalled(i32),
    TimedOut,
    /// The stop flag was raised.
    Stopped,
    /// The [`Watcher`] had seen enough.
    Dismissed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Error,
}

/// Receives a process's output as it comes.
pub trait Watcher {
    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// Asked many times a second. True ends the process.
    fn has_seen_enough(&mut self) -> bool {
        false
    }

    /// Time that does not count against the deadline.
    fn excused(&self) -> Duration {
        Duration::ZERO
    }
}

/// Dropping it ends every process that the command started, and waits until they are gone.
pub struct Process {
    supervisor: Child,
    /// The supervisor reports on this, and takes its closing as the order to kill. The kernel
    /// closes it too if the worker dies.
    lifeline: UnixStream,
    pipes: Vec<(Stream, PipeReader)>,
    buffer: Vec<u8>,
    /// Whether the machine slept while it ran. That time does not count against the deadline.
    pub was_suspended: bool,
}

impl Process {
    pub(super) fn launch(mut launcher: Command) -> Result<Self> {
        let (lifeline, theirs) = UnixStream::pair()?;
        let ((output, output_writer), (errors, error_writer)) = (io::pipe()?, io::pipe()?);
        let supervisor = launcher
            .stdin(OwnedFd::from(theirs))
            .stdout(output_writer)
            .stderr(error_writer)
            .spawn()?;
        let pipes = vec![(Stream::Output, output), (Stream::Error, errors)];
        Ok(Self { supervisor, lifeline, pipes, buffer: vec![0; CHUNK_BYTES], was_suspended: false })
    }

    /// Any earlier command must have ended by itself, and kept no services.
    pub(super) fn start(&mut self, request: &Request) -> Result<()> {
        self.was_suspended = false;
        // If the launcher has already failed, its output says why, and `wait` reports that.
        self.lifeline.write_all(&[serde_json::to_vec(request)?.as_slice(), b"\n"].concat()).ok();
        Ok(())
    }

    /// Passes on output for one moment. Returns whether the supervisor has reported, and
    /// whether there was output.
    fn pump(&mut self, timeout: &Timespec, watcher: &mut dyn Watcher) -> io::Result<(bool, bool)> {
        let pipes = self.pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN));
        let mut polled: Vec<_> =
            pipes.chain([PollFd::new(&self.lifeline, PollFlags::IN)]).collect();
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
        let mut cut_short = None;
        while !self.pump(&POLL, watcher)?.0 {
            let gaps = (last.0.elapsed(), last.1.elapsed().unwrap_or_default());
            last = (Instant::now(), SystemTime::now());
            if gaps.0.max(gaps.1) > LONGEST_AWAKE_GAP {
                self.was_suspended = true;
            } else {
                awake += gaps.0;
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
                    self.lifeline.shutdown(Shutdown::Write)?;
                }
            }
        }
        self.was_suspended |= last.1.elapsed().unwrap_or_default() > LONGEST_AWAKE_GAP;
        let exit = serde_json::Deserializer::from_reader(&self.lifeline).into_iter::<Exit>().next();
        self.drain(watcher)?;
        match (cut_short, exit) {
            (Some(ending), _) => Ok(ending),
            (_, Some(Ok(Exit::Code(code)))) => Ok(Ending::Exited(code)),
            (_, Some(Ok(Exit::Signal(signal)))) => Ok(Ending::Signalled(signal)),
            (_, Some(Ok(Exit::NotStarted(why)))) => bail!("the command could not start: {why}"),
            _ => bail!("the sandbox ended without a report"),
        }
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
    pub fn attend_services(
        &mut self,
        done: &StopFlag,
        watcher: &mut dyn Watcher,
    ) -> io::Result<()> {
        while !done.is_raised() && !self.pump(&POLL, watcher)?.0 {}
        self.drain(watcher)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.lifeline.shutdown(Shutdown::Both).ok();
        self.pipes.clear();
        self.supervisor.wait().ok();
    }
}
