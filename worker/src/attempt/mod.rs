//! The life of one attempt in a slot. Nothing here knows gRPC.

mod agent;
mod baseline;
mod capture;
mod checkpoint;
mod environment;
mod finished;
mod grading;
mod life;
mod log;
mod programs;
mod seed;
mod shell;

pub use checkpoint::Checkpoint;
pub use finished::Finished;
pub use life::{Host, Observer, execute, grade_survivor};
pub use log::{Log, Tail};
pub use shell::{Ran, Shell, Step};
