//! What Thunderjar knows of agent CLIs. Each has one file in `presets`; the rest is shared.

mod command;
mod credentials;
mod furnishing;
mod instructions;
mod litter;
mod login;
mod models;
mod output;
mod preset;
mod presets;
mod prices;
mod version;

pub use command::Invocation;
pub use credentials::{Credentials, Proof};
pub(crate) use furnishing::Furnishing;
pub use instructions::{INSTRUCTION_FILES, instruction_file_names};
pub(crate) use litter::Litter;
pub(crate) use models::is_other_model;
pub(crate) use output::{Reader, Report, Trouble};
pub use preset::Preset;
pub(crate) use prices::estimate_cost;
pub use version::installed_version;
pub(crate) use version::{VERSION_TIMEOUT, remembered_version, version_command};
