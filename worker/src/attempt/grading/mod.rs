//! Gives a patch its grade. A harness's run, a regrade, a validation and a restart all come here.

mod cause;
mod dependencies;
mod doubts;
mod new_tests;
mod order;
mod protect;
mod put_back;
mod round;
mod settings;

pub use doubts::Controls;
pub(super) use order::{AgentFiles, Grading};
