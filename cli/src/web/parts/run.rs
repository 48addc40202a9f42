//! A run's facts and measurements.

use maud::{Markup, html};
use thunderjar_common::{
    comparison::ArmName,
    result::{Mark, RunResult},
    status::RunningRun,
};

use super::widgets::{heading, outcome_badge, when};
use crate::view::{
    measurement::{long_label, mark},
    report::{conclusion, facts},
    text::{safe_output, uncoloured},
};

pub fn header(result: &RunResult, actions: Markup) -> Markup {
    let about = html! {
        (outcome_badge(result.outcome)) " " (ArmName::from(result)) " · " (when(result.run_at))
        @if let Some(worker) = &result.worker { " · on " (worker) }
    };
    html! {
        (heading("Run", result.task_id.as_str(), about, actions))
        dl.card.facts { @for (name, value) in facts(result).skip(1) { div { dt { (name) } dd { (value) } } } }
    }
}

pub fn running_header(run: &RunningRun, actions: Markup) -> Markup {
    let about = html! {
        span.badge.busy { "● " (run.phase) } " " (run.arm) " #" (run.trial) " · "
        (when(run.started_at)) " · on " (run.worker)
    };
    heading("Run in progress", run.task.as_str(), about, actions)
}

fn line(class: &str, sign: &str, label: &str, detail: Option<&str>) -> Markup {
    html! {
        div.measured {
            span class={ "dot " (class) } { (sign) }
            div { p.mono { (label) } @if let Some(detail) = detail { pre { (safe_output(detail)) } } }
        }
    }
}

pub fn measurements(result: &RunResult) -> Markup {
    html! {
        section.card {
            header { h2 { (uncoloured(&conclusion(result))) } }
            @if let Some(error) = &result.error {
                (line("warn", "!", &error.kind.to_string(), Some(&error.message)))
            }
            @for measured in &result.measurements {
                @let (class, remark) = match measured.result {
                    Mark::Pass => ("good", ""),
                    Mark::Fail => ("bad", ""),
                    Mark::Skipped => ("plain", " (not reached)"),
                };
                @let label = long_label(&measured.measurement) + remark;
                (line(class, &uncoloured(&mark(measured.result)), &label, measured.detail.as_deref()))
            }
            @for flag in &result.flags { (line("warn", "!", &flag.kind.to_string(), Some(&flag.detail))) }
        }
    }
}
