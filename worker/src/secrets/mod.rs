//! Masks the credentials that a run was given, in everything that leaves the slot.

mod decoded;
mod masking;
mod spellings;

pub use masking::{MaskedStream, Secrets};
