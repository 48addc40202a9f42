//! Starts every process of a run, confines it, and sees that none outlives its phase.

mod cell;
mod grants;
mod machine;
mod policy;
mod probe;
mod process;
mod supervisor;
mod toolchains;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(not(target_os = "linux"))]
#[path = "portable.rs"]
mod platform;

pub use cell::{Cell, Environment, Job, Needs, Sandbox};
pub use platform::boot_id;
pub use policy::{Allowance, Policy};
pub use probe::SandboxChoice;
pub use process::{Ending, Process, StopFlag, Stream, Watcher};
pub use supervisor::supervise_if_asked;
pub use toolchains::download_caches;
