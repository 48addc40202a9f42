//! The overview: what runs now, the experiments, the batches and the workers.

use axum::extract::State;
use maud::{Markup, html};
use thunderjar_common::{
    status::{BatchStatus, WorkerStatus},
    words::{count, some_of},
};

use super::dashboard::{Dashboard, Shared};
use crate::{
    view::progress::tally,
    web::{
        Scope,
        address::{Address, COMPARE, Key},
        failure::Failure,
        parts::{
            batch,
            layout::Page,
            widgets::{Paging, filter_form, heading, when},
        },
    },
};

const BATCHES_PER_PAGE: usize = 25;
const OPEN_BATCHES_SHOWN: usize = 5;

pub async fn home(State(dashboard): Shared, address: Address) -> Result<Page, Failure> {
    let client = &dashboard.client;
    let (mut batches, workers, experiments) = tokio::try_join!(
        client.batches(),
        client.workers(),
        Scope::experiments(client, dashboard.many_projects)
    )?;
    batches.reverse();
    let project = client.project.as_ref().map_or("Overview", |project| project.as_str());
    let connected = workers.iter().filter(|worker| worker.connected).count();
    let about = html! {
        (count(experiments.len(), "experiment")) " · " (count(connected, "worker")) " connected"
    };
    let content = html! {
        (heading("Dashboard", project, about, html! {}))
        div.stack {
            @for open in batches.iter().filter(|batch| !batch.has_ended()).take(OPEN_BATCHES_SHOWN) {
                (batch::progress(open))
            }
        }
        @if experiments.is_empty() && batches.is_empty() {
            section.card.empty {
                h2 { "No results yet" }
                p { "Start a batch with " code { "thunderjar run" } " or " code { "thunderjar-ctl submit" } ". It appears here as it runs." }
            }
        } @else {
            (experiment_cards(&dashboard, &experiments, &batches))
            (batch_table(&dashboard, &batches, &address)?)
        }
        (worker_table(&workers))
    };
    Ok(Page { is_live: true, ..Page::new(project, content) })
}

/// `batches` are newest first, and so are the cards.
fn experiment_cards(
    dashboard: &Dashboard,
    experiments: &[Scope],
    batches: &[BatchStatus],
) -> Markup {
    let mut cards: Vec<_> = experiments
        .iter()
        .map(|scope| {
            (scope, batches.iter().filter(|batch| scope.holds(&batch.summary)).collect::<Vec<_>>())
        })
        .collect();
    cards.sort_by_key(|(_, own)| {
        std::cmp::Reverse(own.first().map(|batch| batch.summary.submitted_at))
    });
    html! {
        section hidden[cards.is_empty()] {
            h2 { @if dashboard.names_projects() { "Projects and experiments" } @else { "Experiments" } }
            div.tiles {
                @for (scope, own) in cards {
                    a.card.tile href=(Address::of_scope(COMPARE, scope)) data-item {
                        strong { (scope.title()) }
                        @if let Some(newest) = own.first() {
                            span.muted { (count(own.len(), "batch")) ", last on " (when(newest.summary.submitted_at)) }
                            (batch::bar(&newest.summary))
                        } @else {
                            span.muted { "Imported results" }
                        }
                    }
                }
            }
        }
    }
}

fn batch_table(
    dashboard: &Dashboard,
    batches: &[BatchStatus],
    address: &Address,
) -> Result<Markup, Failure> {
    let wanted = address.text(Key::TEXT).unwrap_or_default().to_lowercase();
    let matches = |BatchStatus { summary, .. }: &&BatchStatus| {
        let (id, by, state) = (&summary.id, &summary.submitted_by, summary.state);
        let experiment = dashboard.experiment_of(summary).title();
        // A base that fails is good news, and would not look it in this table.
        let is_wanted = !summary.experiment.is_reserved() || !wanted.is_empty();
        is_wanted && format!("{id} {experiment} {by} {state}").to_lowercase().contains(&wanted)
    };
    let matching: Vec<_> = batches.iter().filter(matches).collect();
    let paging = Paging { page: address.page()?, size: BATCHES_PER_PAGE, total: matching.len() };
    Ok(html! {
        section.card hidden[batches.is_empty()] {
            header { h2 { "Batches" } (filter_form(address, "Filter batches", &[], html! {})) }
            div.scroll { table {
                thead { tr { th { "Batch" } th { "Experiment" } th { "State" } th { "Runs" } th { "Results" } th { "Submitted" } } }
                tbody { @for status in paging.of(&matching) {
                    @let (summary, experiment) = (&status.summary, dashboard.experiment_of(&status.summary));
                    tr {
                        td { a.mono href=(Address::of_batch(&summary.id)) data-item { (summary.id) } }
                        td { a href=(Address::of_scope(COMPARE, &experiment)) { (experiment.title()) } }
                        td { (batch::state(status)) }
                        td.nowrap { (summary.counts.finished()) " of " (summary.runs) }
                        td.wide { (batch::bar(summary)) span.muted { (tally(summary)) } }
                        td.nowrap { (when(summary.submitted_at)) br; span.muted { "by " (summary.submitted_by) } }
                    }
                } }
            } }
            @if matching.is_empty() { p.none { "No batch matches." } }
            (paging.links(address))
        }
    })
}

fn worker_table(workers: &[WorkerStatus]) -> Markup {
    html! {
        section.card {
            header { h2 { "Workers" } }
            @if workers.is_empty() {
                p.none { "No worker is connected." }
            } @else {
                div.scroll { table {
                    thead { tr { th { "Worker" } th { "State" } th { "Busy slots" } th { "Labels" } } }
                    tbody { @for worker in workers {
                        tr {
                            td { (worker.name) " " span.mono.muted { (worker.id) } }
                            td {
                                @if !worker.connected { span.badge.warn { "○ disconnected" } }
                                @else if worker.notes.is_empty() { span.badge.good { "● ready" } }
                                @else { span.warn { "! " (worker.notes.join("; ")) } }
                            }
                            td { (worker.busy) " of " (worker.slots) }
                            td { (some_of(&worker.labels, 10)) }
                        }
                    } }
                } }
            }
        }
    }
}
