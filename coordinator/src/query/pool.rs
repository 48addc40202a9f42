//! Sorts results into a grid of tasks and arms, keeping only those that measure the same thing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::{BatchId, Digest, TaskId},
    query::StoredCell,
    result::Outcome,
    words::{count, some_of},
};

use super::reading::Doubts;
use crate::store::Row;

/// A column of the grid.
pub struct PooledArm<'a> {
    pub name: &'a ArmName,
    /// Set where batches stand side by side.
    pub batch: Option<&'a BatchId>,
    /// By task, oldest first.
    pub cells: Vec<Vec<&'a Row>>,
    /// By task, the runs that would be in its cell had they not been deleted, or passed over by a
    /// regrade.
    pub missing: Vec<Vec<&'a Row>>,
    pub doubts: Doubts,
}

impl<'a> PooledArm<'a> {
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.cells.iter().flatten().copied()
    }

    pub fn all_rows(&self) -> impl Iterator<Item = &'a Row> {
        self.rows().chain(self.missing.iter().flatten().copied())
    }

    pub fn fingerprint(&self, task: usize) -> Option<&'a Fingerprint> {
        let cell = &self.cells[task];
        cell.iter().rfind(|row| row.outcome.is_graded()).or(cell.last())?.fingerprint.as_ref()
    }
}

pub struct Pool<'a> {
    pub tasks: Vec<&'a TaskId>,
    pub arms: Vec<PooledArm<'a>>,
    /// What was left out.
    pub notes: Vec<String>,
}

type Cells<'a> = HashMap<(Option<&'a BatchId>, &'a ArmName, &'a TaskId), Vec<&'a Row>>;

/// Groups rows, oldest first, by task and arm. A cancelled run says nothing, so it is dropped.
fn cells(rows: &[Row], by_batch: bool) -> Cells<'_> {
    let mut cells = Cells::new();
    for row in rows.iter().filter(|row| row.outcome != Outcome::Cancelled) {
        let batch = row.batch.as_ref().filter(|_| by_batch);
        cells.entry((batch, &row.arm, &row.task)).or_default().push(row);
    }
    cells
}

/// The row that decides which of a cell's are pooled: of the runs like the newest, the last graded.
pub fn current<'a>(cell: &[&'a Row]) -> Option<&'a Row> {
    let stored = || cell.iter().copied().filter(|row| !row.is_deleted);
    // An attempt that never reached a sandbox cannot say which it would have had.
    let newest = stored().next_back()?;
    let is_graded_beside = |row: &&Row| row.outcome.is_graded() && row.batch == newest.batch;
    let newest = stored().rfind(is_graded_beside).unwrap_or(newest);
    let regraded =
        stored().filter(|row| row.graded_at > newest.graded_at && is_same_run(newest, row));
    regraded.max_by_key(|row| row.graded_at).or(Some(newest))
}

/// Results with no fingerprint are alike if they are of one commit.
fn is_same_run(one: &Row, other: &Row) -> bool {
    let (a, b) = (one.commit.as_str(), other.commit.as_str());
    let is_alike = match (&one.fingerprint, &other.fingerprint) {
        (Some(ours), Some(theirs)) if one.batch == other.batch && !other.outcome.is_graded() => {
            let Fingerprint { unsandboxed, network, .. } = *ours;
            ours.is_same_run(&Fingerprint { unsandboxed, network, ..theirs.clone() })
        }
        (Some(ours), Some(theirs)) => ours == theirs || ours.is_same_run(theirs),
        (ours, theirs) => ours == theirs,
    };
    is_alike && (a.starts_with(b) || b.starts_with(a))
}

fn grader(row: &Row) -> Option<&Digest> {
    row.fingerprint.as_ref().map(|fingerprint| &fingerprint.grader)
}

pub fn pools_with(current: &Row, row: &Row) -> bool {
    let is_identical = current.fingerprint == row.fingerprint && current.commit == row.commit;
    is_identical || is_same_run(current, row) && grader(current) == grader(row)
}

