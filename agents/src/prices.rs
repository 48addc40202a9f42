//! Estimates a cost from tokens.

use thunderjar_common::{
    prices::{Price, Prices},
    result::Usage,
};

use super::models::{Model, plain_name};

/// List prices at the shortest context, in dollars for a million tokens: input, cache read,
/// cache write, output. They agree with the table of LiteLLM 1.116.
const LIST_PRICES: &[(&[&str], [f64; 4])] = &[
    (&["claude-haiku-4-5"], [1.0, 0.1, 1.25, 5.0]),
    (&["claude-haiku-5-5"], [0.1, 0.01, 0.125, 0.5]),
    (&["claude-sonnet-4-5", "claude-sonnet-4-6"], [3.0, 0.3, 3.75, 15.0]),
    (&["claude-sonnet-5"], [2.0, 0.2, 2.5, 10.0]),
    (&["claude-sonnet-5-5"], [2.0, 0.1, 2.5, 10.0]),
    (&["claude-opus-4-5", "claude-opus-4-6", "claude-opus-4-7"], [5.0, 0.5, 6.25, 25.0]),
    (&["claude-opus-4-8", "claude-opus-5"], [5.0, 0.5, 6.25, 25.0]),
    (&["claude-opus-5-5"], [4.0, 0.2, 5.0, 20.0]),
    (&["gpt-5", "gpt-5-codex", "gpt-5.1", "gpt-5.1-codex"], [1.25, 0.125, 1.25, 10.0]),
    (&["gpt-5.1-codex-max"], [1.25, 0.125, 1.25, 10.0]),
    (&["gpt-5-mini", "gpt-5.1-codex-mini"], [0.25, 0.025, 0.25, 2.0]),
    (&["gpt-5.2", "gpt-5.2-codex", "gpt-5.3-codex"], [1.75, 0.175, 1.75, 14.0]),
    (&["gpt-5.4"], [2.5, 0.25, 2.5, 15.0]),
    (&["gpt-5.4-mini"], [0.75, 0.075, 0.75, 4.5]),
    (&["gpt-5.5"], [5.0, 0.5, 5.0, 30.0]),
    (&["gpt-5.6-luna"], [0.2, 0.02, 0.25, 1.2]),
    (&["gpt-5.6-sol"], [5.0, 0.5, 6.25, 30.0]),
    (&["gpt-5.6-terra"], [2.0, 0.2, 2.5, 12.0]),
    (&["gpt-6-astra"], [10.0, 1.0, 12.5, 50.0]),
    (&["gpt-6-luna"], [0.1, 0.01, 0.125, 0.5]),
    (&["gpt-6-sol"], [2.0, 0.2, 2.5, 10.0]),
    (&["gpt-6.1-sol"], [2.0, 0.1, 2.5, 10.0]),
    (&["gpt-6.1-terra"], [1.0, 0.05, 1.25, 5.0]),
    (&["gemini-2.5-pro"], [1.25, 0.125, 1.25, 10.0]),
    (&["gemini-2.5-flash"], [0.3, 0.03, 0.3, 2.5]),
    (&["gemini-2.5-flash-lite"], [0.1, 0.01, 0.1, 0.4]),
    (&["gemini-3-flash-preview"], [0.5, 0.05, 0.5, 3.0]),
    (&["gemini-3.1-pro-preview"], [2.0, 0.2, 2.0, 12.0]),
    (&["gemini-3.1-pro-preview-customtools"], [2.0, 0.2, 2.0, 12.0]),
    (&["gemini-3.1-flash-lite"], [0.25, 0.025, 0.25, 1.5]),
    (&["gemini-3.5-flash"], [1.5, 0.15, 1.5, 9.0]),
    (&["gemini-3.5-flash-lite"], [0.3, 0.03, 0.3, 2.5]),
    (&["gemini-3.6-flash", "gemini-3.7-flash", "gemini-3.8-flash"], [0.75, 0.075, 0.75, 3.75]),
];

/// `own` outranks the list prices.
pub fn price_of(model: &str, own: &Prices) -> Option<Price> {
    let plain = |name: &str| plain_name(Model::named(name).name);
    let wanted = plain(model);
    let alike = || own.iter().find(|(name, _)| plain(name) == wanted).map(|(_, price)| price);
    own.get(model).or_else(alike).copied().or_else(|| {
        let &(_, [input, read, write, output]) =
            LIST_PRICES.iter().find(|(names, _)| names.iter().any(|name| plain(name) == wanted))?;
        Some(Price { input, output, cache_read: Some(read), cache_write: Some(write) })
    })
}

/// `None` unless the price and both input and output are known.
pub fn estimate_cost(usage: &Usage, model: &str, own: &Prices) -> Option<f64> {
    let price = price_of(model, own)?;
    let parts = [
        (usage.input_tokens?, price.input),
        (usage.cache_read_tokens.unwrap_or(0), price.cache_read.unwrap_or(price.input)),
        (usage.cache_write_tokens.unwrap_or(0), price.cache_write.unwrap_or(price.input)),
        (usage.output_tokens?, price.output),
    ];
    Some(parts.iter().map(|&(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
}
