//! The readers, on what Codex 0.177.4, Gemini CLI 0.72.0 and opencode 1.19.5 printed for a scripted
//! model server. Stack frames are left out of the recordings.

use std::time::{Duration, UNIX_EPOCH};

use thunderjar_agents::{AgentOutput, OutputSummary, Preset};
use thunderjar_common::{
    process::{Ending, Stream, Watcher},
    result::{ErrorKind, Execution},
};

fn replay(cli: &str, case: &str, exit_code: u8) -> OutputSummary {
    let mut output = AgentOutput::new(Preset::named(cli).unwrap(), "the task", Duration::MAX, true);
    for (stream, ending) in [(Stream::Error, "stderr"), (Stream::Output, "stdout")] {
        let file = format!("{}/tests/recorded/{cli}/{case}.{ending}", env!("CARGO_MANIFEST_DIR"));
        let bytes = std::fs::read(file).unwrap_or_default();
        bytes.chunks(100).for_each(|chunk| output.output(stream, chunk));
    }
    output.finish(Ending::Exited(exit_code))
}

#[test]
fn a_success_gives_the_tokens_that_the_server_reported() {
    for (cli, case, cache_write) in [
        ("codex", "success", 0),
        ("gemini", "success", 0),
        ("gemini", "json", 0),
        ("opencode", "success", 120),
        ("opencode", "chat", 0),
    ] {
        let summary = replay(cli, case, 0);
        assert!(summary.model_answered && summary.failure.is_none(), "{cli} {case}");
        let usage = summary.usage(None, "gpt-5.5", &Default::default());
        let read = [usage.input_tokens, usage.cache_read_tokens, usage.output_tokens];
        assert_eq!(read, [300, 3000, 50].map(Some), "{cli} {case}");
        assert_eq!(usage.cache_write_tokens.unwrap_or(0), cache_write, "{cli} {case}");
        assert!(usage.cost_usd > Some(0.0), "{cli} {case}");
    }
}

#[test]
fn a_success_gives_a_transcript_with_its_call_and_its_answer() {
    for (cli, tool) in [("codex", "file_change"), ("gemini", "write_file"), ("opencode", "write")] {
        let steps =
            replay(cli, "success", 0).take_transcript(cli, &Execution::begun(UNIX_EPOCH)).steps;
        let messages = Vec::from_iter(steps.iter().map(|step| step.message.as_str()));
        assert_eq!(messages, ["the task", "", "Done."], "{cli}");
        let [call] = &steps[1].tool_calls[..] else { panic!("{cli}: {steps:#?}") };
        assert_eq!(call.function_name, tool);
        assert!(format!("{:?}", call.arguments).contains("hello.txt"), "{cli}");
        assert_eq!(steps[1].results_of(call).count(), 1, "{cli}");
    }
}

#[test]
fn a_providers_error_is_told_by_its_kind() {
    let cases = [
        ("401", ErrorKind::Authentication, 145),
        ("late401", ErrorKind::Authentication, 145),
        ("429", ErrorKind::RateLimit, 173),
        ("500", ErrorKind::ProviderOutage, 244),
    ];
    for cli in ["codex", "gemini", "opencode"] {
        for (case, kind, geminis_code) in cases {
            let summary = replay(cli, case, if cli == "gemini" { geminis_code } else { 1 });
            assert_eq!(summary.failure.and_then(|error| error.kind()), Some(kind), "{cli} {case}");
            assert_eq!(summary.model_answered, case == "late401", "{cli} {case}");
        }
    }
}
