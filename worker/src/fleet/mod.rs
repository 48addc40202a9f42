//! The worker as a member of a fleet: its stream, its slots and its outbox.

mod checkout;
mod health;
mod link;
mod outbox;
mod room;
mod runs;
mod state;
mod worker;

pub use worker::{Options, Role, Slots, Worker};
