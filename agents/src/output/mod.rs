//! Reads a CLI's output as it comes, in bounded memory.

mod provider_error;
mod reader;
mod record;
mod summary;
mod tokens;
mod transcript;

pub use provider_error::{Cause, ProviderError};
pub use reader::{AgentOutput, EVENT_BYTES};
pub(super) use reader::{Parser, text};
pub(super) use record::OutputRecord;
pub use summary::OutputSummary;
pub(super) use tokens::TokenSum;
pub use tokens::Tokens;
