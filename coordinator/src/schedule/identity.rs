//! Tells a worker that has restarted from a second one on a copy of its data folder.

use std::time::{Duration, Instant};

use thunderjar_common::fleet::WorkerReport;

use super::{LinkId, Now, Scheduler};

/// A report that arrives this long after another process connected was not already under way.
const REPORT_DELAY: Duration = Duration::from_millis(500);
/// Workers report once a second, so one that is silent for this long gives up its id.
const SILENCE: Duration = Duration::from_secs(3);

/// Whether a stream may speak for the worker that its report names.
pub enum IdClaim {
    Granted,
    /// Another process has a stream under this id, and may be dead.
    Undecided,
    /// That process has shown itself alive.
    Taken,
}

impl Scheduler {
    /// `opened` is when the stream `link` began.
    pub fn claim_id(
        &self,
        link: LinkId,
        opened: Instant,
        report: &WorkerReport,
        now: Now,
    ) -> IdClaim {
        let holder = self.workers.get(&report.worker).filter(|holder| {
            holder.link.as_ref().is_some_and(|held| held.id != link)
                && holder.report.as_ref().is_some_and(|last| last.process != report.process)
        });
        match holder {
            Some(holder) if holder.last_heard > opened + REPORT_DELAY => IdClaim::Taken,
            Some(holder) if now.steady - holder.last_heard < SILENCE => IdClaim::Undecided,
            _ => IdClaim::Granted,
        }
    }
}
