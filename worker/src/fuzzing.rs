//! Feeds the parsers that we wrote with random input made of their own source's strings.

use std::{path::Path, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use thunderjar_common::{atif::Trajectory, measurement::ReportKind, result::Execution, shell};

use crate::{
    harness::{Invocation, Preset, Reader},
    measure::OutputReader,
    sandbox::{Ending, Stream, Watcher},
    with_proof,
};

/// In the order of [`Preset::ALL`].
const PRESET_SOURCES: [&str; 6] = [
    include_str!("harness/presets/claude_code.rs"),
    include_str!("harness/presets/opencode.rs"),
    include_str!("harness/presets/aider.rs"),
    include_str!("harness/presets/cursor.rs"),
    include_str!("harness/presets/codex.rs"),
    include_str!("harness/presets/gemini.rs"),
];
const AWKWARD: [&str; 16] = [
    "\n",
    " ",
    "'",
    "\"",
    "\\",
    "é",
    "😀",
    "{",
    "}",
    "#",
    ";",
    "2>&1",
    "1e999",
    "9.9k sent",
    "{junit}",
    "{m}",
];

struct Source {
    rng: StdRng,
    words: Vec<&'static str>,
}

impl Source {
    fn each(code: &'static str, mut check: impl FnMut(&mut Self)) {
        let literals = code
            .split('"')
            .filter(|text| (1..40).contains(&text.len()) && !text.contains(['\n', '[', ']']));
        let words = literals.map(|text| text.trim_start_matches('/')).collect();
        let mut source = Self { rng: StdRng::seed_from_u64(0), words };
        thunderjar_common::testing::seeds(40).for_each(|_| check(&mut source));
    }

    fn word(&mut self) -> &'static str {
        let choices = if self.rng.random_bool(0.8) { &self.words[..] } else { &AWKWARD };
        choices.choose(&mut self.rng).unwrap()
    }

    fn text(&mut self) -> String {
        (0..self.rng.random_range(1..12))
            .flat_map(|_| [self.word(), if self.rng.random() { " " } else { "" }])
            .collect()
    }

    fn object(&mut self, depth: u32) -> Value {
        let mut object: Value =
            (0..60 >> (2 * depth)).map(|_| (self.word(), self.value(depth + 1))).collect();
        object["type"] = self.word().into();
        object
    }

    fn value(&mut self, depth: u32) -> Value {
        match self.rng.random_range(0..if depth < 3 { 6 } else { 4 }) {
            0 => json!([0, u64::MAX, -1, 1e300, true, null, 429])[self.rng.random_range(0..7)]
                .clone(),
            1 => self.text().into(),
            2 | 3 => self.word().into(),
            4 => json!([self.object(depth)]),
            _ => self.object(depth),
        }
    }
}

#[test]
fn any_output_gives_sound_usage_and_a_transcript_that_reads_back() {
    for (preset, code) in Preset::ALL.into_iter().zip(PRESET_SOURCES) {
        Source::each(code, |source| {
            let mut reader = Reader::new(preset, "task", Duration::MAX, true);
            for _ in 0..12 {
                let line =
                    if source.rng.random() { source.object(0).to_string() } else { source.text() };
                let stream =
                    if source.rng.random_bool(0.8) { Stream::Output } else { Stream::Error };
                (line + "\n")
                    .as_bytes()
                    .chunks(source.rng.random_range(20..500))
                    .for_each(|bytes| reader.output(stream, bytes));
            }
            let mut report =
                reader.finish(Ending::Exited(source.rng.random_range(0..2)), Path::new("/nowhere"));
            let usage = report.usage(None, "sonnet", &Default::default());
            assert!(usage.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
            let execution = Execution { usage, ..Execution::begun(std::time::UNIX_EPOCH) };
            let json = serde_json::to_vec(&report.take_transcript(preset.id, &execution)).unwrap();
            assert_eq!(
                serde_json::from_slice::<Trajectory>(&json).unwrap().steps[0].message,
                "task"
            );
        });
    }
}

#[test]
fn any_command_is_only_ever_added_to() {
    let is_within = |short: &str, long: &str| {
        let mut rest = long.chars();
        short.chars().all(|c| rest.any(|other| other == c))
    };
    for (preset, code) in Preset::ALL.into_iter().zip(PRESET_SOURCES) {
        Source::each(code, |source| {
            let runner = ["pytest", "node --test", "go test", &preset.bare_command(None)]
                .choose(&mut source.rng)
                .unwrap()
                .to_string();
            let command = format!("{}; {runner} {}", source.text(), source.text());
            assert!(is_within(&command, &preset.complete(&command)), "{command}");
            assert!(is_within(&command, &with_proof(&command).0), "{command}");
            assert!(
                Invocation::all_in(&command)
                    .iter()
                    .all(|found| found.model().is_none_or(|model| is_within(model, &command)))
            );
            assert!(shell::started_by(&command).len() <= 2);
            assert!(is_within(&shell::substitute(&command, &[("{m}", "m")]), &command));
        });
    }
}

#[test]
fn any_test_output_gives_names_that_fit_a_list() {
    let code = concat!(include_str!("measure/reports.rs"), include_str!("measure/go_failures.rs"));
    Source::each(code, |source| {
        for kind in [ReportKind::Cargo, ReportKind::Go] {
            let mut reader = OutputReader::new(kind);
            (0..50).for_each(|_| reader.output(Stream::Output, source.text().as_bytes()));
            let mut names = reader.tests.passed_names.iter().chain(&reader.tests.failed_names);
            assert!(names.all(|name| !name.contains(char::is_control) && name == name.trim()));
        }
    });
}
