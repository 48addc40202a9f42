//! Questions about stored results.

mod arms;
mod compare;
mod contrast;
mod detail;
mod pool;
mod reading;
mod search;
#[cfg(test)]
mod tests;
mod treatments;

pub use compare::{NotComparable, compare};
pub use detail::{RunsToName, detail};
pub use pool::stored_cells;
pub use search::find_runs;
