//! The worker: it takes runs from a coordinator, executes each in a sandboxed slot and delivers
//! the result. Only `fleet` knows gRPC.

mod attempt;
mod files;
mod fleet;
#[cfg(test)]
mod fuzzing;
pub mod harness;
mod lines;
mod measure;
mod sandbox;
mod secrets;
mod workspace;

pub use files::remove_path;
pub use fleet::{Options, Role, Worker};
pub use measure::{JUNIT, with_proof};
pub use sandbox::{Allowance, Policy, Sandbox, SandboxChoice, supervise_if_asked};
pub use workspace::{
    DataDir, Gap, Lack, Listing, author_after, borrow_objects, git_command, patch_text,
};
