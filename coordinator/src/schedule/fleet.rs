//! What the scheduler knows of one worker.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use thunderjar_common::{
    fleet::{Capabilities, Need, WorkerReport},
    ids::{AttemptId, BatchId, Label, PresetName},
    plan::{Plan, Run},
    status::Phase,
};

use super::{Effects, LinkId, Order};

pub struct Worker {
    /// Absent for a worker that is known only from leases read at start-up.
    pub report: Option<WorkerReport>,
    pub link: Option<Link>,
    pub last_heard: Instant,
    pub leases: BTreeSet<AttemptId>,
}

/// What was sent on the current stream. A new stream starts with none of it.
pub struct Link {
    pub id: LinkId,
    orders_sent: u64,
    /// Starts that no report reflects yet, with the count of orders at which one will.
    pub starts_in_flight: BTreeMap<AttemptId, u64>,
    pub stops_sent: BTreeSet<AttemptId>,
    pub spending_ended: BTreeSet<AttemptId>,
    probes_sent: BTreeSet<Need>,
    presets: BTreeSet<PresetName>,
    /// The parts of a spec that the worker does not know. Mostly there are none.
    unknown_parts: BTreeSet<String>,
    pub draining: bool,
}

impl Link {
    pub fn new(id: LinkId, capabilities: &Capabilities) -> Self {
        Self {
            id,
            presets: capabilities.presets.clone(),
            unknown_parts: capabilities.unknown_parts(),
            orders_sent: 0,
            starts_in_flight: BTreeMap::new(),
            stops_sent: BTreeSet::new(),
            spending_ended: BTreeSet::new(),
            probes_sent: BTreeSet::new(),
            draining: false,
        }
    }
}

/// Why a worker cannot take a run, whether or not it has a free slot.
#[derive(Clone, Debug, PartialEq)]
pub enum Unfit<'a> {
    /// It is not connected, or serves other batches.
    Absent,
    Closed(&'a str),
    LacksLabel(&'a Label),
    LacksPreset(&'a PresetName),
    UnknownPart(&'a str),
    /// It has answered a probe with this.
    Refuses(&'a str),
    NotProbed,
    Paused(&'a str),
}

impl Worker {
    pub fn new(now: Instant) -> Self {
        Self { report: None, link: None, last_heard: now, leases: BTreeSet::new() }
    }

    /// Does nothing if the worker is not connected or has already been told.
    pub fn send(&mut self, order: Order, effects: &mut Effects) {
        let Some(link) = &mut self.link else { return };
        let is_news = match &order {
            Order::Start(attempt, ..) => {
                link.starts_in_flight.insert(attempt.clone(), link.orders_sent + 1).is_none()
            }
            Order::Stop(attempt) => link.stops_sent.insert(attempt.clone()),
            Order::EndSpending(attempt) => link.spending_ended.insert(attempt.clone()),
            Order::Probe(need) => link.probes_sent.insert(need.clone()),
            Order::Drain => !std::mem::replace(&mut link.draining, true),
            Order::TakeNewId => true,
        };
        if is_news {
            link.orders_sent += 1;
            effects.orders.push((link.id, order));
        }
    }

    /// Only a report frees a slot, since it may also say that the worker should get no more.
    pub fn busy_slots(&self) -> u32 {
        let held = self.report.iter().flat_map(|report| report.held.values());
        let in_flight = self.link.as_ref().map_or(0, |link| link.starts_in_flight.len());
        (held.filter(|phase| **phase != Phase::Deliver).count() + in_flight) as u32
    }

    pub fn free_slots(&self) -> u32 {
        let slots = self.report.as_ref().filter(|_| self.link.is_some()).map_or(0, |r| r.slots);
        slots.saturating_sub(self.busy_slots())
    }

    /// Whether it is connected, and not for other batches only.
    pub fn serves(&self, batch: &BatchId) -> bool {
        let only = self.report.as_ref().map(|report| &report.only_batches);
        self.link.is_some() && only.is_some_and(|only| only.is_empty() || only.contains(batch))
    }

    /// `needs` are those of the run.
    pub fn fit<'a>(
        &'a self,
        batch: &BatchId,
        plan: &'a Plan,
        run: Run,
        needs: &[Need],
    ) -> Result<(), Unfit<'a>> {
        let (Some(report), Some(link)) = (&self.report, &self.link) else {
            return Err(Unfit::Absent);
        };
        if !self.serves(batch) {
            return Err(Unfit::Absent);
        }
        let closed = report.closed_because.as_ref().or(report.paused_batches.get(batch));
        if let Some(reason) = closed.map(String::as_str).or(link.draining.then_some("draining")) {
            return Err(Unfit::Closed(reason));
        }
        // A user who runs a batch on their own machine has chosen the machine.
        let required = if report.only_batches.is_empty() { &plan.requires[..] } else { &[] };
        if let Some(label) = required.iter().find(|label| !report.labels.contains(label)) {
            return Err(Unfit::LacksLabel(label));
        }
        let arm = &plan.arms[run.arm];
        if let Some(harness) = arm.agent.harness() {
            if let Some(reason) = report.paused_harnesses.get(&arm.harness) {
                return Err(Unfit::Paused(reason));
            }
            if let Some(preset) = harness.preset.as_ref().filter(|it| !link.presets.contains(it)) {
                return Err(Unfit::LacksPreset(preset));
            }
        }
        if !link.unknown_parts.is_empty() {
            let parts = plan.spec(run).parts();
            if let Some(part) = link.unknown_parts.iter().find(|part| parts.contains(*part)) {
                return Err(Unfit::UnknownPart(part));
            }
        }
        for need in needs {
            let answer = report.answers.iter().find(|answer| answer.need == *need);
            if let Some(refusal) = &answer.ok_or(Unfit::NotProbed)?.refusal {
                return Err(Unfit::Refuses(refusal));
            }
        }
        Ok(())
    }
}
