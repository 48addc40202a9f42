//! An experiment, a batch or a task: who won, and where.

use axum::extract::State;
use maud::{Markup, html};
use thunderjar_common::{
    comparison::Comparison, query::ComparisonDetail, result::Outcome, status::BatchStatus,
};
use thunderjar_experiment::client::{CompareOptions, if_stored};

use super::dashboard::Shared;
use crate::web::{
    Scope,
    address::{Address, COMPARE, Key, RUNS},
    failure::Failure,
    parts::{
        batch,
        grid::grid,
        layout::Page,
        links::Links,
        summary::{extent, summary},
        widgets::{Paging, filter_form, heading},
    },
};

const RUNS_PER_CELL: u32 = 12;
const MOST_RUNS: u32 = 50_000;
const CELLS_PER_PAGE: usize = 200;

pub async fn compare(State(dashboard): Shared, address: Address) -> Result<Page, Failure> {
    let scope = address.scope()?;
    if scope.selection.is_everything() {
        return Err(Failure::bad_address("the address names no experiment, batch or task"));
    }
    let client = scope.client(&dashboard.client);
    scope
        .refuse_mixed_projects(&client, dashboard.many_projects)
        .await
        .map_err(Failure::bad_address)?;
    let margin = address.get::<u8>(Key::MARGIN)?.map(|points| f64::from(points.min(99)) / 100.0);
    let options = CompareOptions::new(address.get(Key::BASELINE)?, margin);

    let mut batches = client.batches().await?;
    batches.retain(|batch| scope.holds(&batch.summary));
    let own_batch = batches.first().filter(|_| scope.selection.batches.len() == 1);
    let is_live = batches.iter().any(|batch| !batch.has_ended());
    let awaits_results = !batches.is_empty()
        && batches.iter().all(|batch| batch.summary.counts.finished() == 0)
        && (is_live || own_batch.is_some());
    let detail = match client
        .compare_in_detail(&scope.selection, &options, RUNS_PER_CELL, MOST_RUNS)
        .await
    {
        answer if awaits_results => if_stored(answer)?,
        answer => Some(answer?),
    };

    let runs = Address::of_scope(RUNS, &scope);
    let whole_experiment = own_batch.map(|batch| dashboard.experiment_of(&batch.summary));
    let actions = html! {
        @if scope.selection.task.is_some() && !address.without(&[Key::TASK]).scope()?.selection.is_everything() {
            a.button href=(address.without(&[Key::TASK, Key::TEXT, Key::PAGE])) data-key="u" { "All tasks" }
        } @else if let Some(experiment) = &whole_experiment {
            a.button href=(Address::of_scope(COMPARE, experiment)) data-key="u" { "Whole experiment" }
        }
        a.button href=(runs.with(Key::OUTCOME, Outcome::Fail)) data-key="f" { "Failed runs" }
        a.button href=(runs) data-key="r" { "All runs" }
    };
    let title = match &whole_experiment {
        Some(experiment) if scope.selection.experiment.is_none() => {
            format!("{} · {}", experiment.title(), scope.title())
        }
        _ => scope.title(),
    };
    let about = html! { @if let Some(detail) = &detail { (extent(&detail.comparison)) } };
    let is_shown = |batch: &&BatchStatus| own_batch.is_some() || !batch.has_ended();
    let content = html! {
        (heading(kind(&scope), &title, about, actions))
        div.stack { @for batch in batches.iter().rev().filter(is_shown).take(3) { (batch::progress(batch)) } }
        @match &detail {
            Some(detail) => (findings(detail, &scope, &address)?),
            None => section.card.empty { p { "No run of this batch has finished." } },
        }
    };
    Ok(Page { is_live, ..Page::new(&title, content) })
}

fn kind(scope: &Scope) -> &'static str {
    match (&scope.selection.task, scope.selection.batches.len()) {
        (Some(_), _) => "Task",
        (None, 0) => "Experiment",
        (None, 1) => "Batch",
        (None, _) => "Batches",
    }
}

fn findings(
    detail: &ComparisonDetail,
    scope: &Scope,
    address: &Address,
) -> Result<Markup, Failure> {
    let comparison = &detail.comparison;
    let wanted = address.text(Key::TEXT).unwrap_or_default().to_lowercase();
    let tasks = comparison.tasks.iter();
    let tasks: Vec<_> =
        tasks.filter(|row| row.task.as_str().to_lowercase().contains(&wanted)).collect();
    let size = (CELLS_PER_PAGE / comparison.arms.len()).max(10);
    let paging = Paging { page: address.page()?, size, total: tasks.len() };
    let (links, filter) =
        (Links::Served(scope), filter_form(address, "Filter tasks", &[], html! {}));
    Ok(html! {
        (summary(detail, links, options_form(comparison, address)))
        (grid(detail, paging.of(&tasks).iter().copied(), links, filter))
        (paging.links(address))
    })
}

fn options_form(comparison: &Comparison, address: &Address) -> Markup {
    let Some(contrast) = comparison.comparisons.first() else { return html! {} };
    html! {
        form.controls action=(address.path) {
            (address.hidden_fields(&[Key::BASELINE, Key::MARGIN]))
            label { "Baseline " select name=(Key::BASELINE.0) {
                @for (index, arm) in comparison.arms.iter().enumerate() {
                    option value=(arm.label) selected[index == contrast.baseline] { (arm.label) }
                }
            } }
            label title="The difference, in points of pass rate, within which arms are equivalent" {
                "Margin " input type="number" name=(Key::MARGIN.0) min="0" max="99" value=((comparison.margin * 100.0).round());
            }
            button { "Apply" }
        }
    }
}
