//! Reads a CLI's output as it comes, in bounded memory.

mod reader;
mod record;
mod report;
mod tokens;
mod transcript;
mod trouble;

pub use reader::Reader;
pub(super) use reader::{Parser, text};
pub(super) use record::Record;
pub use report::Report;
pub(super) use tokens::{Tally, Tokens};
pub use trouble::Trouble;
