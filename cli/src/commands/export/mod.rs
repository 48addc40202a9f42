//! `export`: one file for each format.

mod command;
mod jsonl;
mod junit;
mod markdown;
mod scoreboard;
mod stream;
mod swebench;

pub use command::Export;
