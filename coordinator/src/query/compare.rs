//! Builds a comparison from the selected results.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use thunderjar_common::{
    comparison::{ArmName, Comparison, Contrast, NoSuchArm, Rule, TaskRow, Verdict},
    query::Selection,
    result::Outcome,
    words::{count, some_of},
};

use super::{
    arms::{cell_row, summarize},
    contrast::{ArmPair, Batches},
    pool::{Pool, PooledArm, pool},
    reading::Reading,
    treatments::{have_same_files, unused_extensions},
};
use crate::{
    stats::{
        Level, {self},
    },
    store::{Row, Store},
};

#[derive(Debug, thiserror::Error)]
pub enum NotComparable {
    #[error("no stored result matches; `list results` shows what is stored")]
    NoResults,
    #[error("batch {0} has no results; `list batches` shows the ids")]
    EmptyBatch(thunderjar_common::ids::BatchId),
    #[error(transparent)]
    Baseline(NoSuchArm),
}

pub fn compare(
    store: &Store,
    selection: &Selection,
    baseline: Option<&str>,
    margin: f64,
) -> Result<Result<Comparison, NotComparable>> {
    let rows = comparable_rows(store, selection)?;
    let mut pool = pool(&rows, &selection.batches);
    compare_pool(store, &rows, &mut pool, selection, baseline, margin)
}

pub(super) fn comparable_rows(store: &Store, selection: &Selection) -> Result<Vec<Row>> {
    let mut rows = store.rows_with_deleted(selection)?;
    if selection.batches.is_empty() {
        split_by_commit_across_experiments(&mut rows);
    }
    Ok(rows)
}

pub(super) fn compare_pool(
    store: &Store,
    rows: &[Row],
    pool: &mut Pool,
    selection: &Selection,
    baseline: Option<&str>,
    margin: f64,
) -> Result<Result<Comparison, NotComparable>> {
    if let Some(id) = selection
        .batches
        .iter()
        .find(|&id| !rows.iter().any(|row| row.batch.as_ref() == Some(id) && !row.is_deleted))
    {
        return Ok(Err(NotComparable::EmptyBatch(id.clone())));
    }
    if pool.arms.is_empty() {
        return Ok(Err(NotComparable::NoResults));
    }
    let labels = labels(pool);
    let named =
        pool.arms.iter().zip(&labels).map(|(arm, label)| (arm.name, label.as_str(), arm.batch));
    let baseline = match baseline.map(|name| ArmName::find(name, named)).transpose() {
        Ok(index) => index.unwrap_or(0),
        Err(refusal) => return Ok(Err(NotComparable::Baseline(refusal))),
    };
    let batches = batches(store, rows)?;
    let level = Level { margin, arms: pool.arms.len() };
    let mut notes = std::mem::take(&mut pool.notes);
    notes.extend(caveats(pool, &labels, &batches));
    notes.extend(unused_extensions(pool, &labels));
    let candidates = (0..pool.arms.len()).filter(|&arm| arm != baseline);
    let comparisons: Vec<_> = candidates
        .map(|arm| contrast(pool, &labels, (baseline, arm), &batches, level, &mut notes))
        .collect();
    notes.extend(cost_of_pooling(pool, &comparisons, &batches));
    let has_doubts = pool.arms.iter().any(|arm| arm.doubts.total() > 0);
    let readings = Reading::OF_DOUBTS.into_iter().filter(|_| has_doubts).chain([Reading::AsGraded]);
    let could_be_best: BTreeSet<_> = readings
        .flat_map(|reading| {
            stats::could_be_best(
                &Vec::from_iter(pool.arms.iter().map(|arm| arm.tallies(reading))),
                level,
            )
        })
        .collect();
    Ok(Ok(Comparison {
        arms: pool.arms.iter().zip(labels).map(|(arm, label)| summarize(arm, label)).collect(),
        comparisons,
        tasks: task_rows(store, pool),
        could_be_best: could_be_best.into_iter().collect(),
        margin,
        notes,
    }))
}

/// Experiments may put one task on different commits. Those are different arms, not stale results.
fn split_by_commit_across_experiments(rows: &mut [Row]) {
    let newest: HashMap<_, _> = rows
        .iter()
        .filter(|row| !row.is_deleted)
        .map(|row| ((&row.task, &row.experiment), &row.commit))
        .collect();
    let mut commits = HashMap::new();
    if newest
        .into_iter()
        .any(|((task, _), commit)| *commits.entry(task).or_insert(commit) != commit)
    {
        rows.iter_mut().for_each(|row| row.arm.commit = Some(row.commit.clone()));
    }
}

