//! What Thunderjar knows of agent CLIs.

mod instructions;

pub use instructions::{INSTRUCTION_FILES, instruction_file_names};
