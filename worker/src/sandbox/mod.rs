//! Starts every process of a run, confines it, and sees that none outlives its phase.

mod access;
mod backends;
mod control;
mod grants;
mod installed;
mod limits;
mod machine;
mod messages;
mod once;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod platform;
mod policy;
mod probe;
mod process_tree;
mod session;
mod supervisor;

pub use access::{Needs, Sandbox};
pub use backends::Mount;
pub use control::{Control, StopFlag};
pub use limits::{Limit, RunLimits, machine_memory};
pub use machine::PROXY_SETTINGS;
pub use messages::Job;
pub use once::{run_once, try_in_folder};
pub use platform::{boot_id, listening_ports, memory_kills};
pub use policy::{Allowance, Policy};
pub use probe::SandboxChoice;
pub use session::{Listeners, Reach, SandboxSession};
pub use supervisor::supervise_if_asked;
