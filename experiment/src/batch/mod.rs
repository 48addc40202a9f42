//! Running a batch with agents, and staying with any batch until it ends.

mod base_check;
mod follow;
mod launch;
mod shared_failures;
mod watch;

pub use follow::{BatchEnd, BatchReport, Followed, resume_here, resume_on_fleet, watch};
pub use launch::RunOptions;
pub use watch::{Watch, WatchRole};
