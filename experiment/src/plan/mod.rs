//! Freezes a selection from the config into plans: commits resolved, files read and hashed.

mod agentless;
mod assets;
mod changed_files;
mod exit_codes;
mod freeze;
mod given_away;
mod harness_files;
mod history;
mod materialize;
mod own_tests;
mod prompt_doubts;
mod prompt_effect;
mod prompts;
mod repository_files;
mod scratch_copy;
mod select;
mod solution;
mod source;
mod tasks;
mod template;
mod unstated_names;

pub use agentless::{Agentless, FixedPlan, Subject};
pub use assets::Assets;
pub use changed_files::{ChangedFile, Version};
pub use exit_codes::package_at;
pub use freeze::{FrozenPlans, freeze};
pub use materialize::materialize_bases;
pub use own_tests::is_named_as_test;
pub use select::RunSelection;
pub use solution::Solution;
pub use source::RemoteSource;
pub use template::{PlanTemplate, RESULTS_FOLDER};
pub use unstated_names::unstated_names;
