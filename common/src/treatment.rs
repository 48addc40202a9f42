//! What an agent was really given, as opposed to what its arm's name promises.

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::ids::Digest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Treatment {
    /// Of all that the prompt changed. It is equal for two prompts that left a task the same files.
    pub files: Digest,
    /// Those that the CLI loaded. One in the run's HOME starts with `~/`.
    pub instruction_files: Vec<String>,
    /// The CLI's built-in ones are among them only if they were used.
    pub skills: Vec<Extension>,
    pub mcp_servers: Vec<Extension>,
    /// Whether the gateway saw what reached the model. If not, it is what the CLI said or is known to load.
    pub is_observed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Wire)]
pub struct Extension {
    pub name: String,
    pub used: bool,
}
