//! What Thunderjar knows of agent CLIs. Each has one file in `presets`; the rest is shared.
//! Nothing here starts a process or touches a run's files.

mod command;
mod credentials;
mod home;
mod instructions;
mod login;
mod models;
mod output;
mod preset;
mod presets;
mod prices;

pub use command::Invocation;
pub use credentials::{CredentialSource, Credentials};
pub use home::AgentHome;
pub use instructions::{instruction_file_names, instruction_files};
pub use output::{AgentOutput, EVENT_BYTES, OutputSummary, ProviderError};
pub use preset::Preset;
