//! The measurements.

mod command;
mod final_files;
mod go_failures;
mod grader;
mod grep;
mod put_back;
mod reports;

pub use final_files::FinalFiles;
pub use grader::Grader;
pub use put_back::{ASIDE, lay_assets};
