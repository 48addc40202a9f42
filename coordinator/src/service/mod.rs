//! The gRPC services. Wire types go no further than this module.

mod attendance;
mod auth;
mod blobs;
mod client;
mod streams;
mod wire;
mod worker;

pub use attendance::Attendance;
pub use auth::Authenticate;
pub use wire::Services;
