//! Freezes a selection from the config into plans: commits resolved, files read and hashed.

mod assets;
mod freeze;
mod history;
mod prompt_doubts;
mod prompt_effect;
mod prompts;
mod select;
mod source;
mod tasks;

pub use assets::Assets;
pub use freeze::{Frozen, RESULTS_FOLDER, freeze};
pub use select::Choice;
pub use source::remote_source;
