//! `doctor`: whether this machine and this repository are ready for a batch.

mod command;
mod diagnosis;
mod harnesses;
mod network;

pub use command::Doctor;
