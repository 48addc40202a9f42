//! Makes the model's own Rust types the protocol's messages, so that each shape is defined once.
//!
//! prost's generated structs can hold no checked id and no required field, and it drops the fields
//! that it does not know. `#[derive(Wire)]` writes the same bytes with prost's encoder, refuses what
//! it does not know, and describes the type for `model.proto`. Fields and variants are numbered in
//! order, so a new one goes last, and removing one needs a new protocol version.

mod fields;
mod schema;
mod values;

use std::fmt;

pub use fields::{Field, each_field, read_field, read_message, write_field, write_message};
use prost::bytes::Bytes;
pub use prost::encoding::WireType;
pub use schema::{FieldShape, Schema};
pub use values::{Text, Value, delimited, take_delimited};

pub type Read<T> = Result<T, WireError>;

/// A message of `model.proto`.
pub trait Wire: Value {
    fn write_fields(&self, out: &mut Vec<u8>);

    fn from_wire(bytes: &[u8]) -> Read<Self>;

    fn to_wire(&self) -> Bytes {
        let mut out = Vec::with_capacity(256);
        self.write_fields(&mut out);
        out.into()
    }
}

/// It names the field at fault, as in `tasks.id: …`.
#[derive(Debug)]
pub struct WireError(Box<(Vec<&'static str>, String)>);

impl WireError {
    pub fn new(problem: impl ToString) -> Self {
        Self(Box::new((Vec::new(), problem.to_string())))
    }

    pub fn missing() -> Self {
        Self::new("it is not set")
    }

    pub fn unknown_field(number: u32) -> Self {
        Self::new(format!(
            "field {number} is not known to Thunderjar {}",
            env!("CARGO_PKG_VERSION")
        ))
    }

    pub fn within(mut self, field: &'static str) -> Self {
        self.0.0.insert(0, field);
        self
    }
}

impl fmt::Display for WireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            (path, problem) if path.is_empty() => f.write_str(problem),
            (path, problem) => write!(f, "{}: {problem}", path.join(".")),
        }
    }
}

impl std::error::Error for WireError {}

impl From<prost::DecodeError> for WireError {
    fn from(error: prost::DecodeError) -> Self {
        Self::new(error)
    }
}

impl From<WireError> for tonic::Status {
    fn from(error: WireError) -> Self {
        Self::invalid_argument(error.to_string())
    }
}
