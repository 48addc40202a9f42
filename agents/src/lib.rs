//! What Thunderjar knows of agent CLIs. Each has one file in `presets`; the rest is shared.
//! Nothing here starts a process or touches a run's files.

mod access;
mod api;
mod command;
mod credentials;
mod home;
mod instructions;
mod login;
mod metered;
mod models;
mod output;
mod preset;
mod presets;
mod prices;
mod providers;

pub use access::{LocalPorts, ModelAccess, Route};
pub use api::{Api, Endpoint, ModelRequest, ReplyReader};
pub use command::Invocation;
pub use credentials::{CredentialSource, Credentials};
pub use home::AgentHome;
pub use instructions::{instruction_file_names, instruction_files};
pub use metered::Metered;
pub use output::{AgentOutput, EVENT_BYTES, OutputSummary, ProviderError, Tokens};
pub use preset::Preset;
pub use providers::{is_gateway_key, serves_models};
