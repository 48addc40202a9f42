//! A list of runs, with filters.

use axum::extract::State;
use maud::{Markup, html};
use thunderjar_common::{
    ids::ResultId,
    query::{FoundRun, RunSearch},
    result::Outcome,
    words::count,
};

use super::dashboard::Shared;
use crate::{
    view::text::{cost, or_dash, seconds},
    web::{
        address::{Address, COMPARE, Key},
        failure::Failure,
        parts::{
            layout::Page,
            widgets::{Paging, filter_form, heading, outcome_badge, when},
        },
    },
};

const RUNS_PER_PAGE: usize = 100;
const OUTCOMES: [Outcome; 5] =
    [Outcome::Pass, Outcome::Fail, Outcome::Timeout, Outcome::Error, Outcome::Cancelled];
/// The filters that links set, and that the page offers to lift.
const CHIPS: [Key; 8] = [
    Key::PROJECT,
    Key::EXPERIMENT,
    Key::BATCH,
    Key::TASK,
    Key::HARNESS,
    Key::PROMPT,
    Key::MODEL,
    Key::COMMIT,
];

pub async fn runs(State(dashboard): Shared, address: Address) -> Result<Page, Failure> {
    let (scope, page) = (address.scope()?, address.page()?);
    let beside: Option<ResultId> = address.get(Key::BESIDE)?;
    let search = RunSearch {
        model: address.get(Key::MODEL)?,
        harness: address.get(Key::HARNESS)?,
        prompt: address.get(Key::PROMPT)?,
        commit: address.get(Key::COMMIT)?,
        outcome: address.choice(Key::OUTCOME, &OUTCOMES)?,
        text: address.get(Key::TEXT)?,
        skip: page * RUNS_PER_PAGE,
        limit: RUNS_PER_PAGE,
    };
    let found = scope.client(&dashboard.client).find_runs(&scope.selection, &search).await?;
    let paging = Paging { page, size: RUNS_PER_PAGE, total: found.total };
    let actions = html! {
        @if !scope.selection.is_everything() {
            a.button href=(Address::of_scope(COMPARE, &scope)) data-key="u" { "Compare arms" }
        }
    };
    let outcomes = html! {
        select name=(Key::OUTCOME.0) aria-label="Outcome" {
            option value="" { "Any outcome" }
            @for outcome in OUTCOMES { option selected[search.outcome == Some(outcome)] { (outcome) } }
        }
    };
    let names_experiments =
        scope.selection.experiment.is_none() && scope.selection.batches.is_empty();
    let content = html! {
        (heading("Runs", &count(found.total, "run"), html! { "Newest first" }, actions))
        @if let Some(id) = &beside {
            p.note {
                "Choose a run to put beside " a.mono href=(Address::of_run(id)) { (id) } ". "
                a href=(address.without(&[Key::BESIDE])) { "Cancel" }
            }
        }
        section.card {
            header { (chips(&address)) (filter_form(&address, "Filter by task, arm or id", &[Key::OUTCOME], outcomes)) }
            div.scroll { table {
                thead { tr {
                    th { "Outcome" } th { "Task" } th { "Arm" } @if names_experiments { th { "Experiment" } }
                    th.number { "Duration" } th.number { "Cost" } th.number { "Lines" } th { "Run at" } th { "Side by side" }
                } }
                tbody { @for run in &found.runs { (row(run, &address, beside.as_ref(), names_experiments)) } }
            } }
            @if found.runs.is_empty() { p.none { "No run matches." } }
            (paging.links(&address))
        }
    };
    Ok(Page::new("Runs", content))
}

fn chips(address: &Address) -> Markup {
    html! {
        div.chips {
            @for key in CHIPS.into_iter().filter(|&key| address.text(key).is_some()) {
                a.chip href=(address.without(&[key, Key::PAGE])) title="Lift this filter" {
                    span.muted { (key.0) } " " (address.texts(key).collect::<Vec<_>>().join(", ")) " ×"
                }
            }
        }
    }
}

fn row(
    run: &FoundRun,
    address: &Address,
    beside: Option<&ResultId>,
    names_experiment: bool,
) -> Markup {
    let brief = &run.brief;
    let own = Address::of_run(&brief.id);
    html! {
        tr {
            td.nowrap {
                a href=(own) tabindex="-1" { (outcome_badge(brief.outcome)) }
                @if run.flagged { " " span.badge.warn { "! flagged" } }
                @if run.outdated { " " span.badge title="The task, the arm or the grader has changed since, so the experiment leaves this run out" { "outdated" } }
            }
            td { a href=(own) data-item { (brief.task) } }
            td { (brief.arm) }
            @if names_experiment { td { (brief.experiment) } }
            td.number { (or_dash(brief.seconds, seconds)) }
            td.number { (or_dash(run.spent_usd, |spent| cost(spent, run.cost_estimated))) }
            td.number { (or_dash(run.lines_changed, |lines| lines.to_string())) }
            td.nowrap.muted { (when(brief.run_at)) }
            td.nowrap { @match beside {
                None => a href=(address.with(Key::BESIDE, &brief.id)) { "Pick" },
                Some(first) if *first == brief.id => strong { "Picked" },
                Some(first) => a href=(Address::of_run(first).and(Key::ID, [&brief.id])) { "Put beside" },
            } }
        }
    }
}
