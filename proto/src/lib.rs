//! The code generated from `thunderjar/v1/*.proto`. The protocol's rules stand in those files.

#[expect(
    clippy::allow_attributes,
    clippy::allow_attributes_without_reason,
    clippy::large_enum_variant,
    reason = "the code is generated"
)]
mod generated {
    tonic::include_proto!("thunderjar.v1");
}

pub use generated::*;

/// Raised whenever peers of different versions could misunderstand each other.
pub const PROTOCOL_VERSION: &str = "1";

/// The encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
