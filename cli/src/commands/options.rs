//! Options that several commands take.

use std::io::{
    BufWriter, StdoutLock, Write, {self},
};

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde::Serialize;
use thunderjar_common::{
    ids::{BatchId, ExperimentId, TaskId},
    quantities::check_dollars,
    query::Selection,
    result::SandboxKind,
};
use thunderjar_worker::SandboxChoice;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Style {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, Args)]
pub struct Format {
    /// How to print the report
    #[arg(long = "format", value_name = "FORMAT", value_enum, default_value_t, global = true)]
    style: Style,
}

pub type Out = BufWriter<StdoutLock<'static>>;

pub fn stdout() -> Out {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

impl Format {
    pub fn is_json(self) -> bool {
        self.style == Style::Json
    }

    /// Prints `value` as JSON, or whatever `text` writes.
    pub fn print(
        self,
        value: &impl Serialize,
        text: impl FnOnce(&mut Out) -> io::Result<()>,
    ) -> Result<()> {
        let mut out = stdout();
        if self.is_json() {
            serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from)?;
            writeln!(out)?;
        } else {
            text(&mut out)?;
        }
        Ok(out.flush()?)
    }
}

#[derive(Args)]
pub struct Filter {
    /// The results of this experiment
    #[arg(long, value_name = "ID")]
    experiment: Option<ExperimentId>,
    /// The results of this task
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    /// The results of these batches
    #[arg(long, value_name = "ID", num_args = 1..)]
    batch: Vec<BatchId>,
}

impl Filter {
    pub fn selection(&self) -> Selection {
        Selection {
            project: None,
            experiment: self.experiment.clone(),
            task: self.task.clone(),
            batches: self.batch.clone(),
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum SandboxName {
    #[default]
    Auto,
    Bubblewrap,
    Landlock,
    None,
}

#[derive(Clone, Copy, Default, Args)]
pub struct SandboxOption {
    /// How to confine runs; `auto` takes bubblewrap where it works, else Landlock
    #[arg(long, value_enum, default_value_t, env = "THUNDERJAR_SANDBOX")]
    sandbox: SandboxName,
}

impl From<SandboxOption> for SandboxChoice {
    fn from(option: SandboxOption) -> Self {
        match option.sandbox {
            SandboxName::Auto => Self::Auto,
            SandboxName::Bubblewrap => Self::Only(SandboxKind::Bubblewrap),
            SandboxName::Landlock => Self::Only(SandboxKind::Landlock),
            SandboxName::None => Self::Only(SandboxKind::None),
        }
    }
}

pub fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text
        .trim_start_matches('$')
        .parse()
        .ok()
        .filter(|amount: &f64| check_dollars(*amount).is_ok() && *amount > 0.0);
    amount.ok_or("give a positive number of dollars, such as 25")
}

/// `0.8` or `80%`. A bare number above 1 is a percentage too; a bare 1 is all.
pub fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let number: f64 = text.trim_end_matches('%').parse().unwrap_or(f64::NAN);
    let rate = if text.ends_with('%') || number > 1.0 { number / 100.0 } else { number };
    Some(rate).filter(|rate| (0.0..=1.0).contains(rate)).ok_or("give a rate such as 0.8 or 80%")
}

/// Like a rate, but a bare 1 is one point: no margin is the whole range.
pub fn parse_margin(text: &str) -> Result<f64, &'static str> {
    let margin = parse_rate(if text.parse() == Ok(1.0) { "1%" } else { text })
        .ok()
        .filter(|margin| *margin < 1.0);
    margin.ok_or("give points of pass rate, such as 10")
}

pub fn parse_count<T: std::str::FromStr>(text: &str) -> Result<T, &'static str> {
    text.parse().map_err(|_| "give a whole number from 1")
}
