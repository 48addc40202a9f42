//! What a run has spent so far, and whether it may go on.

use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Clone)]
pub struct Spending {
    amounts: Arc<Mutex<Amounts>>,
    on_change: Arc<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct Amounts {
    spent_usd: Option<f64>,
    most_usd: Option<f64>,
}

impl Spending {
    pub fn new(on_change: impl Fn() + Send + Sync + 'static) -> Self {
        Self { amounts: Arc::default(), on_change: Arc::new(on_change) }
    }

    fn amounts(&self) -> MutexGuard<'_, Amounts> {
        self.amounts.lock().expect("no holder panics")
    }

    pub fn spent_usd(&self) -> Option<f64> {
        self.amounts().spent_usd
    }

    /// It never raises an earlier limit.
    pub fn limit_to(&self, usd: f64) {
        let mut amounts = self.amounts();
        amounts.most_usd = Some(amounts.most_usd.map_or(usd, |most| most.min(usd)));
    }

    pub(super) fn set(&self, usd: Option<f64>) {
        let has_limit = {
            let mut amounts = self.amounts();
            amounts.spent_usd = usd;
            amounts.most_usd.is_some()
        };
        // Without a budget, the next report is soon enough.
        if has_limit {
            (self.on_change)();
        }
    }

    pub(super) fn is_at_limit(&self) -> bool {
        let amounts = self.amounts();
        amounts.most_usd.is_some_and(|most| amounts.spent_usd.unwrap_or(0.0) >= most)
    }
}
