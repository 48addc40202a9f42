//! `thunderjar.config.ts`, `thunderjar.toml` and task folders, read into one checked model.

mod check;
mod harnesses;
mod load;
mod measurements;
mod model;
mod problem;
mod schema;
mod script;
mod task_folders;
mod transpile;

pub use harnesses::harness_for;
pub use load::{CONFIG_FILES, LoadedConfig};
pub(crate) use measurements::{Files, check_of};
pub use model::{ArmConfig, Config, ExperimentConfig, PromptConfig, TaskCommands, TaskConfig};
pub use problem::{KeyPath, suggestion};
pub use schema::{SCHEMA_FILE, TYPES_FILE, json_schema, typescript_types};
pub(crate) use script::evaluate_if_asked;
pub(crate) use task_folders::task_in_folder;
pub use task_folders::{CHECK_FILE, MUST_PASS_FILE, SETTINGS_FILE, TASKS_FOLDER, TEXT_FILE};
pub use transpile::transpile;
