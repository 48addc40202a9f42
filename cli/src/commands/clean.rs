//! `clean`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use thunderjar_common::words::count;
use thunderjar_experiment::Checkout;

use super::Format;
use crate::exit::Exit;

pub fn clean(checkout: &Checkout, format: Format) -> Result<Exit> {
    let (removed, kept) = checkout.data().clean()?;
    format.print(&json!({ "removed": removed, "kept": kept }), |out| {
        write!(out, "Removed {}.", count(removed, "worktree"))?;
        if kept > 0 {
            write!(out, " Kept {kept} in use or waiting to be graded.")?;
        }
        writeln!(out, " Stored results are untouched.")
    })?;
    Ok(Exit::Done)
}
