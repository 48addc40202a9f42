//! Counts the calls that go through one run's gateway, and the time that their failures have cost.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use thunderjar_agents::{Metered, ProviderError, ReplyReader};
use thunderjar_common::prices::Prices;

use super::Spending;

/// A provider that says nothing for this long has stalled, as has one that takes half the agent's time.
const LONGEST_SILENCE: Duration = Duration::from_mins(5);
/// A client that leaves a call sooner had no use for it any more.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

/// What they came to.
#[derive(Clone, Default)]
pub struct ModelCalls {
    pub metered: Metered,
    pub has_answer: bool,
    /// How the last call to the run's main model failed, if it did.
    pub last_failure: Option<CallFailure>,
}

#[derive(Clone)]
pub enum CallFailure {
    Failed(ProviderError),
    /// The client gave up waiting, which it may also do because it has finished.
    Abandoned(ProviderError),
    /// The reply was whole and had nothing in it, which is also how some models end their work.
    Empty(ProviderError),
}

pub struct Meter {
    state: Mutex<State>,
    prices: Prices,
    pub spending: Spending,
    longest_silence: Duration,
}

#[derive(Default)]
struct State {
    calls: ModelCalls,
    open: BTreeMap<u64, OpenCall>,
    begun: u64,
    /// The size of the largest request.
    largest: usize,
    /// The one that was last asked, other than aside.
    main_model: String,
    /// The number of the call that `last_failure` is about.
    latest: u64,
    /// Since when no call has succeeded, if one has failed.
    failing_since: Option<Instant>,
    lost: Duration,
}

struct OpenCall {
    asked: String,
    /// A CLI does without a title or a summary, for which it sends little to another model.
    is_aside: bool,
    began: Instant,
    last_heard: Instant,
    reader: Option<ReplyReader>,
    has_ended: bool,
    error: Option<ProviderError>,
}

/// A call that is under way. It is counted as it is dropped.
pub struct Call {
    meter: Arc<Meter>,
    number: u64,
}

impl Meter {
    /// `deadline` is the agent's.
    pub fn new(prices: Prices, spending: Spending, deadline: Duration) -> Arc<Self> {
        let longest_silence = LONGEST_SILENCE.min(deadline / 2);
        Arc::new(Self { state: Mutex::default(), prices, spending, longest_silence })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    /// A request of `bytes` names the model `asked`, and the arm names `own`.
    pub fn begin(self: &Arc<Self>, asked: String, own: &str, bytes: usize) -> Call {
        let (mut state, now) = (self.state(), Instant::now());
        state.begun += 1;
        let number = state.begun;
        let is_aside =
            2 * bytes < state.largest && asked != state.main_model && !own.ends_with(&asked);
        if !is_aside {
            (state.largest, state.main_model) = (state.largest.max(bytes), asked.clone());
        }
        let call = OpenCall {
            is_aside,
            asked,
            began: now,
            last_heard: now,
            reader: None,
            has_ended: false,
            error: None,
        };
        state.open.insert(number, call);
        Call { meter: self.clone(), number }
    }

    /// The time since calls began to fail, and that of earlier such spells.
    pub fn time_lost(&self) -> Duration {
        let state = self.state();
        state.lost + state.failing_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// How long the newest call has waited, while it is too early to tell a stall from a slow model.
    pub fn time_in_doubt(&self) -> Duration {
        let silence = self.state().open.values().next_back().map(|call| call.last_heard.elapsed());
        silence.filter(|silence| *silence < self.longest_silence).unwrap_or_default()
    }

    /// Counts what has come of the calls that are still under way.
    pub fn finish(&self) -> ModelCalls {
        let numbers = Vec::from_iter(self.state().open.keys().copied());
        numbers.into_iter().for_each(|number| self.count(number));
        self.state().calls.clone()
    }

    fn count(&self, number: u64) {
        let state = &mut *self.state();
        let Some(mut call) = state.open.remove(&number) else { return };
        call.reader.iter_mut().for_each(ReplyReader::finish);
        if let Some((reader, tokens)) = call.reader.as_ref().and_then(|it| Some((it, it.tokens()?)))
        {
            state.calls.metered.add(reader.model().unwrap_or(&call.asked), &call.asked, tokens);
            self.spending.set(state.calls.metered.cost_usd(&self.prices));
        }
        let failure = call.failure();
        state.calls.has_answer |= failure.is_none() && call.reader.is_some();
        // One that was dropped at once shows neither that the provider works nor that it does not.
        let says_nothing = failure.is_none() && call.reader.is_none();
        if call.is_aside || says_nothing || number < state.latest {
            return;
        }
        if matches!(failure, None | Some(CallFailure::Empty(_))) {
            state.lost +=
                state.failing_since.take().map(|since| call.began - since).unwrap_or_default();
        } else {
            state.failing_since.get_or_insert(call.last_heard);
        }
        (state.latest, state.calls.last_failure) = (number, failure);
    }
}

impl OpenCall {
    fn failure(&self) -> Option<CallFailure> {
        let reader = self.reader.as_ref();
        let outage = |what: &str| ProviderError::outage(&format!("the provider's reply {what}"));
        if let Some(error) = self.error.as_ref().or(reader.and_then(ReplyReader::error)) {
            return Some(CallFailure::Failed(error.clone()));
        }
        let silence = self.last_heard.elapsed();
        match reader {
            Some(reader) if self.has_ended && reader.is_cut_short() => {
                Some(CallFailure::Failed(outage("broke off")))
            }
            Some(reader) if self.has_ended || reader.has_last_event() => {
                reader.is_empty().then(|| CallFailure::Empty(outage("was empty")))
            }
            _ => (silence >= SHORTEST_WAIT).then(|| {
                CallFailure::Abandoned(outage(&format!("stalled for {} s", silence.as_secs())))
            }),
        }
    }
}

impl Call {
    /// `None` once the run has ended.
    fn change<T>(&self, change: impl FnOnce(&mut OpenCall) -> T) -> Option<T> {
        self.meter.state().open.get_mut(&self.number).map(change)
    }

    pub fn fail(&self, error: ProviderError) {
        self.change(|call| call.error = Some(error));
    }

    pub fn expect_reply(&self, reader: ReplyReader) {
        self.change(|call| call.reader = Some(reader));
    }

    pub fn read<T>(&self, read: impl FnOnce(&mut ReplyReader) -> T) -> Option<T> {
        self.change(|call| {
            let reader = call.reader.as_mut()?;
            let (before, read) = (reader.progress(), read(reader));
            if reader.progress() > before {
                call.last_heard = Instant::now();
            }
            Some(read)
        })?
    }

    /// The provider has sent all that it will.
    pub fn end(&self) {
        self.change(|call| call.has_ended = true);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.meter.count(self.number);
    }
}
