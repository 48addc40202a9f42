//! The scheduler among simulated workers, a network that misbehaves and a disk that it restarts from.

mod promises;
mod scheduling;
pub mod world;
