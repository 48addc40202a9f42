//! `doctor`: whether this machine and this repository are ready for a batch.

mod command;
mod finding;
mod harnesses;
mod smoke;

pub use command::Doctor;
