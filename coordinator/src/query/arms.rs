//! The figures of one arm, and of one arm on one task.

use statrs::statistics::{Data, OrderStatistics};
use thunderjar_common::{
    comparison::{ArmSummary, CellRow, PassCount},
    result::{Mark, Outcome},
    status::Counts,
};

use super::{pool::PooledArm, reading::Reading};
use crate::{
    stats::{
        Tally, {self},
    },
    store::Row,
};

const TRIALS_TO_REPORT: [u32; 7] = [1, 2, 3, 4, 5, 10, 20];

pub fn counts<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Counts {
    let mut counts = Counts::default();
    rows.into_iter().for_each(|row| *counts.of(row.outcome) += 1);
    counts
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| Data::new(values).median())
}

pub fn summarize(arm: &PooledArm, label: String) -> ArmSummary {
    let mut tallies = arm.tallies(Reading::AsGraded);
    tallies.retain(|tally| tally.graded > 0);
    let with_doubts = (arm.doubts.total() > 0).then(|| arm.tallies(Reading::DoubtsFailed));
    let counts = counts(arm.rows());
    let graded = || arm.rows().filter(|row| row.outcome.is_graded());
    let by_k = |figure: fn(&[Tally], u32) -> Option<f64>| {
        TRIALS_TO_REPORT
            .iter()
            .filter_map(|&k| Some((k.to_string(), figure(&tallies, k)?)))
            .collect()
    };
    let cost_usd = arm.rows().filter_map(|row| row.spent_usd).reduce(|sum, cost| sum + cost);
    let cost_usd = cost_usd.filter(|_| graded().all(|row| row.spent_usd.is_some()));
    let cost_per = |runs: u32| cost_usd.filter(|_| runs > 0).map(|cost| cost / f64::from(runs));
    ArmSummary {
        label,
        name: arm.name.clone(),
        batch: arm.batch.cloned(),
        graded: counts.graded(),
        passed: counts.passed,
        timeouts: counts.timeouts,
        errors: counts.errors,
        pass_rate: stats::pass_rate(&tallies),
        interval: stats::pass_rate_interval(&tallies),
        pass_at_k: by_k(stats::pass_at_k),
        pass_hat_k: by_k(stats::pass_hat_k),
        cost_usd,
        cost_per_run_usd: cost_per(counts.graded()),
        cost_per_pass_usd: cost_per(counts.passed),
        cost_estimated: arm.rows().any(|row| row.cost_estimated),
        median_seconds: median(graded().filter_map(|row| row.seconds)),
        median_lines_changed: median(graded().filter_map(|row| Some(row.lines_changed? as f64))),
        doubtful: arm.doubts.total(),
        least_pass_rate: stats::pass_rate(&with_doubts.unwrap_or(tallies)),
    }
}

/// `columns` gives, for each of this cell's measurements, its place among the task's `width`.
pub fn cell_row(cell: &[&Row], columns: &[usize], width: usize) -> CellRow {
    let mut measurements = vec![PassCount::default(); width];
    for row in cell.iter().filter(|row| matches!(row.outcome, Outcome::Pass | Outcome::Fail)) {
        for (&mark, &column) in row.marks.iter().zip(columns) {
            measurements[column].ran += u32::from(mark != Mark::Skipped);
            measurements[column].passed += u32::from(mark == Mark::Pass);
        }
    }
    let graded = cell.iter().filter(|row| row.outcome.is_graded());
    CellRow {
        counts: counts(cell.iter().copied()),
        median_seconds: median(graded.filter_map(|row| row.seconds)),
        measurements,
    }
}
