//! Each binary's command line.

mod coordinator;
mod ctl;
mod manuals;
mod runtime;
mod thunderjar;
mod worker;

pub use coordinator::coordinator_main;
pub use ctl::ctl_main;
pub use thunderjar::thunderjar_main;
pub use worker::worker_main;
