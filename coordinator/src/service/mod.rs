//! The gRPC services. Wire types go no further than this module.

mod auth;
mod blobs;
mod client;
mod client_count;
mod streams;
mod wire;
mod worker;

pub use auth::Authenticate;
pub use client_count::ClientCount;
pub use wire::Services;
