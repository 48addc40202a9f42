//! What a parser has learnt of a run so far.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use serde_json::Value;
use thunderjar_common::{limits::NAME_BYTES, result::ErrorKind, words::clip};

use super::{Cause, ProviderError, Tokens, transcript::Transcript};
use crate::treatment::Extensions;

const OUTPUT_TAIL_BYTES: usize = 900;
const MOST_DENIED: usize = 20;

#[derive(Default)]
pub struct OutputRecord {
    pub transcript: Transcript,
    pub version: Option<String>,
    pub session: Option<String>,
    pub model: Option<String>,
    pub tokens: Option<Tokens>,
    /// The same tokens by model, where several may have answered and the CLI gives no cost.
    pub shares: Vec<(String, Tokens)>,
    pub cost_usd: Option<f64>,
    pub turns: Option<u64>,
    /// Whether a tool that could have changed files was refused.
    pub was_denied: bool,
    /// Every tool that was refused.
    pub(super) denied: BTreeSet<String>,
    /// Whether it waits for work in the background, after which the model goes on.
    pub is_waiting: bool,
    /// Whether tokens were spent that its figures leave out.
    pub has_uncounted_work: bool,
    pub extensions: Extensions,
    pub(super) model_answered: bool,
    /// The error that the CLI gave up on.
    pub(super) failure: Option<ProviderError>,
    /// The error that it is retrying, and since when.
    pub(super) retrying: Option<(ProviderError, Instant)>,
    retried_for: Duration,
    /// When it printed its final result, if nothing has come since.
    pub(super) concluded: Option<Instant>,
    /// The end of what it printed outside its events, since the model last answered.
    output_tail: String,
}

/// Replaces a version, a session or a model, if the event has one.
fn keep_name(known: &mut Option<String>, name: &Value) {
    if let Some(name) = name.as_str().filter(|name| !name.is_empty()) {
        *known = Some(clip(name, NAME_BYTES));
    }
}

impl OutputRecord {
    pub fn set_version(&mut self, version: &Value) {
        keep_name(&mut self.version, version);
    }

    pub fn set_session(&mut self, session: &Value) {
        keep_name(&mut self.session, session);
    }

    pub fn set_model(&mut self, model: &Value) {
        keep_name(&mut self.model, model);
    }

    pub fn add_tokens(&mut self, more: Option<Tokens>) {
        self.tokens = self.tokens.into_iter().chain(more).reduce(|sum, more| sum + more);
    }

    pub fn add_turn(&mut self) {
        *self.turns.get_or_insert(0) += 1;
    }

    /// The model has answered, so whatever went wrong before is over.
    pub fn answered(&mut self) {
        self.stop_retrying();
        (self.failure, self.concluded) = (None, None);
        self.model_answered = true;
        self.output_tail.clear();
    }

    /// The CLI has started on more work.
    pub fn resumed(&mut self) {
        self.concluded = None;
    }

    pub fn conclude(&mut self) {
        self.concluded = Some(Instant::now());
    }

    pub fn renew_conclusion(&mut self) {
        self.concluded = self.concluded.map(|_| Instant::now());
    }

    pub fn deny(&mut self, tool: &str, can_edit: bool) {
        self.was_denied |= can_edit;
        if self.denied.len() < MOST_DENIED {
            self.denied.insert(clip(tool, NAME_BYTES));
        }
    }

    /// No retry cures a bad key, so that is a failure at once. Of a limit, the CLI knows best.
    pub fn retry(&mut self, error: ProviderError) {
        if error.cause == Cause::Outside(ErrorKind::Authentication) {
            return self.fail(error);
        }
        let since = self.retrying.take().map_or_else(Instant::now, |(_, since)| since);
        self.retrying = Some((error.or(ErrorKind::ProviderOutage), since));
    }

    fn stop_retrying(&mut self) {
        self.retried_for = self.time_retrying();
        self.retrying = None;
    }

    /// The first failure of a known kind stands: later ones may be only its echo.
    pub fn fail(&mut self, error: ProviderError) {
        self.stop_retrying();
        if self.failure.as_ref().is_none_or(|known| known.cause == Cause::Unknown) {
            self.transcript.note(&error.message);
            self.failure = Some(error);
        }
    }

    pub(super) fn time_retrying(&self) -> Duration {
        let current = self.retrying.as_ref().map(|(_, since)| since.elapsed());
        self.retried_for + current.unwrap_or_default()
    }

    pub(super) fn record_stray_line(&mut self, line: &str) {
        // Stack frames would crowd out the message.
        if line.trim().is_empty() || line.starts_with("    at ") {
            return;
        }
        self.output_tail += &clip(line, OUTPUT_TAIL_BYTES / 2);
        self.output_tail.push('\n');
        let excess = self.output_tail.len().saturating_sub(OUTPUT_TAIL_BYTES);
        self.output_tail.drain(..self.output_tail.ceil_char_boundary(excess));
    }

    /// For a CLI that has exited with an error and no event to say why.
    pub(super) fn classify_output_tail(&mut self) {
        let error = ProviderError::new(None, &self.output_tail);
        if error.cause != Cause::Unknown {
            self.fail(error);
        }
    }
}
