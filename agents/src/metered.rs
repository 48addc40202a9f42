//! What the gateway counted, and how that stands beside what a harness says of itself.

use std::collections::BTreeMap;

use thunderjar_common::{
    prices::Prices,
    result::{ModelUsage, Usage},
};

use crate::{output::Tokens, prices::estimate_cost};

const MOST_MODELS: usize = 20;

#[derive(Clone, Default)]
pub struct Metered {
    by_model: BTreeMap<String, ModelCount>,
}

#[derive(Clone, Default)]
struct ModelCount {
    tokens: Tokens,
    answers: u64,
    /// A server may answer under a name of its own, which has no price.
    asked: String,
}

impl Metered {
    /// Adds one answer of `model`, to a request that named `asked`.
    pub fn add(&mut self, model: &str, asked: &str, tokens: Tokens) {
        let has_room = self.by_model.len() < MOST_MODELS || self.by_model.contains_key(model);
        let count =
            self.by_model.entry(if has_room { model } else { "others" }.to_owned()).or_default();
        *count = ModelCount {
            tokens: count.tokens + tokens,
            answers: count.answers + 1,
            asked: asked.to_owned(),
        };
    }

    pub fn by_model(&self, prices: &Prices) -> Vec<ModelUsage> {
        let priced = |(model, count): (&String, &ModelCount)| {
            let usage = Usage::from(count.tokens);
            let cost_usd =
                [model, &count.asked].iter().find_map(|name| estimate_cost(&usage, name, prices));
            let (turns, cost_estimated) = (Some(count.answers), cost_usd.is_some());
            ModelUsage {
                model: model.clone(),
                usage: Usage { cost_usd, cost_estimated, turns, ..usage },
            }
        };
        self.by_model.iter().map(priced).collect()
    }

    /// Of the models whose price is known.
    pub fn cost_usd(&self, prices: &Prices) -> Option<f64> {
        self.by_model(prices).iter().filter_map(|it| it.usage.cost_usd).reduce(|a, b| a + b)
    }

    /// The run's usage. The harness's own cost stands if it `is_stated` in the usage file, or is
    /// for the same tokens, since it may know of prices that the table does not.
    pub fn correct(&self, own: Usage, is_stated: bool, prices: &Prices) -> Usage {
        let tokens: Tokens = self.by_model.values().map(|it| it.tokens).sum();
        let (counted, told) = (tokens.total(), Tokens::from(own).total());
        // A harness that counts far more has also used a provider that is not behind the gateway.
        if self.by_model.is_empty() || told > counted.saturating_add(counted / 10) {
            return own;
        }
        let estimate =
            self.by_model(prices).iter().map(|it| it.usage.cost_usd).sum::<Option<f64>>();
        let is_sound =
            own.cost_usd.is_some() && !own.cost_estimated && (is_stated || told >= counted);
        let (cost_usd, cost_estimated) = match estimate {
            _ if is_sound => (own.cost_usd, false),
            Some(estimate) => (Some(estimate), true),
            None => {
                let parts = [own.cost_usd, self.cost_usd(prices)];
                let most = parts.into_iter().flatten().reduce(f64::max);
                (most, most.is_some())
            }
        };
        let answers = self.by_model.values().map(|it| it.answers).sum();
        Usage { cost_usd, cost_estimated, turns: own.turns.or(Some(answers)), ..tokens.into() }
    }
}
