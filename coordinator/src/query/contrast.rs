//! Sets one candidate against the baseline, by the rule that the data allows.

use std::{collections::HashMap, time::SystemTime};

use thunderjar_common::{
    comparison::{Contrast, Rule, Verdict},
    ids::BatchId,
    result::Outcome,
    status::BatchState,
};

use super::{arms::counts, pool::PooledArm, reading::Reading};
use crate::{
    schedule::BatchRecord,
    stats::{
        Estimate, Level, Pair, Tally, {self},
    },
    store::Row,
};

/// What is known of the batches that the pooled rows came from.
#[derive(Default)]
pub struct Batches<'a> {
    /// An imported batch has no record.
    pub records: HashMap<&'a BatchId, BatchRecord>,
    pub began: HashMap<&'a BatchId, SystemTime>,
}

impl Batches<'_> {
    fn record(&self, row: &Row) -> Option<&BatchRecord> {
        self.records.get(row.batch.as_ref()?)
    }

    /// Whether the row is of a draw that its batch has wholly finished, with all before it.
    pub fn is_in_finished_prefix(&self, row: &Row) -> bool {
        let unfinished = |record: &&BatchRecord| {
            matches!(record.summary.state, BatchState::Open | BatchState::Cancelled)
        };
        let bounds = self.record(row).filter(unfinished).zip(row.position);
        bounds.is_none_or(|(record, position)| position.draw < record.finished_draws)
    }

    /// Sorts rows by when they were dispatched, which does not depend on how they ended.
    fn dispatched<'r>(&self, row: &'r Row) -> (SystemTime, Option<&'r BatchId>, u32) {
        let began = row.batch.as_ref().and_then(|id| self.began.get(id)).copied();
        (
            began.unwrap_or(row.submitted_at),
            row.batch.as_ref(),
            row.position.map_or(0, |position| position.draw),
        )
    }

    /// The batch of all these rows, if they have one and it ran to its planned end.
    fn sole_complete<'r>(&self, mut rows: impl Iterator<Item = &'r Row>) -> Option<&'r BatchId> {
        let first = rows.next()?;
        let record = self.record(first)?;
        let is_complete = record.summary.state == BatchState::Done && !record.adaptive;
        first.batch.as_ref().filter(|_| is_complete && rows.all(|row| row.batch == first.batch))
    }
}

pub struct ArmPair<'a, 'b> {
    pub indexes: (usize, usize),
    pub baseline: &'b PooledArm<'a>,
    pub candidate: &'b PooledArm<'a>,
    /// The tasks that are the same for both, with the same grader.
    pub alike: Vec<usize>,
}

/// What one reading shows.
struct Estimates {
    these_tasks: Estimate,
    general: Estimate,
    tallies: Vec<(Tally, Tally)>,
}

