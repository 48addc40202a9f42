//! The dashboard and the HTML export, which render the same views.

mod address;
mod command;
mod diff;
mod failure;
mod file;
mod guard;
mod pages;
mod parts;
mod scope;

pub use command::View;
pub use file::{Include, write_file};
pub use scope::Scope;
