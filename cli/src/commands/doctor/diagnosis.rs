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
pub enum Severity {
    Ok,
    /// Not ready, but nothing that was asked for needs it.
    Note,
    Problem,
}

#[derive(Serialize)]
pub struct Diagnosis {
    check: String,
    pub state: Severity,
    detail: String,
}

impl Diagnosis {
    pub fn new(check: impl ToString, state: Severity, detail: impl ToString) -> Self {
        Self { check: check.to_string(), state, detail: detail.to_string() }
    }

    pub fn of(check: impl ToString, found: Result<String>) -> Self {
        match found {
            Ok(detail) => Self::new(check, Severity::Ok, detail),
            Err(error) => Self::new(check, Severity::Problem, format!("{error:#}")),
        }
    }
}

pub fn write_diagnoses(out: &mut impl Write, diagnoses: &[Diagnosis]) -> io::Result<()> {
    let mut table = Table::default();
    for Diagnosis { check, state, detail } in diagnoses {
        let mark = match state {
            Severity::Ok => style("✓").green(),
            Severity::Note => style("—").dim(),
            Severity::Problem => style("✗").red(),
        };
        let mut label = Some(format!("{mark} {}", one_line(check, 40)));
        for line in safe_output(detail).lines() {
            table.labelled(label.take().unwrap_or_default(), [line.to_owned()]);
        }
    }
    table.write(out)
}
