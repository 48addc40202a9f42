//! Finds one page of runs.

use std::collections::HashMap;

use thunderjar_common::{
    comparison::{FoundRun, RunPage, RunSearch},
    result::Outcome,
};

use super::pool::pools_with;
use crate::store::Row;

const MOST_PER_PAGE: usize = 1000;

fn matches(row: &Row, search: &RunSearch, lowercase_text: Option<&str>) -> bool {
    fn allows<T: PartialEq>(wanted: &Option<T>, actual: &T) -> bool {
        wanted.as_ref().is_none_or(|wanted| wanted == actual)
    }
    allows(&search.model, &row.arm.model)
        && allows(&search.harness, &row.arm.harness)
        && allows(&search.prompt, &row.arm.prompt)
        && allows(&search.commit, &row.commit)
        && allows(&search.outcome, &row.outcome)
        && lowercase_text.is_none_or(|text| {
            format!("{} {} {}", row.id, row.task, row.arm).to_lowercase().contains(text)
        })
}

/// `rows` are oldest first.
pub fn find_runs(rows: &[Row], search: &RunSearch) -> RunPage {
    let text = search.text.as_deref().map(str::to_lowercase);
    let mut newest_of_cell = HashMap::new();
    let mut page = RunPage { total: 0, runs: Vec::new() };
    for row in rows.iter().rev() {
        let has_room = page.runs.len() < search.limit.min(MOST_PER_PAGE);
        let newest = (has_room && row.outcome != Outcome::Cancelled)
            .then(|| *newest_of_cell.entry((&row.experiment, &row.task, &row.arm)).or_insert(row));
        if !matches(row, search, text.as_deref()) {
            continue;
        }
        page.total += 1;
        if has_room && page.total > search.skip {
            page.runs.push(FoundRun {
                brief: row.clone().into_brief(),
                spent_usd: row.spent_usd,
                cost_estimated: row.cost_estimated,
                lines_changed: row.lines_changed,
                flagged: row.flagged,
                outdated: newest.is_some_and(|newest| !pools_with(newest, row)),
            });
        }
    }
    page
}
