//! Freezes a selection from the config into plans: commits resolved, files read and hashed.

mod agentless;
mod assets;
mod freeze;
mod groundwork;
mod harness_files;
mod history;
mod materialize;
mod prompt_doubts;
mod prompt_effect;
mod prompts;
mod select;
mod solution;
mod source;
mod tasks;
mod unstated_names;

pub use agentless::{Agentless, Subject};
pub use assets::Assets;
pub use freeze::{Frozen, freeze};
pub use groundwork::{Groundwork, RESULTS_FOLDER};
pub use select::Choice;
pub use solution::Solution;
pub use source::remote_source;
pub use tasks::freeze_task;
pub use unstated_names::unstated_names;
