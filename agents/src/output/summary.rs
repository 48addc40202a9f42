//! What a CLI's output came to.

use std::collections::BTreeSet;

use thunderjar_common::{
    atif::{Agent, FinalMetrics, SCHEMA_VERSION, Step, Trajectory},
    prices::Prices,
    result::{Execution, Usage},
};

use super::{OutputRecord, ProviderError, Tokens};
use crate::{prices::estimate_cost, treatment::Extensions};

#[derive(Default)]
pub struct OutputSummary {
    pub version: Option<String>,
    pub model: Option<String>,
    pub model_answered: bool,
    /// Whether the CLI printed its final result, and the command had nothing else to do.
    pub is_complete: bool,
    /// Whether it exited with an error and no result, and nothing ran after it.
    pub broke_down: bool,
    pub was_denied: bool,
    pub denied: BTreeSet<String>,
    pub extensions: Extensions,
    pub failure: Option<ProviderError>,
    usage: Usage,
    shares: Vec<(String, Tokens)>,
    session: Option<String>,
    steps: Vec<Step>,
}

impl OutputSummary {
    pub(super) fn new(record: OutputRecord, ends_with_result: bool, exit_code: Option<u8>) -> Self {
        let tokens = record.tokens.map(Usage::from).unwrap_or_default();
        let model_answered = record.model_answered || tokens.output_tokens > Some(0);
        let has_tokens = record.tokens.is_some_and(|tokens| tokens != Tokens::default());
        // A CLI gives 0 for a model whose price it does not know.
        let is_sound = |cost: &f64| (0.0..1e9).contains(cost) && (*cost > 0.0 || !has_tokens);
        let turns = record.turns.filter(|_| model_answered);
        Self {
            version: record.version,
            model: record.model.filter(|_| model_answered),
            model_answered,
            is_complete: ends_with_result && record.concluded.is_some(),
            broke_down: ends_with_result && record.concluded.is_none() && exit_code > Some(0),
            denied: record.denied,
            extensions: record.extensions,
            was_denied: record.was_denied,
            failure: record.failure,
            // A part of the cost would pass for all of it.
            usage: match record.has_uncounted_work {
                true => Usage { turns, ..Usage::default() },
                false => Usage { cost_usd: record.cost_usd.filter(is_sound), turns, ..tokens },
            },
            shares: record.shares,
            session: record.session,
            steps: record.transcript.into_steps(),
        }
    }

    /// The usage, with an estimate where there is no cost. `given` is the usage file's, and
    /// outranks the output. `asked` is the arm's model.
    pub fn usage(&self, given: Option<Usage>, asked: &str, prices: &Prices) -> Usage {
        let usage = given.unwrap_or(self.usage);
        if usage.cost_usd.is_some() {
            return usage;
        }
        let cost_usd = if self.shares.is_empty() || given.is_some() {
            estimate_cost(&usage, self.model.as_deref().unwrap_or(asked), prices)
        } else {
            let costs = self.shares.iter().filter(|(_, tokens)| *tokens != Tokens::default());
            costs.map(|(model, tokens)| estimate_cost(&(*tokens).into(), model, prices)).sum()
        };
        // The sum of no costs is -0.
        Usage { cost_usd: cost_usd.map(f64::abs), cost_estimated: cost_usd.is_some(), ..usage }
    }

    /// Gives up the steps, as ATIF.
    pub fn take_transcript(&mut self, name: &str, execution: &Execution) -> Trajectory {
        let (usage, steps) = (&execution.usage, std::mem::take(&mut self.steps));
        let cached = [usage.cache_read_tokens, usage.cache_write_tokens].into_iter().flatten();
        Trajectory {
            schema_version: SCHEMA_VERSION.to_owned(),
            session_id: self.session.take(),
            agent: Agent {
                name: name.to_owned(),
                version: execution.harness_version.clone().unwrap_or_else(|| "unknown".to_owned()),
                model_name: execution.answering_model.clone(),
            },
            final_metrics: FinalMetrics {
                total_prompt_tokens: usage
                    .input_tokens
                    .map(|input| cached.fold(input, u64::saturating_add)),
                total_completion_tokens: usage.output_tokens,
                total_cached_tokens: usage.cache_read_tokens,
                total_cost_usd: usage.cost_usd,
                total_steps: steps.len(),
            },
            steps,
        }
    }
}
