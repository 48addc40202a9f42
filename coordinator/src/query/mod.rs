//! Questions about stored results.

mod arms;
mod compare;
mod contrast;
mod pool;
mod search;
mod survey;

pub use compare::{NotComparable, compare};
pub use pool::stored_cells;
pub use search::find_runs;
pub use survey::{RunsToName, survey};
