//! The compare view.

use std::io::{
    Write, {self},
};

use console::style;
use thunderjar_common::{
    comparison::{ArmSummary, CellRow, Comparison, PassCount, TaskRow},
    result::{Mark, Outcome},
    status::Counts,
    words::count,
};

use super::{
    measurement::{mark, short_labels},
    table::{Table, page_width},
    text::{
        one_line, or_dash, outcome, percent, safe, seconds, span, {self},
    },
    verdict::sentences,
};

/// A longer list of tasks shows those on which the arms differ most.
pub const TASKS_SHOWN: usize = 40;

pub fn has_one_run_each(comparison: &Comparison) -> bool {
    matches!(&comparison.tasks[..], [task] if task.cells.iter().all(|cell| cell.counts.finished() <= 1))
}

pub fn write_comparison(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    let page = page_width();
    let label_width = (page / 2).min(48);
    let one_run_each = has_one_run_each(comparison);
    let mut table = Table::default();
    if one_run_each {
        table.labelled("", (1..=comparison.arms.len()).map(|number| format!("run {number}")));
    }
    table
        .labelled("", comparison.arms.iter().map(|arm| style(safe(&arm.label)).bold().to_string()));
    table.rule();
    match &comparison.tasks[..] {
        [task] => add_measurements(&mut table, task, one_run_each, label_width),
        tasks => add_tasks(&mut table, tasks, label_width),
    }
    table.rule();
    if one_run_each {
        let cells = &comparison.tasks[0].cells;
        table.labelled("Duration", cells.iter().map(|cell| or_dash(cell.median_seconds, seconds)));
        if let Some(costs) = if_known(&comparison.arms, |arm| cost(arm, arm.cost_usd)) {
            table.labelled("Cost", costs);
        }
        table.labelled("Result", cells.iter().map(passes));
    } else {
        for (label, figures) in totals(&comparison.arms) {
            table.labelled(label, figures);
        }
    }
    table.write_within(out, page)?;
    let remarks = sentences(comparison, one_run_each)
        .into_iter()
        .chain(comparison.notes.iter().map(|note| safe(note).into_owned()));
    for (index, remark) in remarks.enumerate() {
        writeln!(
            out,
            "{}{}",
            if index == 0 { "\n" } else { "" },
            textwrap::fill(&remark, textwrap::Options::new(page.min(100)).subsequent_indent("  "))
        )?;
    }
    Ok(())
}

fn add_measurements(table: &mut Table, task: &TaskRow, one_run_each: bool, label_width: usize) {
    let show = |PassCount { passed, ran }: PassCount| match (ran, passed) {
        (0, _) => mark(Mark::Skipped),
        (_, 0) if one_run_each => mark(Mark::Fail),
        _ if one_run_each => mark(Mark::Pass),
        _ => fraction(passed, ran),
    };
    for (index, label) in short_labels(&task.measurements).iter().enumerate() {
        table.labelled(
            one_line(label, label_width),
            task.cells.iter().map(|cell| show(cell.measurements[index])),
        );
    }
}

fn add_tasks(table: &mut Table, tasks: &[TaskRow], label_width: usize) {
    for task in tasks.iter().take(TASKS_SHOWN) {
        table.labelled(one_line(task.task.as_str(), label_width), task.cells.iter().map(passes));
    }
    if tasks.len() > TASKS_SHOWN {
        table
            .row([format!("… {} in --format json", count(tasks.len() - TASKS_SHOWN, "more task"))]);
    }
}

fn fraction(passed: u32, of: u32) -> String {
    let text = style(format!("{passed}/{of}"));
    match passed {
        0 => text.red(),
        _ if passed == of => text.green(),
        _ => text,
    }
    .to_string()
}

pub fn passes(cell: &CellRow) -> String {
    let Counts { passed, failed, timeouts, errors, .. } = cell.counts;
    let kinds = [
        (passed, Outcome::Pass),
        (failed, Outcome::Fail),
        (timeouts, Outcome::Timeout),
        (errors, Outcome::Error),
    ];
    match (kinds.into_iter().find(|(runs, _)| *runs > 0), cell.counts.graded()) {
        (None, _) => "—".to_owned(),
        (Some((_, only)), _) if cell.counts.finished() == 1 => outcome(only).to_string(),
        (_, 0) => count(errors, "error"),
        (_, graded) if errors > 0 => {
            format!("{}, {}", fraction(passed, graded), count(errors, "error"))
        }
        (_, graded) => fraction(passed, graded),
    }
}

pub fn cost(arm: &ArmSummary, amount: Option<f64>) -> Option<String> {
    amount.map(|amount| text::cost(amount, arm.cost_estimated))
}

fn if_known(
    arms: &[ArmSummary],
    figure: impl Fn(&ArmSummary) -> Option<String>,
) -> Option<Vec<String>> {
    let is_known = arms.iter().any(|arm| figure(arm).is_some());
    is_known.then(|| arms.iter().map(|arm| or_dash(figure(arm), |text| text)).collect())
}

/// The name of each figure that some arm has, and its value for every arm. Values may be coloured.
pub fn totals(arms: &[ArmSummary]) -> Vec<(String, Vec<String>)> {
    let mut rows = Vec::new();
    let mut add = |label: &str, figure: &dyn Fn(&ArmSummary) -> Option<String>| {
        rows.extend(if_known(arms, figure).map(|figures| (label.to_owned(), figures)));
    };
    add("Passed", &|arm| Some(format!("{}/{}", arm.passed, arm.graded)));
    add("Pass rate (95%)", &|arm| {
        arm.pass_rate
            .map(|rate| format!("{} ({})", style(percent(rate)).bold(), span(arm.interval)))
    });
    let most_trials = ["5", "4", "3", "2"]
        .into_iter()
        .find(|&k| arms.iter().any(|arm| arm.pass_at_k.contains_key(k)));
    if let Some(k) = most_trials {
        add(&format!("pass@{k} (any of {k})"), &|arm| arm.pass_at_k.get(k).copied().map(percent));
        add(&format!("pass^{k} (all of {k})"), &|arm| arm.pass_hat_k.get(k).copied().map(percent));
    }
    add("Median duration", &|arm| arm.median_seconds.map(seconds));
    add("Median lines changed", &|arm| arm.median_lines_changed.map(|lines| format!("{lines:.0}")));
    add("Cost per run", &|arm| cost(arm, arm.cost_per_run_usd));
    add("Cost per pass", &|arm| cost(arm, arm.cost_per_pass_usd));
    add("Timeouts", &|arm| (arm.timeouts > 0).then(|| arm.timeouts.to_string()));
    add("Errors (not counted)", &|arm| (arm.errors > 0).then(|| arm.errors.to_string()));
    rows
}
