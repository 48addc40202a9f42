//! `doctor`: whether this machine and this repository are ready for a batch.

mod command;
mod diagnosis;
mod harnesses;

pub use command::Doctor;
