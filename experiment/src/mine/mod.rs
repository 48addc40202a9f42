//! Turns past fixes into task folders.

mod draft;
mod hidden_files;
mod history;
mod interface;
mod mining;
mod must_pass;
mod reasons;
mod refresh;
mod rejections;
mod screening;
mod text;
mod tree;
mod trying;

pub use mining::{CandidateOutcome, CandidateState, MineOptions, Mined, MiningEnd, MiningPhase};
