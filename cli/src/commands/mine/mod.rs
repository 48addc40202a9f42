//! `mine`: turns past fixes into task folders.

mod command;
mod folder;
mod history;
mod must_pass;
mod screening;
mod text;
mod trial;

pub use command::Mine;
