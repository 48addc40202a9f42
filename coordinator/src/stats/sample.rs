//! Weighted observations between -1 and 1: the form in which every rule takes its data.

use std::collections::BTreeMap;

use super::tally::Tally;

/// `count` observations of one value, each with the same weight.
#[derive(Clone, Copy)]
pub(super) struct Observations {
    pub value: f64,
    pub weight: f64,
    pub count: f64,
}

/// How many pairs the candidate alone passed, the baseline alone passed, or neither alone.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Score {
    pub wins: f64,
    pub losses: f64,
    pub ties: f64,
}

impl Score {
    pub fn pairs(self) -> f64 {
        self.wins + self.losses + self.ties
    }

    pub fn add(&mut self, other: Self, times: f64) {
        self.wins += other.wins * times;
        self.losses += other.losses * times;
        self.ties += other.ties * times;
    }
}

pub(super) struct Sample(Vec<Observations>);

impl Sample {
    pub fn new(observations: impl IntoIterator<Item = Observations>) -> Self {
        Self(observations.into_iter().filter(|each| each.count > 0.0).collect())
    }

    /// Takes the summed score of all tasks with each number of pairs. A pair weighs the inverse of
    /// that number, so every task counts the same however often it ran.
    pub fn from_scores(by_pairs: &BTreeMap<u32, Score>) -> Self {
        Self::new(by_pairs.iter().flat_map(|(&pairs, score)| {
            let weight = 1.0 / f64::from(pairs);
            [(1.0, score.wins), (-1.0, score.losses), (0.0, score.ties)]
                .map(|(value, count)| Observations { value, weight, count })
        }))
    }

    /// Scores (baseline, candidate) tallies by the average over every way to pair their runs: a
    /// task's runs are interchangeable, so no one pairing should decide.
    pub fn from_tallies(tasks: impl IntoIterator<Item = (Tally, Tally)>) -> Self {
        let mut by_pairs = BTreeMap::<u32, Score>::new();
        for (baseline, candidate) in tasks {
            let Some((base, rate)) = baseline.rate().zip(candidate.rate()) else { continue };
            let (wins, losses) = (rate * (1.0 - base), base * (1.0 - rate));
            let pairs = baseline.graded.min(candidate.graded);
            let one_pair = Score { wins, losses, ties: 1.0 - wins - losses };
            by_pairs.entry(pairs).or_default().add(one_pair, f64::from(pairs));
        }
        Self::from_scores(&by_pairs)
    }

    /// The sample with its sign turned, whose lower bound is this one's upper bound.
    pub fn mirrored(&self) -> Self {
        Self(self.iter().map(|each| Observations { value: -each.value, ..each }).collect())
    }

    /// Applies a rule for the lower end to both ends. Without data nothing is ruled out.
    pub fn interval(&self, lower_bound: impl Fn(&Self) -> f64) -> [f64; 2] {
        if self.is_empty() {
            return [-1.0, 1.0];
        }
        [lower_bound(self), -lower_bound(&self.mirrored())]
    }

    pub fn iter(&self) -> impl Iterator<Item = Observations> + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sum(&self, term: impl Fn(Observations) -> f64) -> f64 {
        self.iter().map(|each| each.count * term(each)).sum()
    }

    /// The weighted mean, or zero without data.
    pub fn mean(&self) -> f64 {
        if self.is_empty() {
            return 0.0;
        }
        self.sum(|each| each.weight * each.value) / self.sum(|each| each.weight)
    }

    pub fn largest_weight(&self) -> f64 {
        self.iter().map(|each| each.weight).fold(0.0, f64::max)
    }
}
