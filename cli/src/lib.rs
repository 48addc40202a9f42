//! The four programs: their arguments, terminal views, pages and exports. Each binary calls one function here.

mod commands;
mod entry;
mod exit;

mod view;
mod web;

pub use entry::{coordinator_main, ctl_main, thunderjar_main, worker_main};