fn labels(pool: &Pool) -> Vec<String> {
    let labels = ArmName::labels(&pool.arms.iter().map(|arm| arm.name).collect::<Vec<_>>());
    let with_batch = |(label, arm): (String, &PooledArm)| match arm.batch {
        Some(batch) => format!("{label} in {batch}"),
        None => label,
    };
    labels.into_iter().zip(&pool.arms).map(with_batch).collect()
}

fn batches<'a>(store: &Store, rows: &'a [Row]) -> Result<Batches<'a>> {
    let mut batches = Batches::default();
    for (id, row) in rows.iter().filter_map(|row| Some((row.batch.as_ref()?, row))) {
        if !batches.began.contains_key(id) {
            batches.began.insert(id, row.submitted_at);
            batches.records.extend(store.batch(id)?.map(|record| (id, record)));
        }
    }
    Ok(batches)
}

fn caveats(pool: &Pool, labels: &[String], batches: &Batches) -> Vec<String> {
    let mut notes = Vec::new();
    for (arm, label) in pool.arms.iter().zip(labels) {
        let versions: BTreeSet<_> =
            arm.rows().filter_map(|row| row.harness_version.as_ref()).collect();
        if versions.len() > 1 {
            notes.push(format!("{label} mixes harness versions: {}.", some_of(versions, 4)));
        }
        let doubts = &arm.doubts;
        if doubts.total() > 0 && pool.arms.len() > 1 {
            notes.push(format!(
                "{label} has {} ({}); a verdict must also hold if each was a failure.",
                count(doubts.total(), "doubtful run"),
                doubts.describe()
            ));
        } else if doubts.total() > doubts.errors {
            notes.push(format!(
                "{label} has {} ({}).",
                count(doubts.total(), "doubtful run"),
                doubts.describe()
            ));
        }
        let flagged: Vec<_> = arm.rows().filter(|row| row.flagged).map(|row| &row.id).collect();
        if let Some(id) = flagged.first() {
            notes.push(format!(
                "{label} has {}; see `show {id}`.",
                count(flagged.len(), "flagged run")
            ));
        }
    }
    let graded = pool.arms.iter().flat_map(PooledArm::rows).filter(|row| row.outcome.is_graded());
    let ahead = graded.filter(|row| !batches.is_in_finished_prefix(row)).count();
    if ahead > 0 && pool.arms.len() > 1 {
        notes.push(format!(
            "The verdicts wait on unfinished runs before they use {}.",
            count(ahead, "later result")
        ));
    }
    notes
}

/// Says why `compare` can be less sure than `run` was a moment ago.
fn cost_of_pooling(pool: &Pool, comparisons: &[Contrast], batches: &Batches) -> Option<String> {
    let is_open = |contrast: &Contrast| {
        contrast.rule == Rule::AnytimeValid && contrast.verdict == Verdict::Inconclusive
    };
    if batches.records.len() < 2 || !comparisons.iter().any(is_open) {
        return None;
    }
    let pooled: BTreeSet<_> = pool
        .arms
        .iter()
        .filter(|arm| arm.batch.is_none())
        .flat_map(PooledArm::rows)
        .filter_map(|row| row.batch.as_ref())
        .collect();
    let newest =
        pooled.iter().max_by_key(|&&id| batches.began.get(id)).filter(|_| pooled.len() > 1)?;
    Some(format!(
        "These runs pool {} batches, which calls for the more cautious rule; `compare --batch {newest}` shows the newest alone.",
        pooled.len()
    ))
}

