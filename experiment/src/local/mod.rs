//! Running on this machine: a coordinator in the background, and a worker in this process.

mod coordinator;
mod folders;
mod slots;
mod worker;

pub use coordinator::connect;
pub(crate) use coordinator::serve_if_asked;
pub use folders::DataFolders;
pub(crate) use worker::LocalWorker;
pub use worker::{Machine, policy_for};
