//! Questions about stored results.

mod arms;
mod compare;
mod contrast;
mod pool;

pub use compare::compare;
pub use pool::stored_cells;