impl<'a> ArmPair<'a, '_> {
    /// The tasks on which both have a run that counts.
    fn shared(&self, reading: Reading) -> impl Iterator<Item = usize> {
        let has_run = move |arm: &PooledArm, task| arm.runs(task, reading).next().is_some();
        let alike = self.alike.iter().copied();
        alike.filter(move |&task| has_run(self.baseline, task) && has_run(self.candidate, task))
    }

    fn cells(&self) -> impl Iterator<Item = (&[&'a Row], &[&'a Row])> {
        self.shared(Reading::AsGraded)
            .map(|task| (&self.baseline.cells[task][..], &self.candidate.cells[task][..]))
    }

    fn rule(&self, batches: &Batches) -> Rule {
        let side_by_side = self.baseline.batch.is_some();
        match [self.baseline, self.candidate].map(|arm| batches.sole_complete(arm.all_rows())) {
            [Some(a), Some(b)] if a == b || side_by_side => Rule::FixedSample,
            _ => Rule::AnytimeValid,
        }
    }

    fn estimates(
        &self,
        reading: Reading,
        rule: Rule,
        batches: &Batches,
        level: Level,
    ) -> Estimates {
        let of_task =
            |task| (self.baseline.tally(task, reading), self.candidate.tally(task, reading));
        let tallies: Vec<_> = self.shared(reading).map(of_task).collect();
        let these_tasks = match rule {
            Rule::FixedSample => stats::fixed_sample(&tallies, level),
            Rule::AnytimeValid => {
                stats::anytime(&self.pairs(reading, batches), tallies.len(), level)
            }
        };
        Estimates { these_tasks, general: stats::across_tasks(&tallies, level), tallies }
    }

    /// Its intervals span those of every reading, so its verdicts hold in each.
    pub fn contrast(&self, batches: &Batches, level: Level) -> Contrast {
        let rule = self.rule(batches);
        let Estimates { these_tasks: as_graded, mut general, tallies } =
            self.estimates(Reading::AsGraded, rule, batches, level);
        let (mut estimate, mut may_be_worse) = (as_graded, as_graded.verdict == Verdict::Worse);
        let has_doubts = [self.baseline, self.candidate].iter().any(|arm| arm.doubts.total() > 0);
        for reading in Reading::OF_DOUBTS.into_iter().filter(|_| has_doubts) {
            let other = self.estimates(reading, rule, batches, level);
            may_be_worse |= other.these_tasks.verdict == Verdict::Worse;
            estimate = estimate.spanning(other.these_tasks, level);
            general = general.spanning(other.general, level);
        }
        let pairs: u32 = tallies.iter().map(|(ours, theirs)| ours.graded.min(theirs.graded)).sum();
        let trials = pairs.checked_div(tallies.len() as u32);
        Contrast {
            baseline: self.indexes.0,
            candidate: self.indexes.1,
            shared_tasks: tallies.len(),
            difference: trials.map(|_| estimate.difference),
            interval: estimate.interval,
            rule,
            verdict: estimate.verdict,
            general_interval: general.interval,
            general_verdict: general.verdict,
            detectable_difference: trials
                .and_then(|n| stats::detectable_difference(tallies.len(), n, level)),
            withheld_verdict: (as_graded.is_settled() && !estimate.is_settled())
                .then_some(as_graded.verdict),
            may_be_worse,
        }
    }

    /// Runs that were dispatched together are a pair. The rest, such as those of an arm that was added
    /// later, are paired in the order of dispatching.
    fn pairs(&self, reading: Reading, batches: &Batches) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for (task, of_pool) in self.shared(reading).enumerate() {
            let [ours, mut theirs] = [self.baseline, self.candidate].map(|arm| {
                let usable = arm
                    .runs(of_pool, reading)
                    .filter(|(row, _)| batches.is_in_finished_prefix(row));
                let mut runs: Vec<_> =
                    usable.map(|(row, passed)| (batches.dispatched(row), Some(passed))).collect();
                runs.sort_by_key(|(dispatched, _)| *dispatched);
                runs
            });
            let mut unmatched = Vec::new();
            let mut matched = Vec::new();
            for run in ours {
                let twin = theirs
                    .binary_search_by_key(&run.0, |(dispatched, _)| *dispatched)
                    .ok()
                    .filter(|_| run.0.1.is_some());
                match twin.and_then(|index| theirs[index].1.take()) {
                    Some(passed) => matched.push((run, (run.0, Some(passed)))),
                    None => unmatched.push(run),
                }
            }
            matched.extend(
                unmatched
                    .into_iter()
                    .zip(theirs.into_iter().filter(|(_, passed)| passed.is_some())),
            );
            pairs.extend(matched.into_iter().map(|(ours, theirs)| {
                (
                    ours.0.max(theirs.0),
                    Pair {
                        task,
                        baseline: ours.1 == Some(true),
                        candidate: theirs.1 == Some(true),
                    },
                )
            }));
        }
        pairs.sort_by_key(|(dispatched, _)| *dispatched);
        pairs.into_iter().map(|(_, pair)| pair).collect()
    }

    /// Whether the verdict would fall if the runs with this outcome had gone the worst way for it.
    pub fn hinges_on(&self, outcome: Outcome, contrast: &Contrast, margin: f64) -> bool {
        let rate = |side: usize, doubtful_pass: bool| {
            let tallies = self.cells().map(|cells| {
                let mut counts = counts([cells.0, cells.1][side].iter().copied());
                let doubtful = std::mem::take(counts.of(outcome));
                let passed = counts.passed + if doubtful_pass { doubtful } else { 0 };
                Tally { passed, graded: counts.graded() + doubtful }
            });
            stats::pass_rate(&tallies.collect::<Vec<_>>()).unwrap_or(0.0)
        };
        let gap = |task| {
            let rate = |arm: &PooledArm| {
                stats::pass_rate(&[arm.tally(task, Reading::AsGraded)]).unwrap_or(0.0)
            };
            rate(self.candidate) - rate(self.baseline)
        };
        let observed =
            self.shared(Reading::AsGraded).map(gap).sum::<f64>() / contrast.shared_tasks as f64;
        let low = contrast.interval[0] + (rate(1, false) - rate(0, true) - observed);
        let high = contrast.interval[1] + (rate(1, true) - rate(0, false) - observed);
        let any = self
            .cells()
            .any(|(ours, theirs)| ours.iter().chain(theirs).any(|row| row.outcome == outcome));
        any && match contrast.verdict {
            Verdict::Better => low <= 0.0,
            Verdict::Worse => high >= 0.0,
            Verdict::Equivalent => low < -margin || high > margin,
            Verdict::Inconclusive => false,
        }
    }
}