/// With several `batches`, each one's arms are columns of their own, in that order.
pub fn pool<'a>(rows: &'a [Row], batches: &[BatchId]) -> Pool<'a> {
    let cells = cells(rows, batches.len() > 1);
    let tasks: Vec<_> =
        cells.keys().map(|key| key.2).collect::<BTreeSet<_>>().into_iter().collect();
    let mut arms = BTreeMap::new();
    let mut left_out: BTreeMap<String, (usize, BTreeSet<&TaskId>)> = BTreeMap::new();
    let mut last_regrades: HashMap<&TaskId, &Row> = HashMap::new();
    for row in rows.iter().filter(|row| row.is_regraded) {
        let last = last_regrades.entry(&row.task).or_insert(row);
        *last = std::cmp::max_by_key(*last, row, |row| row.graded_at);
    }
    for ((batch, name, task), rows) in cells {
        let Some(newest) = current(&rows).or(rows.last().copied()) else { continue };
        let was_passed_over = |row: &Row| {
            let regrade = last_regrades.get(task).filter(|it| row.graded_at < it.graded_at);
            regrade.is_some_and(|it| {
                grader(it) != grader(row)
                    && (grader(it) == grader(newest) || newest.graded_at < it.graded_at)
            })
        };
        let by_task = || vec![Vec::new(); tasks.len()];
        let empty = || PooledArm {
            name,
            batch,
            cells: by_task(),
            missing: by_task(),
            doubts: Doubts::default(),
        };
        let arm = arms.entry((batch, name)).or_insert_with(empty);
        let index = tasks.partition_point(|&t| t < task);
        for row in rows {
            let is_pooled = pools_with(newest, row);
            let is_missing =
                row.is_deleted && is_pooled || was_passed_over(row) && is_same_run(newest, row);
            if is_missing && (row.outcome.is_graded() || row.is_doubtful_error() || row.rerolls > 0)
            {
                arm.missing[index].push(row);
                arm.doubts.add_missing(row);
            } else if is_pooled && !is_missing {
                arm.cells[index].push(row);
                arm.doubts.add_pooled(row);
            } else if !row.is_deleted {
                let why =
                    if is_missing { "the grader changed".into() } else { reason(newest, row) };
                let (results, tasks) = left_out.entry(why).or_default();
                *results += 1;
                tasks.insert(task);
            }
        }
    }
    // An arm whose every run is deleted is in no comparison.
    arms.retain(|_, arm| arm.all_rows().any(|row| !row.is_deleted));
    let mut arms: Vec<_> = arms.into_values().collect();
    let newest_batch = rows.iter().rfind(|row| !row.is_deleted).and_then(|row| row.batch.as_ref());
    arms.sort_by_cached_key(|arm| {
        // The order of the experiment as it last ran; arms that it no longer has come after.
        let ends = || {
            arm.cells
                .iter()
                .chain(&arm.missing)
                .flat_map(|it| it.first().into_iter().chain(it.last()))
        };
        let newest = ends().max_by_key(|row| row.submitted_at);
        let is_retired =
            arm.batch.is_none() && newest.and_then(|row| row.batch.as_ref()) != newest_batch;
        let place = newest.and_then(|row| row.position).map_or(u32::MAX, |position| position.arm);
        let first_run = ends().map(|row| (row.submitted_at, row.run_at)).min();
        (batches.iter().position(|id| Some(id) == arm.batch), place, is_retired, first_run)
    });
    let note = |(why, (results, tasks)): (String, (usize, BTreeSet<_>))| {
        format!("Left out {} of {}: {why}.", count(results, "older result"), some_of(tasks, 3))
    };
    Pool { tasks, arms, notes: left_out.into_iter().map(note).collect() }
}

fn reason(newest: &Row, stale: &Row) -> String {
    match (&newest.fingerprint, &stale.fingerprint) {
        (Some(new), Some(old)) => {
            format!("the {} changed", new.differences(old).collect::<Vec<_>>().join(" and "))
        }
        (None, None) => "they ran on another commit".into(),
        _ => "imported results without a fingerprint pool only with each other".into(),
    }
}

pub fn stored_cells(rows: &[Row]) -> Vec<StoredCell> {
    let mut stored = Vec::new();
    for ((_, arm, task), rows) in cells(rows, false) {
        let newest = current(&rows);
        let mut by_fingerprint: HashMap<_, Vec<&Row>> = HashMap::new();
        for row in rows.iter().filter(|row| row.outcome.is_graded()) {
            by_fingerprint.entry((&row.fingerprint, &row.harness_version)).or_default().push(row);
        }
        stored.extend(by_fingerprint.into_iter().map(|((fingerprint, version), graded)| {
            StoredCell {
                task: task.clone(),
                arm: arm.clone(),
                fingerprint: fingerprint.clone(),
                current: newest.is_some_and(|newest| newest.fingerprint == *fingerprint),
                harness_version: version.clone(),
                newest_at: graded[graded.len() - 1].submitted_at,
                graded: graded.len() as u32,
                passed: graded.iter().filter(|row| row.outcome == Outcome::Pass).count() as u32,
                mean_cost_usd: mean(graded.iter().filter_map(|row| row.spent_usd)),
                mean_seconds: mean(graded.iter().filter_map(|row| row.seconds)),
            }
        }));
    }
    stored.sort_by(|a, b| (&a.task, &a.arm).cmp(&(&b.task, &b.arm)));
    stored
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
