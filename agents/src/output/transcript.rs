//! Builds a transcript that keeps the first and the last steps of any amount of output.

use std::{collections::VecDeque, time::SystemTime};

use serde_json::{Map, Value};
use thunderjar_common::{
    atif::{Observation, ResultDetails, Speaker, Step, ToolCall, ToolResult},
    words::{clip, clip_middle, count},
};

/// For one message, one call's arguments or one result.
const TEXT_BYTES: usize = 64 * 1024;
const NAME_BYTES: usize = 200;
const CALLS_PER_STEP: usize = 32;
/// For the first steps, and again for the last.
const PART_BYTES: usize = 4 << 20;
/// What a step or a call weighs without its text.
const OVERHEAD_BYTES: usize = 400;
/// These can still get the results of their calls. A sub-agent takes many steps within one call.
const OPEN_STEPS: usize = 8;
const OPEN_STEPS_IF_AWAITED: usize = 200;

#[derive(Default)]
pub struct Transcript {
    head: Vec<Step>,
    head_bytes: usize,
    left_out: u64,
    tail: VecDeque<(Step, usize)>,
    tail_bytes: usize,
    open: VecDeque<Step>,
    /// Whether the newest step is an answer that more may be added to.
    is_answering: bool,
}

fn step(source: Speaker, message: String) -> Step {
    Step {
        step_id: 0,
        timestamp: Some(humantime::format_rfc3339_millis(SystemTime::now()).to_string()),
        source,
        message,
        reasoning_content: String::new(),
        tool_calls: Vec::new(),
        observation: Observation::default(),
    }
}

fn weight(step: &Step) -> usize {
    let arguments = |call: &ToolCall| serde_json::to_vec(&call.arguments).map_or(0, |it| it.len());
    let calls = step.tool_calls.iter().map(|call| OVERHEAD_BYTES + arguments(call));
    OVERHEAD_BYTES + text_bytes(step) + calls.sum::<usize>()
}

fn text_bytes(step: &Step) -> usize {
    let results = step.observation.results.iter().map(|result| result.content.len());
    step.message.len() + step.reasoning_content.len() + results.sum::<usize>()
}

fn append(text: &mut String, more: &str) {
    *text += &clip_middle(more, TEXT_BYTES);
    // Cutting only now and then keeps a long stream of small pieces cheap.
    if text.len() > TEXT_BYTES + TEXT_BYTES / 4 {
        *text = clip_middle(text, TEXT_BYTES);
    }
}

fn bounded(arguments: &Value) -> Map<String, Value> {
    let json = arguments.to_string();
    match arguments {
        Value::Null => Map::new(),
        Value::Object(arguments) if json.len() <= TEXT_BYTES => arguments.clone(),
        _ => Map::from_iter([("text".to_owned(), clip_middle(&json, TEXT_BYTES).into())]),
    }
}

impl Transcript {
    pub fn of_task(text: &str) -> Self {
        let mut transcript = Self::default();
        transcript.push(step(Speaker::User, text.to_owned()));
        transcript
    }

    fn push(&mut self, step: Step) {
        self.is_answering = step.source == Speaker::Agent;
        self.open.push_back(step);
        loop {
            let is_awaited = |step: &Step| step.observation.results.len() < step.tool_calls.len();
            let is_held = self.open.front().is_some_and(is_awaited)
                && self.open.len() <= OPEN_STEPS_IF_AWAITED
                && self.open.iter().map(text_bytes).sum::<usize>() < PART_BYTES;
            let is_due = self.open.len() > OPEN_STEPS && !is_held;
            let Some(oldest) = self.open.pop_front_if(|_| is_due) else { return };
            self.close(oldest);
        }
    }

    fn close(&mut self, step: Step) {
        let bytes = weight(&step);
        if self.head_bytes < PART_BYTES {
            self.head_bytes += bytes;
            return self.head.push(step);
        }
        while self.tail_bytes + bytes > PART_BYTES
            && let Some((_, freed)) = self.tail.pop_front()
        {
            self.tail_bytes -= freed;
            self.left_out += 1;
        }
        self.tail_bytes += bytes;
        self.tail.push_back((step, bytes));
    }

