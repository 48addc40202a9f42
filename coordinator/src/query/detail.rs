//! A comparison with the runs behind its cells and its trend, from one reading of the store.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use thunderjar_common::{
    fingerprint::Fingerprint,
    ids::{BatchId, TaskId},
    query::{CellRuns, ComparisonDetail, RunOutcome, Selection, TaskRuns, TrendBatch, TrendPoint},
    result::Outcome,
};

use super::{
    compare::{NotComparable, comparable_rows, compare_pool},
    pool::{Pool, pool},
};
use crate::{
    stats::{
        Tally, {self},
    },
    store::{Row, Store},
};

const TREND_BATCHES: usize = 20;

#[derive(Clone, Copy)]
pub struct RunsToName {
    pub per_cell: usize,
    /// Over all cells, though each names at least one.
    pub most: usize,
}

pub fn detail(
    store: &Store,
    selection: &Selection,
    baseline: Option<&str>,
    margin: f64,
    to_name: RunsToName,
) -> Result<Result<ComparisonDetail, NotComparable>> {
    let rows = comparable_rows(store, selection)?;
    let mut pool = pool(&rows, &selection.batches);
    let compared = compare_pool(store, &rows, &mut pool, selection, baseline, margin)?;
    Ok(compared.map(|comparison| {
        let cells = pool.tasks.len() * pool.arms.len();
        let per_cell = to_name.per_cell.min(to_name.most / cells).max(1);
        let newest = |cell: &[&Row]| {
            let rows = &cell[cell.len().saturating_sub(per_cell)..];
            CellRuns {
                runs: rows
                    .iter()
                    .map(|row| RunOutcome { id: row.id.clone(), outcome: row.outcome })
                    .collect(),
            }
        };
        let runs = pool.tasks.iter().enumerate().map(|(index, &task)| {
            (
                task.clone(),
                TaskRuns { cells: pool.arms.iter().map(|arm| newest(&arm.cells[index])).collect() },
            )
        });
        // Batches that were chosen are already arms of their own.
        let trend = if selection.batches.is_empty() { trend(&rows, &pool) } else { Vec::new() };
        ComparisonDetail { comparison, runs: runs.collect(), trend }
    }))
}

/// What one arm did in one batch.
type Tasks<'a> = BTreeMap<&'a TaskId, (&'a Option<Fingerprint>, Tally)>;

/// Unlike the comparison, this keeps results with older fingerprints: they are the history.
fn trend(rows: &[Row], pool: &Pool) -> Vec<TrendBatch> {
    let arms: HashMap<_, _> = pool.arms.iter().map(|arm| arm.name).zip(0..).collect();
    let mut batches: HashMap<&BatchId, Vec<&Row>> = HashMap::new();
    for row in rows.iter().filter(|row| row.outcome.is_graded() && !row.is_deleted) {
        row.batch.iter().for_each(|id| batches.entry(id).or_default().push(row));
    }
    let mut batches = Vec::from_iter(batches);
    batches.sort_by_key(|(id, rows)| (rows[0].submitted_at, *id));
    let mut previous = vec![Tasks::new(); arms.len()];
    let mut trend = Vec::new();
    for &(id, ref rows) in &batches[batches.len().saturating_sub(TREND_BATCHES)..] {
        let mut current = vec![Tasks::new(); arms.len()];
        for row in rows {
            let tasks = &mut current[arms[&row.arm]];
            let (_, tally) = tasks.entry(&row.task).or_insert((&row.fingerprint, Tally::default()));
            tally.add(row.outcome == Outcome::Pass);
        }
        let points =
            current.into_iter().zip(&mut previous).zip(0..).filter_map(|((tasks, before), arm)| {
                let point = point(&tasks, before)?;
                *before = tasks;
                Some((arm, point))
            });
        trend.push(TrendBatch { id: id.clone(), began: rows[0].run_at, points: points.collect() });
    }
    trend
}

fn point(tasks: &Tasks, before: &Tasks) -> Option<TrendPoint> {
    let tallies: Vec<_> = tasks.values().map(|(_, tally)| *tally).collect();
    let is_alike = tasks.keys().eq(before.keys())
        && tasks.values().zip(before.values()).all(|(now, then)| now.0 == then.0);
    Some(TrendPoint {
        pass_rate: stats::pass_rate(&tallies)?,
        interval: stats::pass_rate_interval(&tallies),
        changed: !before.is_empty() && !is_alike,
    })
}
