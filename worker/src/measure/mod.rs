//! The measurements.

mod command;
mod final_files;
mod go_failures;
mod grader;
mod grep;
mod manifests;
mod put_back;
mod reports;
mod runners;

pub use final_files::FinalFiles;
pub use grader::Grader;
pub use put_back::{ASIDE, lay_assets};

#[cfg(test)]
pub use reports::OutputReader;
pub use runners::{JUNIT, with_proof};
