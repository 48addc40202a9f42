//! Finds one page of runs.

use std::collections::HashMap;

use thunderjar_common::{
    comparison::ArmName,
    ids::{ExperimentId, TaskId},
    query::{FoundRun, RunPage, RunSearch},
    result::Outcome,
};

use super::pool::{current, pools_with};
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
    let found: Vec<_> =
        rows.iter().rev().filter(|row| matches(row, search, text.as_deref())).collect();
    let page = found.iter().skip(search.skip).take(search.limit.min(MOST_PER_PAGE));
    let mut cells: HashMap<_, _> = page.clone().map(|&row| (cell_of(row), Vec::new())).collect();
    for row in rows.iter().filter(|row| row.outcome != Outcome::Cancelled) {
        cells.get_mut(&cell_of(row)).into_iter().for_each(|cell| cell.push(row));
    }
    let currents: HashMap<_, _> = cells.iter().map(|(key, cell)| (*key, current(cell))).collect();
    let runs = page.map(|&row| FoundRun {
        brief: row.clone().into_brief(),
        spent_usd: row.spent_usd,
        cost_estimated: row.cost_estimated,
        lines_changed: row.lines_changed,
        flagged: row.flagged,
        outdated: currents[&cell_of(row)].is_some_and(|current| !pools_with(current, row)),
    });
    RunPage { total: found.len(), runs: runs.collect() }
}

fn cell_of(row: &Row) -> (&ExperimentId, &TaskId, &ArmName) {
    (&row.experiment, &row.task, &row.arm)
}
