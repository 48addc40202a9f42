//! `list`.

use std::io::Write;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde::Serialize;
use thunderjar_common::{
    ids::{ExperimentId, TaskId},
    query::Selection,
};
use thunderjar_experiment::{Checkout, client::Client, config::LoadedConfig};

use super::{
    options::{Filter, Format, stdout},
    upkeep::report_damaged,
};
use crate::{
    exit::Exit,
    view::{
        lists::{add_result, results_table, write_batches},
        progress::say,
        table::Table,
        text::one_line,
    },
};

#[derive(Args)]
pub struct List {
    #[command(subcommand)]
    what: What,
    #[command(flatten)]
    format: Format,
}

#[derive(Subcommand)]
enum What {
    /// The config's experiments
    #[command(after_help = "Example: thunderjar list experiments")]
    Experiments,
    /// The config's tasks, and the task folders
    #[command(after_help = "Example: thunderjar list tasks --format json")]
    Tasks,
    /// The stored batches, oldest first
    #[command(after_help = "Example: thunderjar list batches")]
    Batches,
    /// The stored results, oldest first
    #[command(after_help = "Example: thunderjar list results --task issue-142")]
    Results(Filter),
}

impl List {
    pub async fn run(self, connect: impl Future<Output = Result<Client>>) -> Result<Exit> {
        match self.what {
            What::Experiments => experiments(&LoadedConfig::read(&Checkout::here()?)?, self.format),
            What::Tasks => tasks(&LoadedConfig::read(&Checkout::here()?)?, self.format),
            What::Batches => {
                let batches = connect.await?.batches().await?;
                self.format.print(&batches, |out| write_batches(out, &batches))
            }
            What::Results(filter) => {
                return results(&connect.await?, &filter.selection(), self.format).await;
            }
        }
        .map(|()| Exit::Done)
    }
}

#[derive(Serialize)]
struct ExperimentLine<'a> {
    id: &'a ExperimentId,
    description: Option<&'a str>,
    tasks: Vec<&'a TaskId>,
    arms: usize,
    trials: u32,
    runs: u64,
}

fn experiments(loaded: &LoadedConfig, format: Format) -> Result<()> {
    let mut lines = Vec::new();
    let mut table =
        Table::with_header(&["EXPERIMENT", "TASKS", "ARMS", "TRIALS", "RUNS", "DESCRIPTION"]);
    for (id, experiment) in &loaded.config.experiments {
        let tasks = Vec::from_iter(loaded.tasks_of(experiment, &loaded.at)?);
        let arms = loaded.arms_of(experiment, &loaded.at)?.len()
            * experiment.variables.commits.as_ref().map_or(1, Vec::len);
        let trials = experiment.trials.map_or(1, u32::from);
        let runs = ((tasks.len() * arms) as u64).saturating_mul(trials.into());
        let description = experiment.description.as_deref();
        let figures =
            [tasks.len() as u64, arms as u64, trials.into(), runs].map(|figure| figure.to_string());
        table.labelled(
            one_line(id.as_str(), 200),
            figures.into_iter().chain(description.map(|text| one_line(text, 80))),
        );
        lines.push(ExperimentLine { id, description, tasks, arms, trials, runs });
    }
    format.print(&lines, |out| table.write(out))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskLine<'a> {
    id: &'a TaskId,
    description: Option<&'a str>,
    commit_hash: Option<&'a str>,
    measurements: usize,
}

fn tasks(loaded: &LoadedConfig, format: Format) -> Result<()> {
    let mut lines = Vec::new();
    let mut table = Table::with_header(&["TASK", "COMMIT", "MEASUREMENTS", "DESCRIPTION"]);
    for (id, task) in &loaded.config.tasks {
        let line = TaskLine {
            id,
            description: task.description.as_deref(),
            commit_hash: task.commit_hash.as_deref(),
            measurements: task.measurements.len(),
        };
        let about = line
            .description
            .or(task.prompt.as_deref())
            .or(task.prompt_file.as_ref().map(|path| path.as_str()));
        table.row([
            one_line(id.as_str(), 200),
            one_line(line.commit_hash.unwrap_or("—"), 20),
            line.measurements.to_string(),
            one_line(about.unwrap_or_default(), 80),
        ]);
        lines.push(line);
    }
    format.print(&lines, |out| table.write(out))
}

async fn results(client: &Client, selection: &Selection, format: Format) -> Result<Exit> {
    let (mut out, mut damaged) = (stdout(), Vec::new());
    if format.is_json() {
        let (mut before, mut results) = ("[\n", client.export(selection).await?);
        while let Some(json) = results.next().await? {
            out.write_all(std::mem::replace(&mut before, ",\n").as_bytes())?;
            out.write_all(&json)?;
        }
        writeln!(out, "{}", if before == "[\n" { "[]" } else { "\n]" })?;
        damaged = results.damaged;
    } else {
        let (mut table, mut is_empty) = (results_table(), true);
        let add = |result| {
            is_empty = false;
            add_result(&mut table, result);
        };
        client.brief_results(selection, add).await?;
        table.write(&mut out)?;
        if is_empty {
            say(
                "No stored result matches. `list batches` shows what has run, validations included.",
            );
        }
    }
    out.flush()?;
    Ok(report_damaged(&damaged))
}