fn contrast(
    pool: &Pool,
    labels: &[String],
    indexes: (usize, usize),
    batches: &Batches,
    level: Level,
    notes: &mut Vec<String>,
) -> Contrast {
    let (baseline, candidate) = (&pool.arms[indexes.0], &pool.arms[indexes.1]);
    let names = format!("{} and {}", labels[indexes.0], labels[indexes.1]);
    let (mut alike, mut unlike, mut parts) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut same = Vec::new();
    for (task, task_id) in pool.tasks.iter().enumerate() {
        if have_same_files(baseline, candidate, task) {
            same.push(task_id);
            continue;
        }
        let is_graded = |arm: &&PooledArm| arm.runs(task, Reading::AsGraded).next().is_some();
        let both = baseline.fingerprint(task).zip(candidate.fingerprint(task));
        let is_meant = |part: &&str| match *part {
            "arm" => baseline.name != candidate.name,
            "task" => baseline.name.commit != candidate.name.commit,
            _ => false,
        };
        let differences: Vec<_> = both
            .iter()
            .flat_map(|(a, b)| a.differences(b))
            .filter(|part| !is_meant(part))
            .collect();
        if differences.is_empty() || baseline.batch.is_some() {
            alike.push(task);
        }
        if !differences.is_empty() && [baseline, candidate].iter().all(is_graded) {
            unlike.push(*task_id);
            parts.extend(differences);
        }
    }
    if !same.is_empty() {
        notes.push(format!(
            "{names} had the same files on {} of {} ({}), so those are left out of their comparison.",
            same.len(), count(pool.tasks.len(), "task"), some_of(&same, 3)
        ));
    }
    if !unlike.is_empty() {
        let parts = parts.into_iter().collect::<Vec<_>>().join(" and ");
        let effect = if baseline.batch.is_some() {
            ""
        } else {
            ", so they are not compared there; run both again"
        };
        notes.push(format!("{names} differ in the {parts} on {}{effect}.", some_of(unlike, 3)));
    }
    let newest_version = |arm: &PooledArm| {
        arm.cells
            .iter()
            .filter_map(|cell| cell.last())
            .max_by_key(|row| (row.submitted_at, row.run_at))?
            .harness_version
            .clone()
    };
    if let (Some(ours), Some(theirs)) = (newest_version(baseline), newest_version(candidate))
        && ours != theirs
        && baseline.name.harness == candidate.name.harness
    {
        notes.push(format!("{names} differ in the harness version: {ours} and {theirs}."));
    }
    let pair = ArmPair { indexes, baseline, candidate, alike };
    let contrast = pair.contrast(batches, level);
    for (outcome, remedy) in
        [(Outcome::Error, "`resume` runs them again"), (Outcome::Timeout, "try a longer timeout")]
    {
        if pair.hinges_on(outcome, &contrast, level.margin) {
            notes.push(format!(
                "The runs that ended in {outcome} could change the verdict on {names}; {remedy}."
            ));
        }
    }
    contrast
}

fn task_rows(store: &Store, pool: &Pool) -> Vec<TaskRow> {
    let mut rows = Vec::new();
    for (index, &task) in pool.tasks.iter().enumerate() {
        // Arms may have been graded differently, so measurements are matched by definition.
        let mut measurements = Vec::new();
        let mut columns_by_grader = HashMap::new();
        let mut columns = Vec::new();
        for arm in &pool.arms {
            let grader = arm.fingerprint(index).map(|fingerprint| &fingerprint.grader);
            let mut own: Vec<usize> = grader
                .and_then(|grader| columns_by_grader.get(grader))
                .cloned()
                .unwrap_or_default();
            // A damaged result costs only itself, and any other of the cell has the same measurements.
            let mut sound = arm.cells[index].iter().rev().take_while(|_| own.is_empty());
            if let Some(newest) = sound.find_map(|row| store.result(row).ok()) {
                for measured in newest.measurements {
                    let same = (0..measurements.len())
                        .find(|at| measurements[*at] == measured.measurement && !own.contains(at));
                    own.push(same.unwrap_or(measurements.len()));
                    measurements.extend(same.is_none().then_some(measured.measurement));
                }
                columns_by_grader.extend(grader.map(|grader| (grader, own.clone())));
            }
            columns.push(own);
        }
        let cells = pool
            .arms
            .iter()
            .zip(&columns)
            .map(|(arm, own)| cell_row(&arm.cells[index], own, measurements.len()));
        rows.push(TaskRow { task: task.clone(), cells: cells.collect(), measurements });
    }
    rows.sort_by(|a, b| spread(b).total_cmp(&spread(a)));
    rows
}

fn spread(row: &TaskRow) -> f64 {
    let graded = row.cells.iter().map(|cell| cell.counts).filter(|counts| counts.graded() > 0);
    let rates = graded.map(|counts| f64::from(counts.passed) / f64::from(counts.graded()));
    rates.clone().fold(0.0, f64::max) - rates.fold(1.0, f64::min)
}
