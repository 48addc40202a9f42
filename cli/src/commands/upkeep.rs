//! `verify`, `delete` and `prune`.

use std::{
    io::{IsTerminal, Write},
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use thunderjar_common::{
    ids::{BatchId, ExperimentId, ResultId},
    query::Selection,
    upkeep::{Deletion, Erased},
    words::{count, some_of},
};
use thunderjar_experiment::{Checkout, ResultFiles, client::Client};

use super::Format;
use crate::{
    exit::Exit,
    view::progress::{agrees, say},
};

const HOW_TO_MEND: &str = "Importing a result's file from bench/results mends its record. Otherwise restore a backup, or `delete` the result or the batch";

pub async fn verify(client: &Client, format: Format) -> Result<Exit> {
    let check = client.verify().await?;
    format.print(&check, |out| {
        check.repairs.iter().try_for_each(|repair| writeln!(out, "Mended: {repair}."))?;
        check.damaged.iter().try_for_each(|damage| writeln!(out, "Damaged: {damage}."))?;
        let [results, artifacts] =
            [count(check.results, "result"), count(check.artifacts, "patch or log file")];
        let ending = if check.damaged.is_empty() { "All is sound" } else { HOW_TO_MEND };
        writeln!(
            out,
            "Checked {results}, {artifacts} and {}. {ending}.",
            count(check.batches, "plan")
        )
    })?;
    Ok(if check.damaged.is_empty() { Exit::Done } else { Exit::GateFailed })
}

/// Says which results an answer lacks.
pub fn report_damaged(ids: &[ResultId]) -> Exit {
    for id in ids {
        say(format!("Left out result {id}, which is damaged in the store; run `verify`."));
    }
    if ids.is_empty() { Exit::Done } else { Exit::StoppedShort }
}

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct Delete {
    /// The results' ids, or the starts of them
    #[arg(value_name = "ID", group = "what")]
    results: Vec<ResultId>,
    /// A whole batch, with its plan
    #[arg(long, value_name = "ID", group = "what")]
    batch: Vec<BatchId>,
    /// Every result and batch of an experiment
    #[arg(long, value_name = "ID", group = "what")]
    experiment: Option<ExperimentId>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    format: Format,
}

fn describe(erased: &Erased) -> String {
    let results = count(erased.results.len(), "result");
    match &erased.batches[..] {
        [] => results,
        batches => format!("{results} and batch {}", some_of(batches, 5)),
    }
}

impl Delete {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self { results, batch: batches, experiment, yes, format } = self;
        let selection = Selection { experiment, batches, ..Selection::default() };
        let deletion = Deletion { results, selection, is_dry_run: false };
        if !yes {
            let found = client.delete(&Deletion { is_dry_run: true, ..deletion.clone() }).await?;
            let question = format!("Delete {} for good?", describe(&found));
            let is_wanted = std::io::stdin().is_terminal() && agrees(&question)?;
            ensure!(is_wanted, "nothing was deleted; add --yes to delete {}", describe(&found));
        }
        let erased = client.delete(&deletion).await?;
        let copies = Checkout::here().ok().map(|it| ResultFiles::remove(&it.root, &erased.results));
        let copies = copies.transpose()?.unwrap_or(0);
        format.print(&erased, |out| {
            let files = count(erased.artifacts, "patch or log file");
            writeln!(
                out,
                "Deleted {}, with {files} and {copies} in bench/results.",
                describe(&erased)
            )?;
            if erased.shared_artifacts > 0 {
                let shared = count(erased.shared_artifacts, "patch or log file");
                writeln!(out, "Kept {shared} that other results have too, byte for byte.")?;
            }
            writeln!(out, "Backups and exports keep what they have.")
        })
    }
}

#[derive(Args)]
pub struct Prune {
    /// Drop those of runs that began longer ago than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    older_than: Duration,
    #[command(flatten)]
    format: Format,
}

impl Prune {
    pub async fn run(self, client: &Client) -> Result<()> {
        let erased = client.prune(self.older_than).await?;
        self.format.print(&erased, |out| {
            let files = count(erased.artifacts, "log or transcript file");
            writeln!(out, "Dropped {files}. Results and patches are untouched.")
        })
    }
}