    /// What the agent says or does next belongs to a new step.
    pub fn end_answer(&mut self) {
        self.is_answering = false;
    }

    /// A step shows its reasoning, its message and its calls in that order, so what would come too
    /// late in the open one starts a new one.
    fn answer(&mut self, is_too_late: fn(&Step) -> bool) -> &mut Step {
        if !self.is_answering || self.open.back().is_some_and(is_too_late) {
            self.push(step(Speaker::Agent, String::new()));
        }
        self.open.back_mut().expect("an answer is open")
    }

    /// A whole message.
    pub fn say(&mut self, text: &str) {
        if !text.is_empty() {
            let step = self.answer(|step| !step.tool_calls.is_empty() || !step.message.is_empty());
            append(&mut step.message, text);
        }
    }

    /// The next piece of a message.
    pub fn go_on(&mut self, text: &str) {
        append(&mut self.answer(|step| !step.tool_calls.is_empty()).message, text);
    }

    pub fn think(&mut self, text: &str) {
        if !text.is_empty() {
            let step = self.answer(|step| !step.tool_calls.is_empty() || text_bytes(step) > 0);
            append(&mut step.reasoning_content, text);
        }
    }

    pub fn call(&mut self, id: &str, name: &str, arguments: &Value) {
        let step = self
            .answer(|step| step.tool_calls.len() >= CALLS_PER_STEP || !step.observation.is_empty());
        step.tool_calls.push(ToolCall {
            tool_call_id: clip(id, NAME_BYTES),
            function_name: clip(name, NAME_BYTES),
            arguments: bounded(arguments),
        });
    }

    /// A result whose call is no longer at hand becomes a step of its own.
    pub fn result(&mut self, id: &str, content: &str, is_error: bool) {
        let id = Some(clip(id, NAME_BYTES));
        let awaits = |step: &&mut Step| {
            step.tool_calls.iter().any(|call| Some(&call.tool_call_id) == id.as_ref())
                && step.observation.results.iter().all(|result| result.source_call_id != id)
        };
        let Some(step) = self.open.iter_mut().rfind(awaits) else { return self.note(content) };
        let (content, extra) = (clip_middle(content, TEXT_BYTES), ResultDetails { is_error });
        step.observation.results.push(ToolResult { source_call_id: id, content, extra });
    }

    /// Something that the CLI says, not the model.
    pub fn note(&mut self, text: &str) {
        self.push(step(Speaker::System, clip_middle(text, TEXT_BYTES)));
    }

    pub fn into_steps(self) -> Vec<Step> {
        let cut = (self.left_out > 0).then(|| Step {
            timestamp: None,
            ..step(Speaker::System, format!("{} left out", count(self.left_out, "step")))
        });
        let tail = self.tail.into_iter().map(|(step, _)| step);
        let steps = self.head.into_iter().chain(cut).chain(tail).chain(self.open);
        steps.zip(1..).map(|(step, step_id)| Step { step_id, ..step }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_output_keeps_both_ends_and_marks_the_cut() {
        let (mut transcript, long) = (Transcript::of_task("first"), "é".repeat(TEXT_BYTES));
        for number in 0..2000 {
            transcript.say(&long);
            transcript.say(&long);
            transcript.call(&number.to_string(), "shell", &Value::Null);
            transcript.result(&number.to_string(), &long, false);
            transcript.end_answer();
        }
        transcript.say("last");
        let steps = transcript.into_steps();
        assert!(steps.iter().map(weight).sum::<usize>() < 3 * PART_BYTES);
        assert_eq!((&*steps[0].message, &*steps[steps.len() - 1].message), ("first", "last"));
        assert_eq!(steps.iter().filter(|step| step.message.ends_with("left out")).count(), 1);
        assert!(steps.iter().zip(1..).all(|(step, number)| step.step_id == number));
    }
}
