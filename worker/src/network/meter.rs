//! Counts the calls that go through one run's gateway.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use thunderjar_agents::{Metered, ProviderError, ReplyReader};
use thunderjar_common::prices::Prices;

use super::Spending;

/// What they came to.
#[derive(Clone, Default)]
pub struct ModelCalls {
    pub metered: Metered,
    pub has_answer: bool,
    /// How the call that ended last failed, if it did.
    pub last_error: Option<ProviderError>,
}

pub struct Meter {
    state: Mutex<State>,
    prices: Prices,
    pub spending: Spending,
}

#[derive(Default)]
struct State {
    calls: ModelCalls,
    /// The replies that are under way, each with the model that was asked.
    open: BTreeMap<u64, (String, ReplyReader)>,
    opened: u64,
}

/// A reply that is under way. It is counted as it is dropped.
pub struct OpenReply {
    meter: Arc<Meter>,
    number: u64,
}

impl Meter {
    pub fn new(prices: Prices, spending: Spending) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), prices, spending })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    pub fn fail(&self, error: ProviderError) {
        self.state().calls.last_error = Some(error);
    }

    pub fn open(self: &Arc<Self>, model: String, reader: ReplyReader) -> OpenReply {
        let mut state = self.state();
        state.opened += 1;
        let number = state.opened;
        state.open.insert(number, (model, reader));
        state.calls.last_error = None;
        OpenReply { meter: self.clone(), number }
    }

    /// Counts what has come of the replies that are still under way.
    pub fn finish(&self) -> ModelCalls {
        let numbers = Vec::from_iter(self.state().open.keys().copied());
        numbers.into_iter().for_each(|number| self.count(number));
        self.state().calls.clone()
    }

    fn count(&self, number: u64) {
        let mut state = self.state();
        let Some((asked, mut reader)) = state.open.remove(&number) else { return };
        reader.finish();
        let calls = &mut state.calls;
        if let Some(tokens) = reader.tokens() {
            calls.metered.add(reader.model().unwrap_or(&asked), &asked, tokens);
        }
        match reader.error() {
            Some(error) => calls.last_error = Some(error.clone()),
            None => calls.has_answer = true,
        }
        self.spending.set(calls.metered.cost_usd(&self.prices));
    }
}

impl OpenReply {
    /// `None` once the run has ended.
    pub fn read<T>(&self, read: impl FnOnce(&mut ReplyReader) -> T) -> Option<T> {
        self.meter.state().open.get_mut(&self.number).map(|(_, reader)| read(reader))
    }
}

impl Drop for OpenReply {
    fn drop(&mut self) {
        self.meter.count(self.number);
    }
}
