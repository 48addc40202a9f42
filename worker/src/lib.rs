//! The worker: it takes runs from a coordinator, executes each in a sandboxed slot and delivers
//! the result. Only `fleet` knows gRPC.

mod attempt;
mod files;
mod fleet;
mod measure;
mod network;
mod sandbox;
mod secrets;
mod steps;
mod version;
mod workspace;

pub use fleet::{Options, Role, Slots, Worker};
pub use sandbox::{
    Allowance, Policy, Sandbox, SandboxChoice, machine_memory, supervise_if_asked, try_in_folder,
};
pub use version::installed_version;
pub use workspace::clean;
