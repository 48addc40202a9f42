//! What the coordinator, the worker and the CLIs share.

pub mod atif;
pub mod blobs;
pub mod comparison;
pub mod connect;
pub mod durable;
pub mod fingerprint;
pub mod git;
pub mod ids;
pub mod limits;
pub mod measurement;
pub mod paths;
pub mod pattern;
pub mod plan;
pub mod prices;
pub mod process;
pub mod result;
pub mod secrets;
pub mod shell;
pub mod status;
pub mod test_names;
pub mod testing;
pub mod text_file;
mod timestamp;
pub mod toolchains;
mod transfer;
pub mod words;
