//! Runs the commands of an attempt, and keeps their log.

mod log;
mod shell;

pub use log::{Log, Tail};
pub use shell::{RunningServices, Shell, Step, StepOutput, Stopped};
