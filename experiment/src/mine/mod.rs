//! Turns past fixes into task folders.

mod draft;
mod history;
mod mining;
mod must_pass;
mod screening;
mod text;

pub use mining::{CandidateOutcome, CandidateState, MineOptions, Mined, MiningEnd};
