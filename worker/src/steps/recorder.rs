//! Takes in the output of one step.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use thunderjar_common::process::{Stream, Watcher};

use super::{Log, Tail, is_disk_full};
use crate::secrets::{MaskedStream, Secrets};

const TAIL_BYTES: usize = 2048;
const TAIL_LINES: usize = 15;
const DISK_CHECK_INTERVAL: Duration = Duration::from_millis(40);

/// Masks each stream before the log, the tail or another watcher sees any of it.
pub(super) struct Recorder<'a> {
    log: &'a Log,
    streams: [MaskedStream; 2],
    tail: Tail,
    next: Option<&'a mut dyn Watcher>,
    /// The disk to watch, and when it was last looked at.
    pub disk: Option<(&'a Path, Instant)>,
    pub disk_was_full: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(log: &'a Log, secrets: &Secrets, next: Option<&'a mut dyn Watcher>) -> Self {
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

    pub fn finish(mut self) -> String {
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
