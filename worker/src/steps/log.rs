//! An attempt's log: the start of its output, the end of each phase, and a mark at every cut.

use std::{
    collections::VecDeque,
    fs::File,
    io::{
        Write, {self},
    },
    path::Path,
    sync::{Arc, Mutex},
};

use thunderjar_common::limits::{LOG_HEAD_BYTES, LOG_TAIL_BYTES};

/// Past this, later phases keep only a short end, so that many noisy ones stay bounded.
const CROWDED_BYTES: u64 = 2 * LOG_HEAD_BYTES;
const SHORT_TAIL_BYTES: usize = 16 * 1024;

/// The last bytes of a stream.
pub struct Tail {
    bytes: VecDeque<u8>,
    capacity: usize,
    dropped: u64,
}

impl Tail {
    pub fn new(capacity: usize) -> Self {
        Self { bytes: VecDeque::new(), capacity, dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (skipped, kept) = bytes.split_at(bytes.len().saturating_sub(self.capacity));
        let excess = (self.bytes.len() + kept.len()).saturating_sub(self.capacity);
        self.bytes.drain(..excess);
        self.bytes.extend(kept);
        self.dropped += (skipped.len() + excess) as u64;
    }

    /// The last `count` lines that are not blank.
    pub fn last_lines(&mut self, count: usize) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        let lines: Vec<_> =
            text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}

/// A log that cannot be written never fails an attempt: the result matters more.
#[derive(Clone)]
pub struct Log {
    file: Arc<File>,
    state: Arc<Mutex<State>>,
}

struct State {
    written: u64,
    at_line_start: bool,
    tail: Tail,
}

impl Log {
    /// Appends to what is at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        let state = State {
            written: file.metadata()?.len(),
            at_line_start: true,
            tail: Tail::new(LOG_TAIL_BYTES),
        };
        Ok(Self { file: Arc::new(file), state: Arc::new(Mutex::new(state)) })
    }

    /// For reading by offset, while the log grows.
    pub fn file(&self) -> Arc<File> {
        self.file.clone()
    }

    fn write(&self, state: &mut State, bytes: &[u8]) {
        if let Some(&last) = bytes.last() {
            (&*self.file).write_all(bytes).ok();
            state.written += bytes.len() as u64;
            state.at_line_start = last == b'\n';
        }
    }

    fn write_line(&self, state: &mut State, text: &str) {
        let start = if state.at_line_start { "" } else { "\n" };
        self.write(state, format!("{start}== {text}\n").as_bytes());
    }

    pub fn output(&self, bytes: &[u8]) {
        let mut state = self.state.lock().expect("no holder panics");
        let room = LOG_HEAD_BYTES.saturating_sub(state.written) as usize;
        let (head, rest) = bytes.split_at(bytes.len().min(room));
        self.write(&mut state, head);
        state.tail.push(rest);
    }

    /// A line of Thunderjar's own, which also closes the output before it.
    pub fn note(&self, text: &str) {
        let mut state = self.state.lock().expect("no holder panics");
        let capacity =
            if state.written > CROWDED_BYTES { SHORT_TAIL_BYTES } else { LOG_TAIL_BYTES };
        let mut tail = std::mem::replace(&mut state.tail, Tail::new(capacity));
        if tail.dropped > 0 {
            self.write_line(&mut state, &format!("{} bytes of output left out", tail.dropped));
        }
        self.write(&mut state, tail.bytes.make_contiguous());
        self.write_line(&mut state, text);
    }
}
