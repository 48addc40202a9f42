//! The measurements, each taken once on the files that are in the slot.

mod command;
mod final_files;
mod grade;
mod grader;
mod grep;
mod reports;
mod suite;

pub use final_files::FinalFiles;
pub use grade::{Doubt, Grade};
pub use grader::{ASIDE, Grader, lay_assets};
pub use reports::Tests;
