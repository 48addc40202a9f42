//! The ways to count doubtful runs: those that have, or once had, no grade for a reason that could
//! depend on how they went. A verdict must hold in each.

use thunderjar_common::result::Outcome;

use super::pool::PooledArm;
use crate::{stats::Tally, store::Row};

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// Each pooled run has its grade, and the rest are left out.
    AsGraded,
    /// Every doubtful run failed.
    DoubtsFailed,
    /// The same, but a run that was deleted or not regraded has its last grade.
    LastGrades,
}

impl Reading {
    pub const OF_DOUBTS: [Self; 2] = [Self::DoubtsFailed, Self::LastGrades];
}

/// How many of an arm's runs are doubtful, by the reason.
#[derive(Default)]
pub struct Doubts {
    pub errors: u32,
    pub rerolled: u32,
    pub not_regraded: u32,
    pub deleted: u32,
}

impl Doubts {
    pub fn add_pooled(&mut self, row: &Row) {
        self.errors += u32::from(row.is_doubtful_error());
        self.rerolled += u32::from(row.rerolls > 0 && !row.is_doubtful_error());
    }

    pub fn add_missing(&mut self, row: &Row) {
        *if row.is_deleted { &mut self.deleted } else { &mut self.not_regraded } += 1;
    }

    pub fn total(&self) -> u32 {
        self.errors + self.rerolled + self.not_regraded + self.deleted
    }

    /// Such as `3 in ERROR, 1 deleted`.
    pub fn describe(&self) -> String {
        let parts = [
            (self.errors, "in ERROR"),
            (self.rerolled, "run again after an ERROR"),
            (self.not_regraded, "not regraded"),
            (self.deleted, "deleted"),
        ];
        let parts = parts.into_iter().filter(|(runs, _)| *runs > 0);
        parts.map(|(runs, why)| format!("{runs} {why}")).collect::<Vec<_>>().join(", ")
    }
}

impl<'a> PooledArm<'a> {
    /// The runs on a task that count in this reading, and whether each passed.
    pub fn runs(&self, task: usize, reading: Reading) -> impl Iterator<Item = (&'a Row, bool)> {
        let has_doubts = reading != Reading::AsGraded;
        let pooled = self.cells[task].iter().filter_map(move |&row| {
            if has_doubts && (row.rerolls > 0 || row.is_doubtful_error()) {
                return Some((row, false));
            }
            row.outcome.is_graded().then_some((row, row.outcome == Outcome::Pass))
        });
        let missing = self.missing[task].iter().filter(move |_| has_doubts).map(move |&row| {
            let passed = row.outcome == Outcome::Pass && row.rerolls == 0;
            (row, passed && reading == Reading::LastGrades)
        });
        pooled.chain(missing)
    }

    pub fn tally(&self, task: usize, reading: Reading) -> Tally {
        let mut tally = Tally::default();
        self.runs(task, reading).for_each(|(_, passed)| tally.add(passed));
        tally
    }

    pub fn tallies(&self, reading: Reading) -> Vec<Tally> {
        (0..self.cells.len()).map(|task| self.tally(task, reading)).collect()
    }
}
