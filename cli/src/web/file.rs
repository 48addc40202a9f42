//! The dashboard's views as one HTML file, written a run at a time.

use std::{collections::HashSet, io::Write};
use thunderjar_experiment::client::unless_damaged;

use anyhow::Result;
use maud::{Markup, html};
use thunderjar_common::{
    ids::ResultId,
    query::{ComparisonDetail, RunOutcome},
    words::count,
};
use thunderjar_experiment::client::{Client, CompareOptions};

use super::{
    Scope,
    parts::{
        grid::grid,
        layout::file_frame,
        links::{Links, run_anchor},
        patch, run, summary, transcript,
        widgets::{heading, when},
    },
};
use crate::view::{progress::say, text::safe};

/// A browser is slow to open a file with more.
const MOST_RUNS: u32 = 2000;
const PATCH_ROWS: usize = 10_000;
const TRANSCRIPT_STEPS: usize = 2000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Include {
    Patches,
    Transcripts,
}

/// Returns the results that are damaged, and so cannot be opened in it.
pub async fn write_file(
    client: &Client,
    scopes: &[Scope],
    options: &CompareOptions,
    include: &[Include],
    out: &mut impl Write,
) -> Result<Vec<ResultId>> {
    let mut damaged = Vec::new();
    let title = if let [only] = scopes { only.title() } else { count(scopes.len(), "experiment") };
    // Nothing is written before the first answer, so a refusal leaves no half of a page.
    let (start, end) = file_frame(&title);
    let mut start = Some(start);
    for (scope, number) in scopes.iter().zip(1..) {
        let client = scope.client(client);
        let most = (MOST_RUNS / scopes.len() as u32).max(1);
        let detail = client.compare_in_detail(&scope.selection, options, most, most).await?;
        let mut write = |markup: Markup| out.write_all(safe(&markup.0).as_bytes());
        start.take().map(&mut write).transpose()?;
        write(report(scope, &detail, number))?;
        let mut written = HashSet::new();
        for RunOutcome { id, .. } in detail.all_runs().filter(|run| written.insert(&run.id)) {
            let view = run_view(&client, id, include, number).await;
            unless_damaged(id, view, &mut damaged)?.map(&mut write).transpose()?;
        }
    }
    writeln!(out, "{}", end.0)?;
    Ok(damaged)
}

fn report(scope: &Scope, detail: &ComparisonDetail, number: usize) -> Markup {
    let comparison = &detail.comparison;
    let pooled: u32 = comparison.arms.iter().map(|arm| arm.graded + arm.errors).sum();
    let named = detail.all_runs().count();
    let shortfall = (named < pooled as usize).then(|| {
        format!("The figures of {} count all {pooled} runs, but only the newest {named} can be opened in this file.", scope.title())
    });
    shortfall.iter().for_each(|shortfall| say(safe(shortfall)));
    let about =
        html! { (summary::extent(comparison)) " · exported " (when(std::time::SystemTime::now())) };
    html! {
        article.report id={ "report-" (number) } {
            (heading("Report", &scope.title(), about, html! {}))
            (summary::summary(detail, Links::File, html! {}))
            (grid(detail, comparison.tasks.iter(), Links::File, html! {}))
            @if let Some(shortfall) = shortfall { p.muted { (shortfall) } }
        }
    }
}

async fn run_view(
    client: &Client,
    id: &ResultId,
    include: &[Include],
    report: usize,
) -> Result<Markup> {
    let result = client.result(id).await?;
    let mut parts = Vec::new();
    if include.contains(&Include::Patches) {
        let diff = patch::read(client, &result, 0..PATCH_ROWS, "").await?;
        let is_cut = diff.as_ref().is_some_and(|diff| diff.rows > PATCH_ROWS);
        parts.push(html! {
            h2 { "Patch" }
            (patch::patch(diff.as_ref(), &result))
            @if is_cut { p.note { "The patch goes on. " code { "thunderjar show " (id) " --patch" } " prints all of it." } }
        });
    }
    if include.contains(&Include::Transcripts) {
        let steps = transcript::read(client, &result).await?;
        parts.push(html! {
            h2 { "Transcript" }
            (transcript::transcript(steps.as_deref(), 0..TRANSCRIPT_STEPS))
            @if steps.is_some_and(|steps| steps.len() > TRANSCRIPT_STEPS) { p.note { "The transcript goes on. " code { "thunderjar show " (id) " --transcript" } " prints all of it." } }
        });
    }
    let back = html! { a.button href={ "#report-" (report) }  { "← Back to the report" } };
    Ok(html! {
        article.run-view id=(run_anchor(id)) {
            (run::header(&result, back))
            (run::measurements(&result))
            @for part in parts { (part) }
        }
    })
}
