//! The coordinator: it dispatches runs to workers, keeps their results and answers queries.

mod credentials;
mod driver;
mod live_logs;
mod metrics;
mod query;
mod schedule;
mod serve;
mod service;
pub mod stats;
mod store;

pub use credentials::rotate_tokens;
pub use serve::{Listen, Options, serve};
pub use store::{StoreBusy, restore_backup};
