//! What a process is given, what it prints and how it ends.

use std::{collections::BTreeMap, time::Duration};
pub type EnvVars = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(u8),
    Signalled(i32),
    TimedOut,
    /// The stop flag was raised.
    Stopped,
    /// Whoever read its output had seen enough.
    Dismissed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Error,
}

/// Splits a stream into lines, in bounded memory.
pub struct Lines {
    pending: Vec<u8>,
    longest: usize,
}

impl Lines {
    /// A line is cut off after `longest` bytes.
    pub fn new(longest: usize) -> Self {
        Self { pending: Vec::new(), longest }
    }

    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.pending.extend(&piece[..piece.len().min(self.longest - self.pending.len())]);
            if piece.ends_with(b"\n") {
                self.finish(&mut each);
            }
        }
    }

    /// Passes on a last line that has no line end.
    pub fn finish(&mut self, mut each: impl FnMut(&str)) {
        if !self.pending.is_empty() {
            each(String::from_utf8_lossy(&self.pending).trim_end_matches(['\n', '\r']));
            self.pending.clear();
        }
    }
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

impl Watcher for Vec<u8> {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        self.extend(bytes);
    }
}
