//! Exports and the dashboard's pages, through real processes and without a browser.

mod exports;
mod samples;
#[expect(dead_code, unused_imports, reason = "the end-to-end tests use the rest")]
#[path = "../it/support/mod.rs"]
mod support;
