//! The worker as a member of a fleet: its stream, its slots and its outbox.

mod board;
mod health;
mod link;
mod outbox;
mod runs;
mod worker;

pub use worker::{Options, Role, Worker};
