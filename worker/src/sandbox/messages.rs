//! What the worker and a supervisor say to each other, on the socket that is the supervisor's
//! standard input. So no secret is in any program's arguments.

use std::{
    io::{
        IoSlice, IoSliceMut, Read, Write, {self},
    },
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
    time::Duration,
};

use rustix::{
    io::{FdFlags, fcntl_setfd, retry_on_intr},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use thunderjar_common::process::EnvVars;

use super::{Limit, RunLimits, backends::Restriction};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    /// For `sh -c`.
    pub command: String,
    pub folder: PathBuf,
    /// All of them: nothing else is inherited.
    pub variables: EnvVars,
    /// Without a file, standard input is at its end.
    pub input: Option<PathBuf>,
    /// Whether standard error is told apart from standard output.
    pub split_streams: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// With `keeps_services`, what the command leaves running lives until the socket closes.
    Run {
        job: Job,
        restriction: Option<Restriction>,
        limits: Option<RunLimits>,
        keeps_services: bool,
    },
    /// Listen on this port of the session's own loopback. The answer is an error or `None`, and the listener comes with it.
    Listen(u16),
    /// Kill the command and all that it started. If it has ended meanwhile, this does nothing.
    Kill,
    /// Start a supervisor for the services. Its three standard streams come with the request.
    Nest,
}

/// The answer to each `Run`.
#[derive(Serialize, Deserialize)]
pub struct CommandReport {
    pub exit: CommandExit,
    /// The worker cannot time it, since the worker may have been stopped meanwhile.
    pub elapsed: Duration,
    /// Whether it still ran when the worker asked to kill it.
    pub was_killed: bool,
    /// Whether one of its processes stood stopped by a signal then.
    pub was_frozen: bool,
    /// Whether the folders in memory hold anything, which no restore would remove.
    pub left_files: bool,
    pub limit_reached: Option<Limit>,
    /// Whether it tried to leave the session's own network by another way than the proxy.
    pub tried_network: bool,
}

#[derive(Serialize, Deserialize)]
pub enum CommandExit {
    Code(u8),
    Signal(i32),
    NotStarted(String),
}

const STREAMS_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

impl Message for Request {}

impl Message for Option<String> {}

/// What can carry descriptors.
pub trait Message: Serialize + DeserializeOwned {
    /// Its length comes first, and carries the `streams`.
    fn send(&self, mut socket: &UnixStream, streams: &[BorrowedFd]) -> io::Result<()> {
        let json = serde_json::to_vec(self)?;
        let mut space = [MaybeUninit::uninit(); STREAMS_SPACE];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !streams.is_empty() {
            attached.push(SendAncillaryMessage::ScmRights(streams));
        }
        let length = json.len().to_ne_bytes();
        retry_on_intr(|| {
            sendmsg(socket, &[IoSlice::new(&length)], &mut attached, SendFlags::empty())
        })?;
        socket.write_all(&json)
    }

    fn receive(mut socket: &UnixStream) -> io::Result<(Self, Vec<OwnedFd>)> {
        let (mut length, mut space) =
            (0usize.to_ne_bytes(), [MaybeUninit::uninit(); STREAMS_SPACE]);
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut attached, RecvFlags::empty())
        })?;
        socket.read_exact(&mut length[received.bytes..])?;
        let mut streams = Vec::new();
        for message in attached.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                streams.extend(descriptors);
            }
        }
        streams.iter().try_for_each(|stream| fcntl_setfd(stream, FdFlags::CLOEXEC))?;
        let mut json = vec![0; usize::from_ne_bytes(length)];
        socket.read_exact(&mut json)?;
        Ok((serde_json::from_slice(&json)?, streams))
    }
}
