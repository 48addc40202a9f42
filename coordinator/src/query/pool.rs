//! Sorts results into a grid of tasks and arms, keeping only those that measure the same thing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::{BatchId, TaskId},
    query::StoredCell,
    result::Outcome,
    words::{count, some_of},
};

use crate::store::Row;

/// A column of the grid.
pub struct PooledArm<'a> {
    pub name: &'a ArmName,
    /// Set where batches stand side by side.
    pub batch: Option<&'a BatchId>,
    /// By task, oldest first.
    pub cells: Vec<Vec<&'a Row>>,
}

impl<'a> PooledArm<'a> {
    pub fn rows(&self) -> impl Iterator<Item = &'a Row> {
        self.cells.iter().flatten().copied()
    }

    pub fn fingerprint(&self, task: usize) -> Option<&'a Fingerprint> {
        self.cells[task].last()?.fingerprint.as_ref()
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

/// The row that decides which of a cell's are pooled.
fn last_graded<'a>(cell: &[&'a Row]) -> Option<&'a Row> {
    cell.iter().copied().max_by_key(|row| row.graded_at)
}

/// Results with no fingerprint pool with each other, if they are of one commit.
pub fn pools_with(newest: &Row, row: &Row) -> bool {
    let (a, b) = (newest.commit.as_str(), row.commit.as_str());
    row.fingerprint == newest.fingerprint && (a.starts_with(b) || b.starts_with(a))
}

/// With several `batches`, each one's arms are columns of their own, in that order.
pub fn pool<'a>(rows: &'a [Row], batches: &[BatchId]) -> Pool<'a> {
    let cells = cells(rows, batches.len() > 1);
    let tasks: Vec<_> =
        cells.keys().map(|key| key.2).collect::<BTreeSet<_>>().into_iter().collect();
    let mut arms = BTreeMap::new();
    let mut left_out: BTreeMap<String, (usize, BTreeSet<&TaskId>)> = BTreeMap::new();
    for ((batch, name, task), mut rows) in cells {
        let Some(newest) = last_graded(&rows) else { continue };
        for stale in rows.extract_if(.., |row| !pools_with(newest, row)) {
            let (results, tasks) = left_out.entry(reason(newest, stale)).or_default();
            *results += 1;
            tasks.insert(task);
        }
        let empty = || PooledArm { name, batch, cells: vec![Vec::new(); tasks.len()] };
        arms.entry((batch, name)).or_insert_with(empty).cells
            [tasks.partition_point(|&t| t < task)] = rows;
    }
    let mut arms: Vec<_> = arms.into_values().collect();
    let newest_batch = rows.last().and_then(|row| row.batch.as_ref());
    arms.sort_by_cached_key(|arm| {
        // The order of the experiment as it last ran; arms that it no longer has come after.
        let newest = arm.rows().max_by_key(|row| row.run_at);
        let is_retired =
            arm.batch.is_none() && newest.and_then(|row| row.batch.as_ref()) != newest_batch;
        let place = newest.and_then(|row| row.position).map_or(u32::MAX, |position| position.arm);
        let first_run = arm.rows().map(|row| row.run_at).min();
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
        let mut by_fingerprint: HashMap<_, Vec<&Row>> = HashMap::new();
        for row in rows.iter().filter(|row| row.outcome.is_graded()) {
            by_fingerprint.entry(&row.fingerprint).or_default().push(row);
        }
        stored.extend(by_fingerprint.into_iter().map(|(fingerprint, graded)| StoredCell {
            task: task.clone(),
            arm: arm.clone(),
            fingerprint: fingerprint.clone(),
            current: last_graded(&rows).is_some_and(|newest| newest.fingerprint == *fingerprint),
            graded: graded.len() as u32,
            passed: graded.iter().filter(|row| row.outcome == Outcome::Pass).count() as u32,
            mean_cost_usd: mean(graded.iter().filter_map(|row| row.spent_usd)),
            mean_seconds: mean(graded.iter().filter_map(|row| row.seconds)),
        }));
    }
    stored.sort_by(|a, b| (&a.task, &a.arm).cmp(&(&b.task, &b.arm)));
    stored
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
