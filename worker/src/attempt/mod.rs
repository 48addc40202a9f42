//! The life of one attempt in a slot. Nothing here knows gRPC.

mod agent;
mod baseline;
mod capture;
mod checkpoint;
mod finished;
mod grading;
mod lifecycle;
mod mirrors;
mod network;
mod packages;
mod programs;
mod seed;
mod services;
mod set_up;
mod turns;
mod variables;

pub use checkpoint::Checkpoint;
pub use finished::Finished;
pub use lifecycle::{Host, Observer, execute, resume_grading};
