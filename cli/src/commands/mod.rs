//! The commands. Those in `query` appear in both CLIs.

mod clean;
mod compare;
mod demo;
mod doctor;
mod export;
mod fleet;
mod follow;
mod forecast;
mod import;
mod launch;
mod list;
mod options;
mod query;
mod result_files;
mod run;
mod show;
mod signals;

pub use clean::clean;
pub use demo::Demo;
pub use doctor::Doctor;
pub use fleet::FleetCommand;
pub use forecast::Forecast;
pub use options::{Format, SandboxOption};
pub use query::Query;
pub use run::{Resume, Run};
pub use signals::Signals;
