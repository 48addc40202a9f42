//! Thunderjar as a library. It takes values, returns values and reports progress as [`Event`]s; it
//! reads no arguments and prints nothing. `examples/compare_prompt.rs` shows a whole program.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod batch;
mod checkout;
pub mod client;
pub mod config;
mod errors;
mod events;
pub mod forecast;
pub mod gates;
mod helpers;
pub mod hunks;
pub mod local;
pub mod mine;
mod plan;
pub mod regrade;
mod result_files;
mod session;
mod smoke;
pub mod validate;

pub use batch::{BatchEnd, BatchReport, Followed, RunOptions, resume_here, resume_on_fleet, watch};
pub use checkout::{Checkout, user_name};
pub use errors::{Interrupted, StoppedShort};
pub use events::{Event, Interrupter, Monitor};
pub use helpers::become_helper_if_asked;
pub use plan::{Assets, FrozenPlans, RunSelection, freeze};
pub use result_files::ResultFiles;
pub use session::{Session, Target};
pub use smoke::{SMOKE_FILE, smoke_test};
