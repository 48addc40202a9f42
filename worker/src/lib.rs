//! The worker: it takes runs from a coordinator, executes each in a sandboxed slot and delivers
//! the result. Only `fleet` knows gRPC.

mod attempt;
mod files;
mod fleet;
mod measure;
mod sandbox;
mod secrets;
mod steps;
mod version;
mod workspace;

pub use fleet::{Options, Role, Worker};
pub use sandbox::{Allowance, Policy, Sandbox, SandboxChoice, supervise_if_asked};
pub use version::installed_version;
pub use workspace::clean;
