//! The options of `export`, and where it writes.

use std::{
    io::{BufWriter, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use thunderjar_common::durable;
use thunderjar_experiment::client::{Client, CompareOptions};

use super::{jsonl, junit, markdown, scoreboard, stream::ResultStream, swebench};
use crate::{
    commands::{
        options::{Filter, parse_margin, stdout},
        upkeep::report_damaged,
    },
    exit::Exit,
    web::{Include, Scope, write_file},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// A scoreboard with one run a row, for a spreadsheet
    Csv,
    /// One whole result a line, which `import` reads
    Jsonl,
    /// One test case a run, for a CI server
    Junit,
    /// The verdicts and figures, for a pull request
    Markdown,
    /// The dashboard's views, as one file that needs nothing else
    Html,
    /// Patches as SWE-bench predictions, one a line
    Swebench,
}

#[derive(Args)]
pub struct Export {
    /// What to write [default: by the ending of --output, else jsonl]
    #[arg(long, value_enum)]
    format: Option<Kind>,
    /// Write here in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to add to html or jsonl; both can hold your source code
    #[arg(long, value_enum, value_name = "PARTS", value_delimiter = ',')]
    include: Vec<Include>,
    #[command(flatten)]
    filter: Filter,
    /// Only this arm's runs, by its label or a part of it; not for html or markdown
    #[arg(long, value_name = "ARM")]
    arm: Option<String>,
    /// Only this trial of each task and arm; not for html or markdown
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trial: Option<u32>,
    /// For html and markdown: the arm to set the others against [default: the first]
    #[arg(long, value_name = "ARM")]
    baseline: Option<String>,
    /// For html and markdown: the points within which arms are equivalent [default: 10]
    #[arg(long, value_name = "POINTS", value_parser = parse_margin)]
    margin: Option<f64>,
}

impl Export {
    /// `many_projects` is true of a fleet's coordinator.
    pub async fn run(self, client: &Client, many_projects: bool) -> Result<Exit> {
        self.refuse_idle_options()?;
        let Some(path) = &self.output else {
            return self.write(client, many_projects, &mut stdout()).await;
        };
        let cannot_write =
            || format!("cannot write {}; choose a folder that exists and is yours", path.display());
        // A device or a pipe must be written to, not replaced.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) || path.is_symlink() {
            let file = std::fs::File::create(path).with_context(cannot_write)?;
            return self.write(client, many_projects, &mut BufWriter::new(file)).await;
        }
        // An export that fails leaves an earlier one as it was.
        let mut file = durable::temporary_beside(path)
            .map_err(|error| std::io::Error::from(error.kind()))
            .with_context(cannot_write)?;
        let exit = self.write(client, many_projects, &mut BufWriter::new(&mut file)).await?;
        durable::persist(file, path).with_context(cannot_write).map(|()| exit)
    }

    fn kind(&self) -> Kind {
        let ending = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        self.format.unwrap_or(match ending.map(str::to_ascii_lowercase).as_deref() {
            Some("csv") => Kind::Csv,
            Some("html" | "htm") => Kind::Html,
            Some("md") => Kind::Markdown,
            Some("xml") => Kind::Junit,
            _ => Kind::Jsonl,
        })
    }

    fn refuse_idle_options(&self) -> Result<()> {
        let can_include = match self.kind() {
            Kind::Jsonl | Kind::Html => true,
            Kind::Swebench => !self.include.contains(&Include::Transcripts),
            Kind::Csv | Kind::Junit | Kind::Markdown => self.include.is_empty(),
        };
        ensure!(can_include, "this format has no place for that --include; use html or jsonl");
        if matches!(self.kind(), Kind::Markdown | Kind::Html) {
            ensure!(
                self.arm.is_none() && self.trial.is_none(),
                "this format compares all arms and trials; leave out --arm and --trial"
            );
        } else {
            ensure!(
                self.baseline.is_none() && self.margin.is_none(),
                "this format has no verdicts; leave out --baseline and --margin, or use html or markdown"
            );
        }
        Ok(())
    }

    async fn write(
        &self,
        client: &Client,
        many_projects: bool,
        out: &mut impl Write,
    ) -> Result<Exit> {
        let selection = self.filter.selection();
        if let kind @ (Kind::Html | Kind::Markdown) = self.kind() {
            let scopes = Scope::all_in(client, &selection, many_projects).await?;
            let options = CompareOptions::new(self.baseline.clone(), self.margin);
            let damaged = match kind {
                Kind::Html => write_file(client, &scopes, &options, &self.include, out).await?,
                _ => markdown::write(client, &scopes, &options, out).await.map(|()| Vec::new())?,
            };
            out.flush()?;
            return Ok(report_damaged(&damaged));
        }
        let results =
            &mut ResultStream::open(client, &selection, self.arm.as_deref(), self.trial).await?;
        match self.kind() {
            Kind::Csv => scoreboard::write(results, out).await?,
            Kind::Junit => junit::write(results, selection.batches.len() == 1, out).await?,
            Kind::Swebench => swebench::write(results, out).await?,
            _ => jsonl::write(results, &self.include, out).await?,
        }
        out.flush()?;
        Ok(report_damaged(results.damaged()))
    }
}
