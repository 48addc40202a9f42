//! The code generated from `thunderjar/v2/*.proto`. The protocol's rules stand in those files.

#[expect(
    clippy::allow_attributes,
    clippy::allow_attributes_without_reason,
    reason = "the code is generated"
)]
mod generated {
    tonic::include_proto!("thunderjar.v2");
}

pub mod wire;

pub use generated::*;
pub use thunderjar_proto_derive::Wire;
pub use wire::Wire;

/// Raised whenever peers of different versions could misunderstand each other.
pub const PROTOCOL_VERSION: &str = "2";

/// The encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
