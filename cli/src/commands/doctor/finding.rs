//! What one check came to.

use std::io::{
    Write, {self},
};

use anyhow::Result;
use console::style;
use serde::Serialize;

use crate::view::{
    table::Table,
    text::{one_line, safe_output},
};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ok,
    /// Not ready, but nothing that was asked for needs it.
    Note,
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    check: String,
    pub state: State,
    detail: String,
}

impl Finding {
    pub fn new(check: impl ToString, state: State, detail: impl ToString) -> Self {
        Self { check: check.to_string(), state, detail: detail.to_string() }
    }

    pub fn of(check: impl ToString, found: Result<String>) -> Self {
        match found {
            Ok(detail) => Self::new(check, State::Ok, detail),
            Err(error) => Self::new(check, State::Problem, format!("{error:#}")),
        }
    }
}

pub fn write_findings(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let mut table = Table::default();
    for Finding { check, state, detail } in findings {
        let mark = match state {
            State::Ok => style("✓").green(),
            State::Note => style("—").dim(),
            State::Problem => style("✗").red(),
        };
        let mut label = Some(format!("{mark} {}", one_line(check, 40)));
        for line in safe_output(detail).lines() {
            table.labelled(label.take().unwrap_or_default(), [line.to_owned()]);
        }
    }
    table.write(out)
}
