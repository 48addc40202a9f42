//! What the statistics' tests share.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{Level, Pair, Tally, shuffled_round};

pub const TWO_ARMS: Level = Level { margin: 0.1, arms: 2 };

pub fn tally(passed: u32, graded: u32) -> Tally {
    Tally { passed, graded }
}

/// One task a pair: so many that only the candidate passes, only the baseline passes, and both do.
pub fn single_trials(wins: usize, losses: usize, ties: usize) -> Vec<(Tally, Tally)> {
    [(0, 1, wins), (1, 0, losses), (1, 1, ties)]
        .iter()
        .flat_map(|&(baseline, candidate, count)| {
            vec![(tally(baseline, 1), tally(candidate, 1)); count]
        })
        .collect()
}

/// Runs the tasks in `order`, given each one's (baseline, candidate) chance of a pass.
pub fn run(seed: u64, rates: &[(f64, f64)], order: impl IntoIterator<Item = usize>) -> Vec<Pair> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let pair = |task: usize| {
        let [baseline, candidate] =
            [rates[task].0, rates[task].1].map(|rate| random.random_bool(rate));
        Pair { task, baseline, candidate }
    };
    order.into_iter().map(pair).collect()
}

/// Runs whole shuffled rounds, as the scheduler dispatches them.
pub fn dispatch(seed: u64, rates: &[(f64, f64)], rounds: u32) -> Vec<Pair> {
    run(seed, rates, (0..rounds).flat_map(|round| shuffled_round(seed, round, rates.len())))
}

/// Equal on average: the candidate wins the first ten tasks and loses the other ten.
pub fn cancelling() -> Vec<(f64, f64)> {
    [[(0.1, 0.9); 10], [(0.9, 0.1); 10]].concat()
}

#[track_caller]
pub fn assert_near<const N: usize>(actual: [f64; N], expected: [f64; N], tolerance: f64) {
    let is_near = actual.iter().zip(expected).all(|(one, other)| (one - other).abs() <= tolerance);
    assert!(is_near, "{actual:?} is not within {tolerance} of {expected:?}");
}
