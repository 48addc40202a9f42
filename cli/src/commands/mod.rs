//! The commands. Those in `query` and `grading` appear in both CLIs.

mod batch_end;
mod clean;
mod compare;
mod demo;
mod doctor;
mod export;
mod fleet;
mod grading;
mod import;
mod init;
mod launch;
mod list;
mod mine;
mod options;
mod query;
mod regrade;
mod resume;
mod selection;

mod show;
mod signals;
mod target;
mod terminal;
mod upkeep;
mod validate;

pub use clean::clean;
pub use demo::Demo;
pub use doctor::Doctor;
pub use fleet::FleetCommand;
pub use grading::Grading;
pub use init::Init;
pub use launch::Launch;
pub use options::{Format, SandboxOption, parse_count};
pub use query::Query;
pub use resume::Resume;
pub use signals::Signals;
pub use target::{MachineArgs, RemoteArgs};
pub use terminal::terminal_monitor;
