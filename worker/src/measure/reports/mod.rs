//! Learns which tests passed, failed and were skipped, from each kind of runner.

mod cargo;
mod collect;
mod go;
mod json;
mod junit;
mod tally;

pub use collect::Collector;
pub use tally::Tests;
