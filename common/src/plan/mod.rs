//! The frozen description of a batch. Nothing in it needs the user's checkout or config.

mod arm;
mod environment;
mod limits;
mod runs;
mod source;
mod task;

pub use arm::{AgentStep, Arm, Harness, Install};
pub use environment::{Environment, ExtraPaths, History, Timeouts, Variables};
pub use limits::Limits;
pub use runs::{FixedRun, GivenPatch, Plan, Run, RunSpec};
pub use source::{Origin, Source};
pub use task::{Asset, Task};
