//! Turns past fixes into task folders.

mod draft;
mod hidden_files;
mod history;
mod mining;
mod must_pass;
mod refresh;
mod screening;
mod text;
mod tree;

pub use mining::{CandidateOutcome, CandidateState, MineOptions, Mined, MiningEnd};
