//! Feeds each preset's parser and the reader of commands with random input.

use std::{path::Path, time::Duration};

use rand::{RngExt, seq::IndexedRandom};
use thunderjar_agents::{AgentOutput, Invocation, Preset};
use thunderjar_common::{
    atif::Trajectory,
    process::{Ending, Stream, Watcher},
    result::Execution,
    shell::{
        Failures, {self},
    },
    testing::RandomText,
    toolchains::with_test_report,
};

/// Each preset, and the source that its parser's strings are in.
fn sources() -> impl Iterator<Item = (&'static Preset, String)> {
    Preset::all().map(|preset| {
        let file = format!(
            "{}/src/presets/{}.rs",
            env!("CARGO_MANIFEST_DIR"),
            preset.id.replace('-', "_")
        );
        (preset, std::fs::read_to_string(file).unwrap())
    })
}

#[test]
fn any_output_gives_sound_usage_and_a_transcript_that_reads_back() {
    for (preset, code) in sources() {
        RandomText::each(&code, |source| {
            let mut reader = AgentOutput::new(preset, "task", Duration::MAX, true);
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
            let mut report = reader.finish(Ending::Exited(source.rng.random_range(0..2)));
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
    for (preset, code) in sources() {
        RandomText::each(&code, |source| {
            let runner = ["pytest", "node --test", "go test", &preset.bare_command(None)]
                .choose(&mut source.rng)
                .unwrap()
                .to_string();
            let command = format!("{}; {runner} {}", source.text(), source.text());
            assert!(is_within(&command, &preset.complete(&command)), "{command}");
            assert!(
                is_within(&command, &with_test_report(&command, &serde_json::Value::Null).0),
                "{command}"
            );
            assert!(
                Invocation::all_in(&command)
                    .iter()
                    .all(|found| found.model().is_none_or(|model| is_within(model, &command)))
            );
            assert!(is_within(&command, &Failures::with_notes(&command, Path::new("notes"))));
            assert!(is_within(&shell::substitute(&command, &[("{m}", "m")]), &command));
        });
    }
}
