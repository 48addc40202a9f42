//! `show`.

use std::io::{
    IsTerminal, Write, {self},
};
use thunderjar_common::git::mended_patch;

use anyhow::{Context, Result, bail};
use clap::Args;
use thunderjar_common::{atif::Trajectory, comparison::ArmName, ids::ResultId, result::RunResult};
use thunderjar_experiment::client::Client;

use super::Format;
use crate::view::{
    progress::say,
    report::write_report,
    text::{safe, safe_output},
    transcript::write_transcript,
};

#[derive(Args)]
pub struct Show {
    /// The result's id, or the start of it
    id: ResultId,
    /// Print the agent's patch
    #[arg(long, group = "part")]
    patch: bool,
    /// Print the output of every phase; a run in progress has one too
    #[arg(long, group = "part")]
    log: bool,
    /// Print what the agent said and did; with --format json, as ATIF
    #[arg(long, group = "part")]
    transcript: bool,
    /// Keep printing the log until the run ends
    #[arg(long, short, requires = "log")]
    follow: bool,
    #[command(flatten)]
    format: Format,
}

/// Prints text that arrives in pieces, cutting only between characters.
struct SafePrinter {
    clean: fn(&str) -> String,
    pending: Vec<u8>,
}

impl SafePrinter {
    fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.pending.extend(bytes);
        let whole_lines = self.pending.iter().rposition(|&byte| byte == b'\n').map(|at| at + 1);
        self.print(whole_lines.unwrap_or(0))
    }

    fn print(&mut self, length: usize) -> io::Result<()> {
        let text = (self.clean)(&String::from_utf8_lossy(&self.pending[..length]));
        self.pending.drain(..length);
        io::stdout().write_all(text.as_bytes())
    }

    fn finish(mut self) -> io::Result<()> {
        self.print(self.pending.len())
    }
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<()> {
        if self.log {
            return self.print_log(client).await;
        }
        let result = client.result(&self.id).await?;
        if self.patch {
            return print_patch(client, &result).await;
        }
        if self.transcript {
            return self.print_transcript(client, &result).await;
        }
        let label = ArmName::labels(&[&ArmName::from(&result)]).concat();
        self.format.print(&result, |out| write_report(out, &result, &label))
    }

    async fn print_transcript(&self, client: &Client, result: &RunResult) -> Result<()> {
        let Some(id) = &result.artifacts.transcript else {
            bail!(
                "this result has no transcript, which only a harness with a preset leaves; try --log"
            );
        };
        let mut json = Vec::new();
        client.artifact(id, |bytes| json.write_all(bytes)).await?;
        let transcript: Trajectory =
            serde_json::from_slice(&json).context("the transcript is damaged; try --log")?;
        self.format.print(&transcript, |out| write_transcript(out, &transcript))
    }

    async fn print_log(&self, client: &Client) -> Result<()> {
        let mut printer = SafePrinter { clean: safe_output, pending: Vec::new() };
        let mut printed = 0;
        let on_live = |bytes: &[u8]| {
            printed += bytes.len();
            Ok(printer.push(bytes)?)
        };
        let was_live = client.tail_log(&self.id, self.follow, on_live).await?;
        if !was_live || self.follow {
            // The stored log has the end, which may not have been streamed.
            match client.result(&self.id).await.map(|result| result.artifacts.log) {
                Ok(Some(log)) => {
                    let rest = |bytes: &[u8]| {
                        let skipped = printed.min(bytes.len());
                        printed -= skipped;
                        printer.push(&bytes[skipped..])
                    };
                    client.artifact(&log, rest).await?;
                }
                _ if was_live => say("This attempt gave no result, and the run is tried again."),
                Ok(None) => {
                    bail!("this result has no log: it was imported, or nothing was started")
                }
                Err(error) => return Err(error),
            }
        }
        Ok(printer.finish()?)
    }
}

/// A pipe or a file gets the exact bytes, for `git apply`.
async fn print_patch(client: &Client, result: &RunResult) -> Result<()> {
    let Some(id) = &result.artifacts.patch else {
        say(if result.diff.is_some_and(|diff| diff.files_changed == 0) {
            "The agent changed nothing."
        } else {
            "This result has no patch."
        });
        return Ok(());
    };
    let mut patch = Vec::new();
    client.artifact(id, |bytes| patch.write_all(bytes)).await?;
    let patch = mended_patch(patch);
    if !io::stdout().is_terminal() {
        return Ok(io::stdout().write_all(&patch)?);
    }
    let mut printer = SafePrinter { clean: |text| safe(text).into_owned(), pending: Vec::new() };
    printer.push(&patch)?;
    Ok(printer.finish()?)
}
