//! The dashboard and the HTML export, which render the same views.

mod scope;

pub use scope::{Scope, Yardstick};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Include {
    Patches,
    Transcripts,
}
