//! Charts, as inline SVG. An arm has a number as well as a colour in each.

use maud::{Markup, html};
use thunderjar_common::{comparison::ArmSummary, query::ComparisonDetail};

use super::{links::Links, widgets::link_or_text};
use crate::view::text::{dollars, or_dash, percent, span};

const COLOURS: usize = 6;

/// The plot's edges, within a picture of 480 by 230.
const LEFT: f64 = 48.0;
const RIGHT: f64 = 460.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 200.0;

fn colour(index: usize) -> String {
    format!("arm-{}", index % COLOURS)
}

fn arm_key(index: usize) -> Markup {
    html! { span class={ "key " (colour(index)) } { (index + 1) } }
}

pub fn arm_name(index: usize, arm: &ArmSummary) -> Markup {
    html! { (arm_key(index)) (arm.label) }
}

pub fn pass_rates(arms: &[ArmSummary], links: Links) -> Markup {
    let at = |rate: f64| format!("{:.1}%", rate * 100.0);
    html! {
        section.card {
            header { h2 { "Pass rate" } span.muted { "with its 95% interval" } }
            @for (index, arm) in arms.iter().enumerate() {
                div.rate {
                    span { (arm_key(index)) (link_or_text(links.runs_of(arm, None), &arm.label)) }
                    span.nowrap { strong { (or_dash(arm.pass_rate, percent)) } " " span.muted { "(" (span(arm.interval)) ")" } }
                    svg class=(colour(index)) aria-hidden="true" {
                        line.rule x1="0" x2="100%" y1="8" y2="8" {}
                        @if let Some(rate) = arm.pass_rate {
                            line.range x1=(at(arm.interval[0])) x2=(at(arm.interval[1])) y1="8" y2="8" {}
                            circle cx=(at(rate)) cy="8" r="6" {}
                        }
                    }
                }
            }
        }
    }
}

fn x_of(fraction: f64) -> f64 {
    (LEFT + (RIGHT - LEFT) * fraction).round()
}

fn y_of(rate: f64) -> f64 {
    (BOTTOM - (BOTTOM - TOP) * rate).round()
}

/// A card with pass rates up its side and `ticks` along its foot.
fn plot(title: &str, about: &str, ticks: &[(f64, String)], content: Markup) -> Markup {
    html! {
        section.card {
            header { h2 { (title) } span.muted { (about) } }
            svg.plot viewBox="0 0 480 230" role="group" aria-label=(title) {
                @for rate in [0.0, 0.25, 0.5, 0.75, 1.0] {
                    line.rule x1=(LEFT) x2=(RIGHT) y1=(y_of(rate)) y2=(y_of(rate)) {}
                    text x=(LEFT - 8.0) y=(y_of(rate) + 4.0) text-anchor="end" { (percent(rate)) }
                }
                @for (fraction, label) in ticks {
                    text x=(x_of(*fraction)) y=(BOTTOM + 24.0) text-anchor="middle" { (label) }
                }
                (content)
            }
        }
    }
}

fn point(index: usize, x: f64, rate: f64, [low, high]: [f64; 2], about: &str) -> Markup {
    html! {
        g class=(colour(index)) {
            title { (about) }
            line.whisker x1=(x) x2=(x) y1=(y_of(low)) y2=(y_of(high)) {}
            circle cx=(x) cy=(y_of(rate)) r="9" {}
            text.on-point x=(x) y=(y_of(rate) + 4.0) text-anchor="middle" { (index + 1) }
        }
    }
}

/// Empty unless some arm's cost is known.
pub fn rate_against_cost(arms: &[ArmSummary]) -> Markup {
    let priced = || {
        let arms = arms.iter().enumerate();
        arms.filter_map(|(index, arm)| Some((index, arm, arm.cost_per_run_usd?, arm.pass_rate?)))
    };
    let Some(dearest) = priced().map(|(_, _, cost, _)| cost).reduce(f64::max) else {
        return html! {};
    };
    let width = (dearest * 1.15).max(0.001);
    let points = html! {
        @for (index, arm, cost, rate) in priced() {
            @let about = format!("{}: {} at {} a run", arm.label, percent(rate), dollars(cost));
            (point(index, x_of(cost / width), rate, arm.interval, &about))
        }
    };
    let ticks = [0.0, 0.3, 0.6, 0.9].map(|fraction| (fraction, dollars(fraction * width)));
    plot("Pass rate against cost", "per run; up and left is better", &ticks, points)
}

/// Empty unless there are several batches.
pub fn trend(detail: &ComparisonDetail, links: Links) -> Markup {
    let (batches, arms) = (&detail.trend, &detail.comparison.arms);
    if batches.len() < 2 {
        return html! {};
    }
    let place = |batch: usize| (batch as f64 + 0.5) / batches.len() as f64;
    // Each arm stands a little aside, so that equal rates stay visible.
    let x = |batch: usize, arm: usize| {
        let aside = (arm as f64 + 0.5) / arms.len() as f64 - 0.5;
        x_of(place(batch) + aside * (0.6 / batches.len() as f64).min(0.05 * arms.len() as f64))
    };
    let points = |arm: usize| {
        let batches = batches.iter().enumerate();
        batches
            .filter_map(move |(at, batch)| Some((x(at, arm), &batch.id, *batch.points.get(&arm)?)))
    };
    let lines = html! {
        @for index in 0..arms.len() {
            @for ((x1, _, from), (x2, _, to)) in points(index).zip(points(index).skip(1)) {
                line class={ "link " (colour(index)) } x1=(x1) y1=(y_of(from.pass_rate)) x2=(x2) y2=(y_of(to.pass_rate))
                    stroke-dasharray=[to.changed.then_some("4 5")] {}
            }
        }
        @for (index, arm) in arms.iter().enumerate() {
            @for (x, id, at) in points(index) {
                @let about = format!("{} in batch {id}: {}", arm.label, percent(at.pass_rate));
                a href=[links.batch(id)] { (point(index, x, at.pass_rate, at.interval, &about)) }
            }
        }
    };
    let day = |at: usize| humantime::format_rfc3339(batches[at].began).to_string()[..10].to_owned();
    let labelled = (0..batches.len()).step_by(batches.len().div_ceil(4));
    let ticks: Vec<_> = labelled.map(|at| (place(at), day(at))).collect();
    plot("Trend across batches", "dashed where tasks, arm or grader changed", &ticks, lines)
}
