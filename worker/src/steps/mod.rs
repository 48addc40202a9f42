//! Runs the commands of an attempt, and keeps their log.

mod disturbance;
mod log;
mod recorder;
mod shell;

pub use disturbance::{Disturbance, is_disk_full};
pub use log::{Log, Tail};
pub use shell::{RunningServices, Shell, Step, StepOutput, Stopped};
