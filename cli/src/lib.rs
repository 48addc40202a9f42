//! The four programs: config loading, commands and views. Each binary calls one function here.

mod checkout;
mod client;
mod commands;
mod config;
mod entry;
mod exit;
mod local;
mod plan;

mod view;
mod web;

pub use entry::{coordinator_main, ctl_main, thunderjar_main, worker_main};
