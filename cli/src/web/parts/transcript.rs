//! A transcript, with its tool calls folded.

use std::ops::Range;

use anyhow::{Context, Result};
use maud::{Markup, html};
use serde_json::from_slice;
use thunderjar_common::{
    atif::{Step, ToolCall, Trajectory},
    result::RunResult,
};
use thunderjar_experiment::client::Client;

use crate::view::{
    text::{one_line, safe_output},
    transcript::{arguments, speaker},
};

/// `None` if the store has no transcript of this run.
pub async fn read(client: &Client, result: &RunResult) -> Result<Option<Vec<Step>>> {
    let json = client.whole_artifact(result.artifacts.transcript.as_ref()).await?;
    let whole = json.map(|json| from_slice::<Trajectory>(&json)).transpose();
    Ok(whole.context("the transcript is damaged; read the log")?.map(|whole| whole.steps))
}

pub fn transcript(steps: Option<&[Step]>, shown: Range<usize>) -> Markup {
    let Some(steps) = steps else {
        return html! { p.card.none { "This run has no transcript. Only a harness with a preset leaves one." } };
    };
    html! {
        @for step in steps.iter().skip(shown.start).take(shown.len()) {
            section.card.step {
                p.kind { (step.step_id) ". " (speaker(step.source)) }
                @if !step.reasoning_content.is_empty() {
                    details { summary { "Reasoning" } pre { (safe_output(&step.reasoning_content)) } }
                }
                @if !step.message.is_empty() { p.said { (safe_output(step.message.trim())) } }
                @for call in &step.tool_calls { (tool_call(step, call)) }
            }
        }
    }
}

fn tool_call(step: &Step, call: &ToolCall) -> Markup {
    let arguments = arguments(call).collect::<Vec<_>>().join("\n");
    html! {
        details.call {
            summary { strong { (one_line(&call.function_name, 80)) } @if step.has_failed(call) { " (failed)" } " " span.mono.muted { (one_line(&arguments, 100)) } }
            pre { (safe_output(&arguments)) }
            @for result in step.results_of(call) { pre.answer { (safe_output(&result.content)) } }
        }
    }
}
