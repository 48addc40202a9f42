//! The report of one run.

use std::io::{
    Write, {self},
};
use thunderjar_common::treatment::Treatment;

use console::style;
use thunderjar_common::{
    result::{DiffSize, Mark, Outcome, RunResult, Usage},
    words::{count, some_of},
};

use super::{
    measurement::{long_label, mark},
    text::{dollars, one_line, or_dash, safe, safe_output, seconds},
};

const RULE: &str = "──────────────────────────────────────────";

pub fn write_report(out: &mut impl Write, result: &RunResult, label: &str) -> io::Result<()> {
    writeln!(
        out,
        "{RULE}\n {}\n{RULE}",
        style(safe(&format!("{} — {label}", result.experiment_id))).bold()
    )?;
    for (name, value) in facts(result) {
        writeln!(out, " {name:<9} {}", one_line(&value, 200))?;
    }
    writeln!(out, "{RULE}")?;
    for measured in &result.measurements {
        let unreached = if measured.result == Mark::Skipped { " (not reached)" } else { "" };
        writeln!(
            out,
            " {}  {}{unreached}",
            mark(measured.result),
            one_line(&long_label(&measured.measurement), 200)
        )?;
        measured.detail.iter().try_for_each(|detail| write_detail(out, detail))?;
    }
    for flag in &result.flags {
        writeln!(out, " {}  {}", style("!").yellow(), flag.kind)?;
        write_detail(out, &flag.detail)?;
    }
    writeln!(out, "{RULE}\n {}", conclusion(result))?;
    result.error.iter().try_for_each(|error| write_detail(out, &error.message))
}

/// What is known of a run, by name. The values are not yet safe.
pub fn facts(result: &RunResult) -> impl Iterator<Item = (&'static str, String)> {
    let variables = &result.variables;
    let version =
        result.harness_version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let changes = |diff: DiffSize| {
        format!("{}, +{} −{}", count(diff.files_changed, "file"), diff.insertions, diff.deletions)
    };
    let facts = [
        ("Task", Some(result.task_id.to_string())),
        ("Commit", Some(variables.commit_hash.short().to_owned())),
        ("Prompt", Some(variables.prompt.to_string())),
        ("Model", Some(variables.model.to_string())),
        ("Harness", Some(format!("{}{version}", variables.harness))),
        ("Duration", Some(or_dash(result.duration_seconds, seconds))),
        ("Changes", result.diff.map(changes)),
        ("Usage", usage(&result.usage)),
        ("Models", by_model(result)),
        ("Network", network(result)),
        ("Loaded", result.treatment.as_ref().and_then(loaded)),
        (
            "Earlier",
            Some(some_of(result.earlier_grades.iter().map(|grade| grade.outcome), 10))
                .filter(|grades| !grades.is_empty()),
        ),
        (
            "Result",
            Some(format!(
                "{}{}",
                result.id,
                result
                    .trial
                    .filter(|&trial| trial > 1)
                    .map(|trial| format!(" (trial {trial})"))
                    .unwrap_or_default()
            )),
        ),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

fn by_model(result: &RunResult) -> Option<String> {
    let parts = result
        .usage_by_model
        .iter()
        .filter_map(|it| Some(format!("{}: {}", it.model, usage(&it.usage)?)));
    (result.usage_by_model.len() > 1).then(|| Vec::from_iter(parts).join("; "))
}

fn loaded(treatment: &Treatment) -> Option<String> {
    let kinds = [("skill", &treatment.skills), ("MCP server", &treatment.mcp_servers)];
    let others = kinds.into_iter().flat_map(|(kind, all)| {
        all.iter().map(move |it| {
            format!("{kind} {} ({})", it.name, if it.used { "used" } else { "not used" })
        })
    });
    Some(some_of(treatment.instruction_files.iter().cloned().chain(others), 8))
        .filter(|all| !all.is_empty())
}

fn network(result: &RunResult) -> Option<String> {
    let visible = result.credential_visible.then(|| "the credential was visible".to_owned());
    let refused = (!result.refused_hosts.is_empty())
        .then(|| format!("refused {}", some_of(&result.refused_hosts, 5)));
    let parts = [Some(result.network?.to_string()), visible, refused];
    Some(Vec::from_iter(parts.into_iter().flatten()).join("; "))
}

fn write_detail(out: &mut impl Write, detail: &str) -> io::Result<()> {
    writeln!(out, "    → {}", safe_output(detail).replace('\n', "\n      "))
}

/// The error, or the first failed measurement and the end of its output, as indented lines that
/// each start with a line end. The text is safe.
pub fn why(result: &RunResult) -> String {
    const LAST_LINES: usize = 6;
    let failed = || {
        let failed = result.measurements.iter().find(|measured| measured.result == Mark::Fail)?;
        let label = one_line(&long_label(&failed.measurement), 80);
        Some(format!("{label}: {}", failed.detail.as_deref().unwrap_or_default()))
    };
    let text = result.error.as_ref().map(|error| error.message.clone()).or_else(failed);
    let text = safe_output(&text.unwrap_or_default());
    let mut lines: Vec<_> = text.lines().collect();
    lines.drain(lines.len().min(1)..lines.len().saturating_sub(LAST_LINES).max(lines.len().min(1)));
    lines.iter().map(|line| format!("\n    {}", console::truncate_str(line, 200, "…"))).collect()
}

fn usage(usage: &Usage) -> Option<String> {
    let buckets = [
        (usage.input_tokens, "in"),
        (usage.cache_read_tokens, "cache read"),
        (usage.cache_write_tokens, "cache write"),
        (usage.output_tokens, "out"),
    ];
    let tokens = buckets.iter().filter_map(|(tokens, name)| Some(format!("{} {name}", (*tokens)?)));
    let cost = usage.cost_usd.map(|cost| {
        format!("{}{}", dollars(cost), if usage.cost_estimated { " (estimate)" } else { "" })
    });
    let parts: Vec<_> = cost
        .into_iter()
        .chain(usage.turns.map(|turns| count(turns, "turn")))
        .chain(tokens)
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The text is safe, and may be coloured.
pub fn conclusion(result: &RunResult) -> String {
    let total = result.measurements.len();
    let failed = result.measurements.iter().position(|measured| measured.result == Mark::Fail);
    match (result.outcome, failed, &result.error) {
        (Outcome::Pass, ..) => {
            format!("{} — {total} of {total} measurements", style("PASSED").green())
        }
        (Outcome::Fail, Some(index), _) => {
            format!("{} — measurement {} of {total}", style("FAILED").red(), index + 1)
        }
        (Outcome::Timeout, ..) => {
            format!("{} — the agent ran past its deadline", style("TIMEOUT").red())
        }
        (Outcome::Error, _, Some(error)) => {
            format!("{} — {}; not in the pass rate", style("ERROR").yellow(), error.kind)
        }
        (outcome, ..) => super::text::outcome(outcome).to_string(),
    }
}
