//! The pieces that pages and the HTML export are made of. maud escapes every value in them.

pub mod batch;
mod charts;
pub mod grid;
pub mod layout;
pub mod links;
pub mod log;
pub mod patch;
pub mod run;
pub mod summary;
pub mod transcript;
pub mod widgets;
