//! The frozen description of a batch. Nothing in it needs the user's checkout or config.

mod arm;
mod runs;
mod source;
mod task;
mod workspace;

pub use arm::{AgentStep, Arm, Harness, Install};
pub use runs::{Given, GivenPatch, Plan, Run, RunSpec};
pub use source::{Origin, Source};
pub use task::{Asset, Task};
pub use workspace::{ExtraPaths, History, Timeouts, Variables, Workspace};
