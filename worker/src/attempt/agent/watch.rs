//! Follows a harness as it runs, so that its deadline counts only its own time.

use std::{sync::Arc, time::Duration};

use thunderjar_agents::AgentOutput;
use thunderjar_common::process::{Stream, Watcher};

use crate::network::Meter;

pub struct AgentWatch<'a> {
    /// Of a harness with a preset.
    pub reader: Option<&'a mut AgentOutput>,
    pub meter: Arc<Meter>,
    pub deadline: Duration,
}

impl Watcher for AgentWatch<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.reader.iter_mut().for_each(|reader| reader.output(stream, bytes));
    }

    fn has_seen_enough(&mut self) -> bool {
        self.reader.as_mut().is_some_and(|reader| reader.has_seen_enough())
    }

    /// At most as long again as the deadline, so that endless retries end too.
    fn excused(&self) -> Duration {
        let retrying = self.reader.as_ref().map(|reader| reader.excused()).unwrap_or_default();
        (retrying.max(self.meter.time_lost()) + self.meter.time_in_doubt()).min(self.deadline)
    }
}
