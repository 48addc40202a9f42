//! Feeds a CLI's output to its parser, and decides when there is no more to wait for.

use std::{
    io::Read,
    path::Path,
    time::{Duration, Instant},
};

use serde_json::Value;
use thunderjar_common::{limits::CHUNK_BYTES, result::ErrorKind};

use super::{Record, Report, transcript::Transcript};
use crate::{
    files::Beneath,
    harness::Preset,
    lines::Lines,
    sandbox::{Ending, Stream, Watcher},
};

/// A longer event, such as a tool's result with a large image, is passed over.
const EVENT_BYTES: usize = 4 << 20;
const SESSION_BYTES: u64 = 256 << 20;
/// How long a CLI may take to exit after its final result.
const GRACE: Duration = Duration::from_secs(10);

/// What one CLI's output means.
pub trait Parser {
    /// A JSON object from standard output.
    fn event(&mut self, event: &Value, record: &mut Record);

    /// Any other line.
    fn line(&mut self, _: Stream, _: &str, _: &mut Record) {}

    /// Whether it prints events at all. If not, what looks like one is the model's text.
    fn has_events(&self) -> bool {
        true
    }

    /// An entry of the CLI's own record of the session, read once it has ended.
    fn session_entry(&mut self, _: &Value, _: &mut Record) {}

    fn finish(&mut self, _exit_code: Option<u8>, _: &mut Record) {}
}

/// A string's text, and nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub struct Reader {
    preset: &'static Preset,
    lines: [Lines; 2],
    state: State,
    timeout: Duration,
    /// False where the command has more to do once the CLI has ended.
    ends_with_result: bool,
}

struct State {
    parser: Box<dyn Parser>,
    record: Record,
    saw_event: bool,
    /// An event that is spread over several lines.
    unfinished: String,
}

impl State {
    fn line(&mut self, stream: Stream, line: &str) {
        if stream == Stream::Output && self.parser.has_events() {
            if self.read_events(line) {
                return;
            }
            // The command has chosen plain text, which is then the agent's answer.
            if !self.saw_event {
                self.record.transcript.say(line);
                self.record.transcript.say("\n");
            }
        }
        if stream == Stream::Error || self.parser.has_events() {
            self.record.overhear(line);
        }
        self.parser.line(stream, line, &mut self.record);
    }

    /// Returns whether the line was JSON, or a part of it.
    fn read_events(&mut self, line: &str) -> bool {
        let continues = !self.unfinished.is_empty() && (line == "}" || line.starts_with(' '));
        let parsed = if line == "{" || continues && self.unfinished.len() < EVENT_BYTES {
            self.unfinished.truncate(if continues { usize::MAX } else { 0 });
            self.unfinished += line;
            if line != "}" {
                return true;
            }
            serde_json::from_str(&std::mem::take(&mut self.unfinished))
        } else if line.starts_with("{\"") || line.starts_with("[{") {
            serde_json::from_str(line)
        } else {
            return false;
        };
        let events = match parsed {
            Ok(Value::Array(events)) => events,
            Ok(event) => vec![event],
            // Its text may be a tool's, which must not be taken for the CLI's last words.
            Err(_) => Vec::new(),
        };
        self.saw_event |= !events.is_empty();
        events.iter().for_each(|event| self.parser.event(event, &mut self.record));
        true
    }

    /// The run could write there, so no link is followed and there is a bound.
    fn read_sessions(&mut self, home: &Path, folder: &str) -> Option<()> {
        let beneath = Beneath::open(home).ok()?;
        let mut walk = ignore::WalkBuilder::new(home.join(folder));
        let entries = walk.standard_filters(false).max_depth(Some(6)).build().take(10_000);
        let mut paths: Vec<_> = entries.flatten().map(ignore::DirEntry::into_path).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        paths.sort();
        let mut each = |line: &str| {
            if let Ok(entry) = serde_json::from_str(line) {
                self.parser.session_entry(&entry, &mut self.record);
            }
        };
        let (mut room, mut buffer) = (SESSION_BYTES, vec![0; CHUNK_BYTES]);
        for path in paths {
            let mut file = beneath.file(path.strip_prefix(home).ok()?).ok()??;
            let mut lines = Lines::new(EVENT_BYTES);
            while let length @ 1.. = file.read(&mut buffer).ok()? {
                room = room.checked_sub(length as u64)?;
                lines.push(&buffer[..length], &mut each);
            }
            lines.finish(&mut each);
        }
        Some(())
    }
}

impl Reader {
    pub fn new(
        preset: &'static Preset,
        task: &str,
        timeout: Duration,
        ends_with_result: bool,
    ) -> Self {
        let mut record = Record::default();
        record.transcript = Transcript::of_task(task);
        let state = State {
            parser: (preset.parser)(),
            record,
            saw_event: false,
            unfinished: String::new(),
        };
        let lines = [(); 2].map(|()| Lines::new(EVENT_BYTES));
        Self { preset, lines, state, timeout, ends_with_result }
    }

    /// `home` is the run's.
    pub fn finish(mut self, ending: Ending, home: &Path) -> Report {
        for stream in [Stream::Output, Stream::Error] {
            self.lines[stream as usize].finish(|line| self.state.line(stream, line));
        }
        if let Some(folder) = self.preset.sessions {
            self.state.read_sessions(home, folder);
        }
        let State { mut parser, mut record, .. } = self.state;
        let exit_code = if let Ending::Exited(code) = ending { Some(code) } else { None };
        parser.finish(exit_code, &mut record);
        if exit_code > Some(0) && record.concluded.is_none() {
            record.blame_last_words();
        }
        let gave_up = match ending {
            Ending::TimedOut => record.time_retrying() >= self.timeout,
            _ => ending != Ending::Exited(0) && record.concluded.is_none(),
        };
        if let Some((trouble, _)) = record.retrying.clone().filter(|_| gave_up) {
            record.fail(trouble);
        }
        Report::new(record, self.ends_with_result)
    }
}

impl Watcher for Reader {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.lines[stream as usize].push(bytes, |line| self.state.line(stream, line));
    }

    fn has_seen_enough(&mut self) -> bool {
        let Record { failure, concluded, .. } = &self.state.record;
        let kind = failure.as_ref().and_then(|trouble| trouble.kind);
        let lingers = concluded.as_ref().map(Instant::elapsed) > Some(GRACE);
        kind.is_some_and(ErrorKind::pauses_harness) || self.ends_with_result && lingers
    }

    /// At most as long again as the deadline, so that endless retries end too.
    fn excused(&self) -> Duration {
        self.state.record.time_retrying().min(self.timeout)
    }
}
