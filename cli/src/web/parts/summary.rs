//! The verdicts and figures of a comparison.

use maud::{Markup, html};
use thunderjar_common::{
    comparison::{Comparison, Verdict},
    query::ComparisonDetail,
    words::count,
};

use super::{charts, links::Links};
use crate::view::{
    comparison::{has_one_run_each, totals},
    text::uncoloured,
    verdict::{contenders, findings, sign},
};

pub fn extent(comparison: &Comparison) -> String {
    let runs: u32 = comparison.arms.iter().map(|arm| arm.graded + arm.errors).sum();
    let (tasks, arms) = (comparison.tasks.len(), comparison.arms.len());
    [count(tasks, "task"), count(arms, "arm"), count(runs, "run")].join(" · ")
}

pub fn summary(detail: &ComparisonDetail, links: Links, controls: Markup) -> Markup {
    let comparison = &detail.comparison;
    html! {
        (verdicts(comparison, controls))
        div.columns {
            (charts::pass_rates(&comparison.arms, links))
            (figures(comparison))
            (charts::rate_against_cost(&comparison.arms))
            (charts::trend(detail, links))
        }
    }
}

fn verdicts(comparison: &Comparison, controls: Markup) -> Markup {
    let one_run_each = has_one_run_each(comparison);
    let findings = findings(comparison, one_run_each);
    let class = |verdict| match verdict {
        Verdict::Better => "good",
        Verdict::Worse => "bad",
        Verdict::Equivalent | Verdict::Inconclusive => "plain",
    };
    html! {
        section.card hidden[findings.is_empty() && comparison.notes.is_empty()] {
            header { h2 { "Verdict" } (controls) }
            @for finding in &findings {
                div.verdict {
                    span class={ "badge " (class(finding.verdict)) } { (sign(finding.verdict)) " " (finding.verdict) }
                    div {
                        p.claim { (uncoloured(&finding.claim)) "." }
                        p.muted {
                            @if let Some(basis) = &finding.basis { (basis) "." }
                            (finding.advice) " " (finding.general.as_deref().unwrap_or_default())
                        }
                    }
                }
            }
            @if let Some(contenders) = contenders(comparison, one_run_each) { p { (contenders) } }
            @for note in &comparison.notes { p.note { (note) } }
        }
    }
}

fn figures(comparison: &Comparison) -> Markup {
    html! {
        section.card {
            header { h2 { "Figures" } }
            div.scroll {
                table {
                    thead { tr {
                        td {}
                        @for (index, arm) in comparison.arms.iter().enumerate() {
                            th.number { (charts::arm_name(index, arm)) }
                        }
                    } }
                    tbody {
                        @for (label, figures) in totals(&comparison.arms) {
                            tr { td { (label) } @for figure in figures { td.figure { (uncoloured(&figure)) } } }
                        }
                    }
                }
            }
        }
    }
}
