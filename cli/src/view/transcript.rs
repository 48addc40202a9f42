//! A transcript, for reading.

use std::io::{
    Write, {self},
};

use console::style;
use serde_json::Value;
use thunderjar_common::{
    atif::{Speaker, Step, ToolCall, Trajectory},
    words::count,
};

use super::text::{one_line, safe_output};

/// Of a tool's argument or result. `--format json` has the rest.
const LINES_SHOWN: usize = 20;

pub fn write_transcript(out: &mut impl Write, transcript: &Trajectory) -> io::Result<()> {
    let agent = &transcript.agent;
    let model = agent.model_name.as_ref().map(|model| format!(", {model}")).unwrap_or_default();
    let title = format!("{} {}{model}", agent.name, agent.version);
    writeln!(out, "{}", style(one_line(&title, 200)).bold())?;
    transcript.steps.iter().try_for_each(|step| write_step(out, step))
}

pub fn speaker(source: Speaker) -> &'static str {
    match source {
        Speaker::User => "task",
        Speaker::Agent => "agent",
        Speaker::System => "harness",
    }
}

/// Each as `name: value`. They are not yet safe.
pub fn arguments(call: &ToolCall) -> impl Iterator<Item = String> {
    call.arguments.iter().map(|(name, value)| match value {
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    })
}

fn write_step(out: &mut impl Write, step: &Step) -> io::Result<()> {
    writeln!(out, "\n{}", style(format!("{}. {}", step.step_id, speaker(step.source))).bold())?;
    write_block(out, "   ~ ", &step.reasoning_content, LINES_SHOWN)?;
    write_block(out, "   ", &step.message, usize::MAX)?;
    for call in &step.tool_calls {
        let failed = style(if step.has_failed(call) { " (failed)" } else { "" }).red();
        writeln!(out, "   {} {}{failed}", style("→").cyan(), one_line(&call.function_name, 200))?;
        arguments(call).try_for_each(|text| write_block(out, "     ", &text, LINES_SHOWN))?;
        for result in step.results_of(call) {
            write_block(out, "     │ ", &result.content, LINES_SHOWN)?;
        }
    }
    Ok(())
}

/// Every line is indented, so that no text can pass for a step's heading.
fn write_block(out: &mut impl Write, margin: &str, text: &str, most: usize) -> io::Result<()> {
    let text = safe_output(text);
    let lines = Vec::from_iter(text.trim_end().lines());
    let left_out = lines.len().saturating_sub(most);
    let (start, rest) = lines.split_at(lines.len().min(most / 2));
    let gap = format!("… {} in --format json", count(left_out, "more line"));
    let gap = (left_out > 0).then_some(gap.as_str());
    let mut shown = start.iter().copied().chain(gap).chain(rest[left_out..].iter().copied());
    shown.try_for_each(|line| writeln!(out, "{margin}{line}"))
}
