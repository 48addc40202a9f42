//! What can go wrong around a command, and so make it fail through no fault of its own.

use std::{fmt, path::Path};

use rustix::process::Signal;
use thunderjar_common::process::Ending;

/// With less room than this, a disk is taken to have refused a write.
const FULL_BYTES: u64 = 4 << 20;
/// What people, shutdowns and the kernel send. A crash has others.
const OUTSIDE_SIGNALS: [Signal; 4] = [Signal::KILL, Signal::TERM, Signal::HUP, Signal::INT];

#[derive(Clone, Copy, PartialEq)]
pub enum Disturbance {
    FullDisk,
    Sleep,
    Signal(i32),
    Frozen,
    OutOfMemory,
}

impl Disturbance {
    /// A shell reports a signal as an exit code.
    pub fn of_signal(ending: Ending) -> Option<Self> {
        let signal = match ending {
            Ending::Signalled(signal) => signal,
            Ending::Exited(code) => i32::from(code) - 128,
            _ => return None,
        };
        OUTSIDE_SIGNALS.iter().any(|it| it.as_raw() == signal).then_some(Self::Signal(signal))
    }
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FullDisk => write!(f, "the disk was full"),
            Self::Sleep => write!(f, "the machine slept, or the worker was stopped"),
            Self::Signal(signal) => {
                write!(f, "it got signal {signal}, which Thunderjar did not send")
            }
            Self::Frozen => write!(f, "a signal had stopped one of its processes"),
            Self::OutOfMemory => write!(f, "the machine ran out of memory"),
        }
    }
}

pub fn is_disk_full(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        disk.f_bavail * disk.f_frsize < FULL_BYTES || disk.f_files > 0 && disk.f_favail == 0
    })
}
