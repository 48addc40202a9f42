//! One run, finished or not, or two side by side.

use anyhow::Result;
use axum::extract::State;
use maud::{Markup, html};
use thunderjar_common::{
    ids::{BatchId, ResultId},
    result::RunResult,
    status::RunningRun,
};
use thunderjar_experiment::client::Client;

use super::{
    dashboard::{Dashboard, Shared},
    download::Part,
};
use crate::web::{
    Scope,
    address::{Address, COMPARE, DOWNLOAD, Key, RUNS},
    failure::Failure,
    parts::{
        layout::Page,
        log, patch, run, transcript,
        widgets::{Paging, filter_form},
    },
};

const PATCH_ROWS_PER_PAGE: usize = 1200;
const STEPS_PER_PAGE: usize = 100;

enum Run {
    Running(BatchId, Box<RunningRun>),
    Finished(Box<RunResult>),
}

/// What the address asks to see of each run.
struct Wanted<'a> {
    address: &'a Address,
    part: Part,
    page: usize,
    offset: Option<u64>,
}

pub async fn run(State(dashboard): Shared, address: Address) -> Result<Page, Failure> {
    let ids: Vec<ResultId> = address.all(Key::ID)?;
    if !(1..=2).contains(&ids.len()) {
        return Err(Failure::of_parameter(Key::ID, "give the id of one run, or of two"));
    }
    let wanted = Wanted {
        address: &address,
        part: address.choice(Key::PART, &Part::ALL)?.unwrap_or(Part::Patch),
        page: address.page()?,
        offset: address.get(Key::OFFSET)?,
    };
    let client = &dashboard.client;
    // A result is stored before its run stops being listed, so in this order one of them is found.
    let batches = client.batches().await?;
    let (mut columns, mut titles, mut is_live) = (Vec::new(), Vec::new(), false);
    for id in &ids {
        let running = batches.iter().find_map(|batch| {
            let run = batch.running.iter().find(|run| run.id == *id)?;
            Some(Run::Running(batch.summary.id.clone(), run.clone().into()))
        });
        let found = match running {
            Some(running) => running,
            None => Run::Finished(client.result(id).await?.into()),
        };
        columns.push(match &found {
            Run::Running(batch, running) => {
                is_live = true;
                titles.push(format!("running · {}", running.task));
                let back =
                    html! { a.button href=(Address::of_batch(batch)) data-key="u" { "Batch" } };
                html! { (run::running_header(running, back)) (log::live(client, id).await?) }
            }
            Run::Finished(result) => {
                titles.push(format!("{} · {}", result.outcome, result.task_id));
                html! {
                    (run::header(result, actions(&dashboard, result, ids.len() == 1)))
                    (run::measurements(result))
                    div { (tabs(&wanted)) (part(client, result, &wanted).await?) }
                }
            }
        });
    }
    let content = html! {
        div.runs.pair[ids.len() == 2] { @for column in columns { article { (column) } } }
    };
    Ok(Page { is_live, ..Page::new(&titles.join(" | "), content) })
}

fn actions(dashboard: &Dashboard, result: &RunResult, is_alone: bool) -> Markup {
    let project = dashboard.names_projects().then(|| result.project.clone());
    let experiment = Scope::of_experiment(project, result.experiment_id.clone());
    let pair = Address::of_scope(RUNS, &experiment).with(Key::TASK, &result.task_id);
    html! {
        @if is_alone {
            a.button href=(Address::of_scope(COMPARE, &experiment)) data-key="u" { "Experiment" }
            @if let Some(batch) = &result.batch_id { a.button href=(Address::of_batch(batch)) { "Batch" } }
            a.button href=(pair.with(Key::BESIDE, &result.id)) data-key="s" { "Side by side…" }
        } @else {
            a.button href=(Address::of_run(&result.id)) { "Open alone" }
        }
    }
}

fn tabs(wanted: &Wanted) -> Markup {
    let start = wanted.address.without(&[Key::PAGE, Key::OFFSET, Key::TEXT]);
    html! {
        nav.tabs aria-label="Parts of the run" {
            @for (part, number) in Part::ALL.into_iter().zip(1..) {
                a href=(start.with(Key::PART, part)) data-key=(number) aria-current=[(part == wanted.part).then_some("page")] { (part) }
            }
        }
    }
}

async fn part(client: &Client, result: &RunResult, wanted: &Wanted<'_>) -> Result<Markup> {
    let Wanted { address, page, .. } = *wanted;
    let paging = |size| Paging { page, size, total: 0 };
    let (tools, body) = match wanted.part {
        Part::Patch => {
            let (paging, filter) = (paging(PATCH_ROWS_PER_PAGE), address.text(Key::TEXT));
            let diff =
                patch::read(client, result, paging.range(), filter.unwrap_or_default()).await?;
            let paging = Paging { total: diff.as_ref().map_or(0, |diff| diff.rows), ..paging };
            let has_many = diff.as_ref().is_some_and(|diff| diff.matching_files > 5);
            let form = filter_form(address, "Filter files", &[], html! {});
            (
                diff.is_some().then(|| html! { @if has_many || filter.is_some() { (form) } }),
                html! { (patch::patch(diff.as_ref(), result)) (paging.links(address)) },
            )
        }
        Part::Transcript => {
            let steps = transcript::read(client, result).await?;
            let paging =
                Paging { total: steps.as_ref().map_or(0, Vec::len), ..paging(STEPS_PER_PAGE) };
            (
                steps.is_some().then(|| html! { button type="button" data-fold { "Unfold all" } }),
                html! { (transcript::transcript(steps.as_deref(), paging.range())) (paging.links(address)) },
            )
        }
        Part::Log => match log::stored(client, result, wanted.offset, address).await? {
            Some(log) => (Some(html! {}), log),
            None => (
                None,
                html! { p.card.none { "This result has no log: it was imported, or nothing was started." } },
            ),
        },
    };
    let download = Address::new(DOWNLOAD).with(Key::ID, &result.id).with(Key::PART, wanted.part);
    Ok(html! {
        @if let Some(tools) = tools { div.tools { (tools) a.button href=(download) { "Download" } } }
        (body)
    })
}
