//! Estimates a cost from tokens.

use std::{collections::BTreeSet, sync::LazyLock};

use thunderjar_common::{
    prices::{Price, Prices},
    result::Usage,
};

use super::models::{Model, plain_name};

/// At the shortest context, as LiteLLM has them. `cli/tests/python/agents/list_prices.py` writes the file.
static LIST_PRICES: LazyLock<Prices> = LazyLock::new(|| {
    serde_json::from_str(include_str!("list_prices.json")).expect("the table is valid")
});

fn plain(name: &str) -> String {
    plain_name(Model::named(name).name)
}

/// The config's prices and the list's, for a plan, so that every worker charges the same.
pub fn with_list_prices(own: &Prices) -> Prices {
    let taken = BTreeSet::from_iter(own.keys().map(|name| plain(name)));
    let listed =
        LIST_PRICES.iter().filter(|(name, _)| taken.is_empty() || !taken.contains(&plain(name)));
    listed.chain(own).map(|(name, price)| (name.clone(), *price)).collect()
}

/// `own` outranks the list prices.
pub fn price_of(model: &str, own: &Prices) -> Option<Price> {
    let wanted = plain(model);
    let find = |prices: &Prices| {
        let alike =
            || prices.iter().find(|(name, _)| plain(name) == wanted).map(|(_, price)| price);
        prices.get(model).or_else(alike).copied()
    };
    find(own).or_else(|| find(&LIST_PRICES))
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
