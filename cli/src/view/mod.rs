//! What people read in a terminal. All text from users and agents passes through `text`.

pub mod comparison;
pub mod lists;
pub mod measurement;
pub mod plan;
pub mod progress;
pub mod report;
pub mod table;
pub mod text;
pub mod transcript;
pub mod verdict;
