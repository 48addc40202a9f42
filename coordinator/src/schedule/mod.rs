//! The scheduler: a state machine from events and time to writes and orders. It does no I/O.

mod attempts;
mod batch;
mod budget;
mod dispatch;
mod fleet;
mod identity;
mod messages;
mod publish;
mod scheduler;
mod status;
#[cfg(test)]
pub mod tests;

pub use identity::IdClaim;
pub use messages::{
    AttemptRecord, AttemptStanding, BatchRecord, Effects, Entry, Lease, LinkId, Now, Order,
    Refusal, Write,
};
pub use scheduler::Scheduler;
