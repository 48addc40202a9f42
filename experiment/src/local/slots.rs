//! How many runs this machine executes at once.

use std::num::NonZero;

use thunderjar_common::plan::Plan;
use thunderjar_worker::{Slots, machine_memory};

use super::Machine;

/// An agent's CLI and a build fit in this.
const USUAL_RUN_BYTES: u64 = 2 << 30;
/// Of a harness without `maxConcurrent`. A provider's lower tiers throttle more than this.
const USUAL_CONCURRENT: u32 = 4;

pub fn slots_for(machine: Machine, plan: Option<&Plan>) -> Slots {
    let runs = plan.map_or(u32::MAX, |plan| plan.size().max(1));
    match (machine.slots, plan.filter(|plan| shares_nothing(plan))) {
        (Some(slots), _) => Slots::Exactly(slots.get().min(runs)),
        (None, Some(plan)) => Slots::WhereSealed(bearable(plan).clamp(1, runs)),
        (None, None) => Slots::Exactly(1),
    }
}

/// Whether its runs cannot meet in a folder or at a server, but for their model's.
fn shares_nothing(plan: &Plan) -> bool {
    let mut harnesses = plan.arms.iter().filter_map(|arm| arm.agent.harness());
    plan.environments.iter().all(|it| it.network.is_closed() && it.sandbox.write.is_empty())
        && harnesses.all(|harness| harness.network.is_closed())
}

fn bearable(plan: &Plan) -> u32 {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
    let of_run = plan.tasks.iter().map(|task| task.limits.memory.unwrap_or(USUAL_RUN_BYTES)).max();
    let by_memory =
        machine_memory().map_or(0, |it| it.available) / of_run.unwrap_or(USUAL_RUN_BYTES);
    let harnesses = plan.arms.iter().filter_map(|arm| arm.agent.harness());
    let by_rates =
        harnesses.map(|it| it.max_concurrent.unwrap_or(USUAL_CONCURRENT)).max().unwrap_or(u32::MAX);
    cores.min(by_memory).min(by_rates.into()) as u32
}
