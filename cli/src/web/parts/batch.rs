//! How far a batch has come.

use maud::{Markup, html};
use thunderjar_common::{
    status::{BatchState, BatchStatus, BatchSummary},
    words::count,
};

use crate::{
    view::{lists::resume_command, progress::tally, text::seconds},
    web::address::Address,
};

const RUNNING_SHOWN: usize = 12;

pub fn state(status: &BatchStatus) -> Markup {
    let (class, text) = match status.summary.state {
        BatchState::Open if status.interrupted => ("warn", "! interrupted".to_owned()),
        BatchState::Open if status.stuck => ("warn", "! stuck".to_owned()),
        BatchState::Open => ("busy", "● running".to_owned()),
        state @ (BatchState::Done | BatchState::Settled) => ("plain", state.to_string()),
        state => ("warn", state.to_string()),
    };
    html! { span class={ "badge " (class) } { (text) } }
}

/// The tally always stands beside it in words.
pub fn bar(summary: &BatchSummary) -> Markup {
    let counts = summary.counts;
    let ends = [("warn", counts.finished()), ("bad", counts.graded()), ("good", counts.passed)];
    html! {
        svg.bar viewBox={ "0 0 " (summary.runs.max(1)) " 1" } preserveAspectRatio="none" role="img" aria-label=(tally(summary)) {
            @for (class, end) in ends { rect class=(class) width=(end) height="1" {} }
        }
    }
}

pub fn progress(status: &BatchStatus) -> Markup {
    let summary = &status.summary;
    html! {
        section.card.progress {
            header {
                h2 { a href=(Address::of_batch(&summary.id)) { (summary.experiment) " · " span.mono { (summary.id) } } }
                (state(status))
            }
            (bar(summary))
            p.muted {
                (summary.counts.finished()) " of " (count(summary.runs, "run")) " finished"
                @if summary.counts.finished() > 0 { ": " (tally(summary)) }
            }
            @if status.interrupted {
                p.warn { "! Interrupted. To run the rest: " code { (resume_command(status)) } }
            } @else {
                (activity(status))
            }
        }
    }
}

fn activity(status: &BatchStatus) -> Markup {
    html! {
        @for reason in status.waiting.iter().take(RUNNING_SHOWN) { p.warn { "! Waiting: " (reason) } }
        @for run in status.running.iter().take(RUNNING_SHOWN) {
            p.running {
                span.badge.busy { (run.phase) } " "
                a href=(Address::of_run(&run.id)) data-item { (run.task) " · " (run.arm) " #" (run.trial) }
                span.muted { " on " (run.worker) ", " (seconds(run.started_at.elapsed().unwrap_or_default().as_secs_f64())) }
            }
        }
        @if status.running.len() > RUNNING_SHOWN {
            p.muted { "and " (count(status.running.len() - RUNNING_SHOWN, "more run")) }
        }
    }
}
