//! What a batch would do, before it does.

use std::io::{
    Write, {self},
};

use thunderjar_common::{
    plan::Plan,
    words::{count, some_of},
};
use thunderjar_experiment::forecast::Forecast;

use super::{
    table::Table,
    text::{dollars, one_line, safe, seconds},
    verdict::points,
};

/// Such as `8 runs (2 tasks × 2 arms × 2 trials)`.
pub fn size(plan: &Plan) -> String {
    let parts = [
        count(plan.tasks.len(), "task"),
        count(plan.arms.len(), "arm"),
        count(plan.trials, "trial"),
    ]
    .join(" × ");
    let cap = if plan.settle_within.is_some() { "up to " } else { "" };
    let less = if plan.stored_trials.is_empty() { "" } else { ", less what is stored" };
    format!("{cap}{} ({parts}{less})", count(plan.size(), "run"))
}

pub fn estimate(forecast: &Forecast) -> String {
    let cost = forecast.cost_usd.map(|cost| format!("about {}", dollars(cost)));
    let time = forecast.agent_seconds.map(|time| format!("about {} of agent time", seconds(time)));
    match (cost, time) {
        (None, None) => "unknown until each arm has a stored run".to_owned(),
        (cost, time) => {
            [cost.unwrap_or("unknown cost".into()), time.unwrap_or("unknown time".into())]
                .join(", ")
        }
    }
}

pub fn write_plan(out: &mut impl Write, plan: &Plan, forecast: &Forecast) -> io::Result<()> {
    writeln!(out, "{}: {}\n", safe(plan.experiment.as_str()), size(plan))?;
    let mut arms = Table::with_header(&["ARM", "COMMAND"]);
    for (arm, label) in plan.arms.iter().zip(plan.arm_labels()) {
        let command = arm.agent.harness().map_or("", |harness| &harness.command);
        arms.row([safe(&label).into_owned(), one_line(command, usize::MAX)]);
    }
    arms.write(out)?;
    writeln!(out)?;
    let mut tasks = Table::with_header(&["TASK", "COMMIT", "MEASUREMENTS", "TIMEOUT"]);
    for task in &plan.tasks {
        let commit = if plan.arms[0].commit.is_some() { "by arm" } else { task.commit.short() };
        tasks.row([
            safe(task.id.as_str()).into_owned(),
            commit.to_owned(),
            task.measurements.len().to_string(),
            humantime::format_duration(task.timeout).to_string(),
        ]);
    }
    tasks.write(out)?;
    writeln!(out, "\nEstimate: {}.", estimate(forecast))?;
    if plan.arms.len() > 1 {
        match forecast.detectable_difference {
            Some(gap) => writeln!(
                out,
                "It would find a gap of {} or more, four times in five.",
                points(gap)
            )?,
            None => writeln!(out, "It is too small to tell arms apart; add --trials.")?,
        }
    }
    for stale in forecast.stops_counting.iter().take(20) {
        let why = some_of(&stale.changed, 3);
        writeln!(
            out,
            "{}",
            safe(&format!(
                "{} of {} on {} would stop counting (changed: {why}).",
                count(stale.results, "stored result"),
                stale.arm,
                stale.task
            ))
        )?;
    }
    if let Some(more) = forecast.stops_counting.get(20..).filter(|more| !more.is_empty()) {
        writeln!(
            out,
            "So would {}; --format json lists them.",
            count(more.iter().map(|stale| stale.results).sum::<u32>(), "more result")
        )?;
    }
    Ok(())
}
