//! Feeds a CLI's output to its parser, and decides when there is no more to wait for.

use std::time::{Duration, Instant};

use serde_json::Value;
use thunderjar_common::{
    process::{Ending, Lines, Stream, Watcher},
    result::ErrorKind,
};

use super::{OutputRecord, OutputSummary, ProviderError, transcript::Transcript};
use crate::Preset;

/// A longer event, such as a tool's result with a large image, is passed over.
pub const EVENT_BYTES: usize = 4 << 20;

/// How long a CLI may take to exit after its final result.
const GRACE: Duration = Duration::from_secs(10);

/// What one CLI's output means.
pub trait Parser {
    /// A JSON object from standard output.
    fn event(&mut self, event: &Value, record: &mut OutputRecord);

    /// Any other line.
    fn line(&mut self, _: Stream, _: &str, _: &mut OutputRecord) {}

    /// Whether it prints events at all. If not, what looks like one is the model's text.
    fn has_events(&self) -> bool {
        true
    }

    /// An entry of the CLI's own record of the session, read once it has ended.
    fn session_entry(&mut self, _: &Value, _: &mut OutputRecord) {}

    fn finish(&mut self, _exit_code: Option<u8>, _: &mut OutputRecord) {}
}

/// A string's text, and nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub struct AgentOutput {
    lines: [Lines; 2],
    state: State,
    timeout: Duration,
    /// False where the command has more to do once the CLI has ended.
    ends_with_result: bool,
}

struct State {
    parser: Box<dyn Parser>,
    record: OutputRecord,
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
                self.record.transcript.go_on(line);
                self.record.transcript.go_on("\n");
            }
        }
        if stream == Stream::Error || self.parser.has_events() {
            self.record.record_stray_line(line);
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
}

impl AgentOutput {
    pub fn new(
        preset: &'static Preset,
        task: &str,
        timeout: Duration,
        ends_with_result: bool,
    ) -> Self {
        let mut record = OutputRecord::default();
        record.transcript = Transcript::of_task(task);
        let state = State {
            parser: (preset.parser)(),
            record,
            saw_event: false,
            unfinished: String::new(),
        };
        let lines = [(); 2].map(|()| Lines::new(EVENT_BYTES));
        Self { lines, state, timeout, ends_with_result }
    }

    /// Takes a line of a file in the preset's `sessions` folder.
    pub fn session_line(&mut self, line: &str) {
        if let Ok(entry) = serde_json::from_str(line) {
            self.state.parser.session_entry(&entry, &mut self.state.record);
        }
    }

    pub fn finish(mut self, ending: Ending) -> OutputSummary {
        for stream in [Stream::Output, Stream::Error] {
            self.lines[stream as usize].finish(|line| self.state.line(stream, line));
        }
        let State { mut parser, mut record, .. } = self.state;
        let exit_code = if let Ending::Exited(code) = ending { Some(code) } else { None };
        parser.finish(exit_code, &mut record);
        if exit_code > Some(0) && record.concluded.is_none() {
            record.classify_output_tail();
        }
        let gave_up = match ending {
            Ending::TimedOut => record.time_retrying() >= self.timeout,
            _ => ending != Ending::Exited(0) && record.concluded.is_none(),
        };
        if let Some((error, _)) = record.retrying.clone().filter(|_| gave_up) {
            record.fail(error);
        }
        OutputSummary::new(record, self.ends_with_result, exit_code)
    }
}

impl Watcher for AgentOutput {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.lines[stream as usize].push(bytes, |line| self.state.line(stream, line));
    }

    fn has_seen_enough(&mut self) -> bool {
        let OutputRecord { failure, concluded, is_waiting, extensions, .. } = &self.state.record;
        let kind = failure.as_ref().and_then(ProviderError::kind);
        let lingers = !is_waiting && concluded.as_ref().map(Instant::elapsed) > Some(GRACE);
        kind.is_some_and(ErrorKind::pauses_harness)
            || !extensions.failed_servers.is_empty()
            || self.ends_with_result && lingers
    }

    fn excused(&self) -> Duration {
        self.state.record.time_retrying()
    }
}
