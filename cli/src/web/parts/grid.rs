//! Tasks by arms, with a link to each run.

use maud::{Markup, html};
use thunderjar_common::{
    comparison::TaskRow,
    query::{ComparisonDetail, RunOutcome},
};

use super::{
    charts::arm_name,
    links::Links,
    widgets::{link_or_text, look},
};
use crate::view::{comparison::passes, measurement::short_labels, text::uncoloured};

pub fn grid<'a>(
    detail: &ComparisonDetail,
    tasks: impl Iterator<Item = &'a TaskRow>,
    links: Links,
    filter: Markup,
) -> Markup {
    let comparison = &detail.comparison;
    html! {
        section.card {
            header {
                div {
                    h2 { "Tasks" }
                    p.muted { "Where the arms differ most comes first. ✓ passed, ✗ failed, T timed out, ! error." }
                }
                (filter)
            }
            div.scroll {
                table.grid {
                    thead { tr {
                        th { "Task" }
                        @for (index, arm) in comparison.arms.iter().enumerate() { th { (arm_name(index, arm)) } }
                    } }
                    tbody {
                        @for task in tasks {
                            (runs_row(detail, task, links))
                            @if comparison.tasks.len() == 1 { (measurement_rows(task)) }
                        }
                    }
                }
            }
        }
    }
}

fn runs_row(detail: &ComparisonDetail, row: &TaskRow, links: Links) -> Markup {
    let named = detail.runs.get(&row.task).into_iter().flat_map(|task| &task.cells);
    html! {
        tr {
            th scope="row" { (link_or_text(links.task(&row.task), row.task.as_str())) }
            @for ((cell, arm), newest) in row.cells.iter().zip(&detail.comparison.arms).zip(named) {
                td {
                    span.score { (link_or_text(links.runs_of(arm, Some(&row.task)), &uncoloured(&passes(cell)))) }
                    span.dots {
                        @for RunOutcome { id, outcome } in &newest.runs {
                            @let (class, sign) = look(*outcome);
                            a class={ "dot " (class) } href=(links.run(id)) title={ (outcome) " " (id) } data-item { (sign) }
                        }
                    }
                }
            }
        }
    }
}

fn measurement_rows(row: &TaskRow) -> Markup {
    html! {
        @for (index, label) in short_labels(&row.measurements).iter().enumerate() {
            tr {
                td.mono { (label) }
                @for measured in row.cells.iter().map(|cell| cell.measurements[index]) {
                    td { @if measured.ran == 0 { "—" } @else { (measured.passed) "/" (measured.ran) } }
                }
            }
        }
    }
}
