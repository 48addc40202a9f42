//! What Thunderjar knows of agent CLIs. Each has one file in `presets`; the rest is shared.
//! Nothing here starts a process or touches a run's files.

mod access;
mod api;
mod clouds;
mod command;
mod credentials;
mod home;
mod login;
mod metered;
mod models;
mod output;
mod preset;
mod presets;
mod prices;
mod providers;
mod required;
pub mod set_up;
mod treatment;

pub use access::{LocalPorts, ModelAccess, Route};
pub use api::{Api, Endpoint, ModelRequest, ReplyReader};
pub use command::Invocation;
pub use credentials::{CredentialSource, Credentials};
pub use home::AgentHome;
pub use metered::Metered;
pub use output::{AgentOutput, Cause, EVENT_BYTES, OutputSummary, ProviderError, Tokens};
pub use preset::Preset;
pub use prices::with_list_prices;
pub use providers::{is_gateway_key, serves_models};
pub use treatment::{Extensions, Sightings};
