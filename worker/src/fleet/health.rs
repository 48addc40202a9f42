//! Keeps a worker that cannot run something from turning a whole batch into errors.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    time::{Duration, Instant},
};

use thunderjar_common::{
    ids::{BatchId, HarnessId},
    result::{ErrorKind, Execution},
};

const HARNESS_PAUSE: Duration = Duration::from_mins(30);
const BATCH_PAUSE: Duration = Duration::from_mins(10);
/// A batch is paused after this many errors, if none of its runs has been graded here.
const ERRORS_TO_PAUSE: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(30);

pub struct Pauses<Id>(HashMap<Id, (Instant, String)>);

impl<Id> Default for Pauses<Id> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Id: Ord + Hash + Clone> Pauses<Id> {
    pub fn current(&mut self) -> BTreeMap<Id, String> {
        self.0.retain(|_, (until, _)| Instant::now() < *until);
        self.0.iter().map(|(id, (_, reason))| (id.clone(), reason.clone())).collect()
    }
}

#[derive(Default)]
pub struct Health {
    pub harnesses: Pauses<HarnessId>,
    pub batches: Pauses<BatchId>,
    /// `None` once one of the batch's runs has been graded.
    errors: HashMap<BatchId, Option<u32>>,
    own_faults_in_a_row: u32,
    /// Until when, and why.
    rest: Option<(Instant, String)>,
}

impl Health {
    /// `others_can_help` is false for the only worker of a batch, which then never gives it up.
    pub fn observe(
        &mut self,
        batch: &BatchId,
        harness: &HarnessId,
        execution: &Execution,
        others_can_help: bool,
    ) {
        let errors = self.errors.entry(batch.clone()).or_insert(Some(0));
        if execution.outcome.is_graded() {
            (*errors, self.own_faults_in_a_row) = (None, 0);
        }
        let Some(error) = &execution.error else { return };
        let (now, reason) = (Instant::now(), error.message.lines().next().unwrap_or_default());
        if error.kind.pauses_harness() {
            self.harnesses.0.insert(harness.clone(), (now + HARNESS_PAUSE, reason.to_owned()));
            return;
        }
        if !others_can_help {
            return;
        }
        // A short rest lets a sound worker take the retry.
        if matches!(error.kind, ErrorKind::Fetch | ErrorKind::Worker) {
            let length = Duration::from_millis(250) * (1 << self.own_faults_in_a_row.min(8));
            self.rest = Some((now + length.min(LONGEST_REST), reason.to_owned()));
            self.own_faults_in_a_row += 1;
        }
        if let Some(errors) = errors {
            *errors += 1;
            if *errors >= ERRORS_TO_PAUSE {
                self.batches.0.insert(
                    batch.clone(),
                    (
                        now + BATCH_PAUSE,
                        format!("every run of this batch has failed here: {reason}"),
                    ),
                );
            }
        }
    }

    /// The error after which it is resting, if it is.
    pub fn resting_after(&self) -> Option<&str> {
        self.rest
            .as_ref()
            .filter(|(until, _)| Instant::now() < *until)
            .map(|(_, error)| error.as_str())
    }
}
