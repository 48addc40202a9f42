//! What a parser has learnt of a run so far.

use std::time::{Duration, Instant};

use serde_json::Value;
use thunderjar_common::{limits::NAME_BYTES, result::ErrorKind, words::clip};

use super::{Tokens, Trouble, transcript::Transcript};

const LAST_WORDS_BYTES: usize = 900;

#[derive(Default)]
pub struct Record {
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
    pub(super) model_answered: bool,
    /// The error that the CLI gave up on.
    pub(super) failure: Option<Trouble>,
    /// The error that it is retrying, and since when.
    pub(super) retrying: Option<(Trouble, Instant)>,
    retried_for: Duration,
    /// When it printed its final result, if nothing has come since.
    pub(super) concluded: Option<Instant>,
    /// The end of what it printed outside its events, since the model last answered.
    last_words: String,
}

/// Replaces a version, a session or a model, if the event has one.
fn keep_name(known: &mut Option<String>, name: &Value) {
    if let Some(name) = name.as_str().filter(|name| !name.is_empty()) {
        *known = Some(clip(name, NAME_BYTES));
    }
}

impl Record {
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
        self.last_words.clear();
    }

    /// The CLI has started on more work.
    pub fn resumed(&mut self) {
        self.concluded = None;
    }

    pub fn conclude(&mut self) {
        self.concluded = Some(Instant::now());
    }

    /// No retry cures a bad key or a spent subscription, so those are failures at once.
    pub fn retry(&mut self, trouble: Trouble) {
        if trouble.kind.is_some_and(ErrorKind::pauses_harness) {
            return self.fail(trouble);
        }
        let since = self.retrying.take().map_or_else(Instant::now, |(_, since)| since);
        self.retrying = Some((trouble.or(ErrorKind::ProviderOutage), since));
    }

    fn stop_retrying(&mut self) {
        self.retried_for = self.time_retrying();
        self.retrying = None;
    }

    /// The first failure of a known kind stands: later ones may be only its echo.
    pub fn fail(&mut self, trouble: Trouble) {
        self.stop_retrying();
        if self.failure.as_ref().is_none_or(|known| known.kind.is_none()) {
            self.transcript.note(&trouble.message);
            self.failure = Some(trouble);
        }
    }

    pub(super) fn time_retrying(&self) -> Duration {
        let current = self.retrying.as_ref().map(|(_, since)| since.elapsed());
        self.retried_for + current.unwrap_or_default()
    }

    pub(super) fn overhear(&mut self, line: &str) {
        // Stack frames would crowd out the message.
        if line.trim().is_empty() || line.starts_with("    at ") {
            return;
        }
        self.last_words += &clip(line, LAST_WORDS_BYTES / 2);
        self.last_words.push('\n');
        let excess = self.last_words.len().saturating_sub(LAST_WORDS_BYTES);
        self.last_words.drain(..self.last_words.ceil_char_boundary(excess));
    }

    /// For a CLI that has exited with an error and no event to say why.
    pub(super) fn blame_last_words(&mut self) {
        let trouble = Trouble::new(None, &self.last_words);
        if trouble.kind.is_some() {
            self.fail(trouble);
        }
    }
}
