//! `init`: a first config.

mod command;
mod toolchain;

pub use command::Init;
