//! Reads the tokens and the errors in a provider's reply as it passes, in bounded memory.

use std::sync::LazyLock;

use regex::{Regex, bytes};
use serde_json::{Map, Value};
use thunderjar_common::{pattern::pattern, process::Lines, result::ErrorKind, words::clip};

use super::Api;
use crate::output::{ProviderError, Tokens};

/// Of one event, or of a reply that is not a stream. More is passed on, but not read.
const READ_BYTES: usize = 16 << 20;

pub struct ReplyReader {
    may_hold_error: bool,
    form: Form,
    figures: Figures,
}

enum Form {
    Events(Lines),
    Whole(Vec<u8>),
}

struct Figures {
    api: Api,
    model: Option<String>,
    /// A later event may give only what has changed.
    usage: Map<String, Value>,
    error: Option<ProviderError>,
    /// Grows with all but what only keeps the connection alive.
    progress: u64,
    /// Whether it has an event that this API is known to send, and the one that ends a reply.
    has_begun: bool,
    has_last_event: bool,
    is_html: bool,
}

impl ReplyReader {
    pub fn new(api: Api, content_type: &str) -> Self {
        let form = match content_type.starts_with("text/event-stream") {
            true => Form::Events(Lines::new(READ_BYTES)),
            false => Form::Whole(Vec::new()),
        };
        let figures = Figures {
            api,
            model: None,
            usage: Map::new(),
            error: None,
            progress: 0,
            has_begun: false,
            has_last_event: false,
            is_html: content_type.starts_with("text/html"),
        };
        Self { may_hold_error: false, form, figures }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.look_for_error(bytes);
        match &mut self.form {
            Form::Events(lines) => lines.push(bytes, |line| _ = self.figures.line(line)),
            Form::Whole(all) => {
                self.figures.progress += bytes.trim_ascii().len() as u64;
                all.extend(&bytes[..bytes.len().min(READ_BYTES - all.len())]);
            }
        }
    }

    fn look_for_error(&mut self, bytes: &[u8]) {
        static START: LazyLock<bytes::Regex> = LazyLock::new(|| {
            bytes::Regex::new(r#""error" ?(: ?[{"]|[,}])|event: error"#).expect("it is valid")
        });
        self.may_hold_error |= START.is_match(bytes);
    }

    /// Whether an error has begun in it, though that may not be whole yet.
    pub fn may_hold_error(&self) -> bool {
        self.may_hold_error || self.figures.error.is_some()
    }

    pub fn progress(&self) -> u64 {
        self.figures.progress
    }

    pub fn has_last_event(&self) -> bool {
        self.figures.has_last_event
    }

    /// For a reply that has ended.
    pub fn is_cut_short(&self) -> bool {
        let Figures { progress, has_begun, has_last_event, is_html, .. } = self.figures;
        progress == 0 || is_html || has_begun && !has_last_event
    }

    pub fn is_empty(&self) -> bool {
        self.tokens().is_some_and(|tokens| tokens.output == 0)
    }

    /// Like [`Self::push`], for a client that did not ask for the usage. Returns the lines that are
    /// complete, less the event that has nothing else, since it has no `choices[0]`.
    pub fn push_and_hide_usage(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.look_for_error(bytes);
        let Form::Events(lines) = &mut self.form else {
            self.push(bytes);
            return bytes.to_vec();
        };
        let mut kept = Vec::new();
        lines.push(bytes, |line| {
            let is_usage_alone =
                |event: Value| event["usage"].is_object() && event["choices"].get(0).is_none();
            if !self.figures.line(line).is_some_and(is_usage_alone) {
                kept.extend(line.bytes().chain(*b"\n"));
            }
        });
        kept
    }

    /// Reads what had to wait for the end.
    pub fn finish(&mut self) {
        match &mut self.form {
            Form::Events(lines) => lines.finish(|line| _ = self.figures.line(line)),
            Form::Whole(all) => match serde_json::from_slice(&std::mem::take(all)) {
                Ok(Value::Array(parts)) => parts.iter().for_each(|part| self.figures.event(part)),
                Ok(whole) => self.figures.event(&whole),
                Err(_) => {}
            },
        }
    }

    pub fn model(&self) -> Option<&str> {
        self.figures.model.as_deref()
    }

    pub fn error(&self) -> Option<&ProviderError> {
        self.figures.error.as_ref()
    }

    pub fn tokens(&self) -> Option<Tokens> {
        let usage = &Value::Object(self.figures.usage.clone());
        let openai = |input: &str, output: &str| {
            let [read, write] =
                ["cached_tokens", "cache_write_tokens"].map(|it| format!("{input}_details/{it}"));
            Tokens::at(usage, [input, &read, &write, output]).map(Tokens::less_cached)
        };
        match self.figures.api {
            Api::Messages => Tokens::at(usage, Tokens::ANTHROPIC),
            Api::Responses => openai("/input_tokens", "/output_tokens"),
            Api::ChatCompletions => openai("/prompt_tokens", "/completion_tokens"),
            Api::Gemini => {
                let names = [
                    "/promptTokenCount",
                    "/cachedContentTokenCount",
                    "/-",
                    "/candidatesTokenCount",
                ];
                Some(
                    Tokens::at(usage, names)?
                        .less_cached()
                        .with_reasoning(&usage["thoughtsTokenCount"]),
                )
            }
        }
    }
}

impl Figures {
    /// Returns its event, if that was worth reading.
    fn line(&mut self, line: &str) -> Option<Value> {
        let data = line.strip_prefix("data:")?;
        static FIRST: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#""(message_start|response\.created|choices|candidates)""#));
        static LAST: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#""(message_(delta|stop)|response\.(completed|incomplete|failed))"|"(finish_?[rR]eason|blockReason)": ?"|^ ?\[DONE\]"#,
            )
        });
        self.progress += u64::from(!data.contains("\"ping\"") && !data.contains("\"keepalive\""));
        self.has_begun = self.has_begun || FIRST.is_match(data);
        self.has_last_event = self.has_last_event || LAST.is_match(data);
        let data = Some(data).filter(|it| it.contains("\"usage") || it.contains("\"error\""))?;
        serde_json::from_str(data).ok().inspect(|event| self.event(event))
    }

    fn event(&mut self, event: &Value) {
        let reply = ["message", "response"].iter().map(|key| &event[key]).find(|it| it.is_object());
        let reply = reply.unwrap_or(event);
        if let Some(model) = reply["model"].as_str().or(reply["modelVersion"].as_str()) {
            self.model = Some(clip(model, 200));
        }
        if let Some(usage) = reply["usage"].as_object().or(reply["usageMetadata"].as_object()) {
            let given = usage.iter().filter(|(_, value)| !value.is_null());
            self.usage.extend(given.map(|(name, value)| (name.clone(), value.clone())));
        }
        let error = Some(&reply["error"]).filter(|error| !error.is_null());
        if let Some(error) = error.or(Some(event).filter(|event| event["type"] == "error")) {
            // The request was accepted, so an error that names no cause is the provider's.
            self.error =
                Some(ProviderError::new(None, &error.to_string()).or(ErrorKind::ProviderOutage));
        }
    }
}
