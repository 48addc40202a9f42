//! Markdown: a summary for a pull request.

use std::io::{
    Write, {self},
};

use anyhow::Result;
use thunderjar_common::{comparison::Comparison, words::count};
use thunderjar_experiment::client::{Client, CompareOptions};

use crate::{
    view::{
        comparison::{TASKS_SHOWN, has_one_run_each, passes, totals},
        text::{safe, uncoloured},
        verdict::{contenders, findings, sign},
    },
    web::Scope,
};

pub async fn write(
    client: &Client,
    scopes: &[Scope],
    options: &CompareOptions,
    out: &mut impl Write,
) -> Result<()> {
    for (index, scope) in scopes.iter().enumerate() {
        let comparison = scope.client(client).compare(&scope.selection, options).await?;
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(out, "{gap}## Thunderjar: {}\n", escape(&scope.title()))?;
        write_verdicts(out, &comparison)?;
        write_tables(out, &comparison)?;
    }
    Ok(())
}

/// No line starts with a user's text, which could open a list or a quote there.
fn write_verdicts(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    let one_run_each = has_one_run_each(comparison);
    for finding in findings(comparison, one_run_each) {
        let sign = sign(finding.verdict);
        let general = finding.general.as_ref().map(|text| format!(" {text}")).unwrap_or_default();
        let text = escape(&(finding.on_these_tasks() + &general));
        writeln!(out, "**{sign} {}:** {text}\n", finding.verdict)?;
    }
    if let Some(contenders) = contenders(comparison, one_run_each) {
        writeln!(out, "{}\n", escape(&contenders))?;
    }
    comparison.notes.iter().try_for_each(|note| writeln!(out, "> Note: {}\n", escape(note)))
}

fn write_tables(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    write_header(out, "", comparison)?;
    for (label, figures) in totals(&comparison.arms) {
        write_row(out, &label, figures)?;
    }
    let tasks = &comparison.tasks;
    let summary = match tasks.len() {
        ..=TASKS_SHOWN => count(tasks.len(), "task"),
        all => format!("The {TASKS_SHOWN} of {all} tasks on which the arms differ most"),
    };
    writeln!(out, "\n<details><summary>{summary}</summary>\n")?;
    write_header(out, "Task", comparison)?;
    for task in tasks.iter().take(TASKS_SHOWN) {
        write_row(out, task.task.as_str(), task.cells.iter().map(passes))?;
    }
    writeln!(out, "\n</details>")
}

fn write_header(out: &mut impl Write, corner: &str, comparison: &Comparison) -> io::Result<()> {
    write_row(out, corner, comparison.arms.iter().map(|arm| arm.label.clone()))?;
    writeln!(out, "| --- |{}", " ---: |".repeat(comparison.arms.len()))
}

fn write_row(
    out: &mut impl Write,
    label: &str,
    cells: impl IntoIterator<Item = String>,
) -> io::Result<()> {
    write!(out, "| {} |", escape(label))?;
    cells.into_iter().try_for_each(|cell| write!(out, " {} |", escape(&cell)))?;
    writeln!(out)
}

/// Text that renders as itself, on one line, and links to nothing.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in safe(&uncoloured(text)).chars() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\n' | '\t' => escaped += " ",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            // GitHub finds mentions and issue numbers after rendering. A word joiner hides them.
            '@' | '#' => escaped += &format!("{c}&#8288;"),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", ":&#8288;//").replace("www.", "www&#8288;.")
}
