//! What a plan can hope to find, before it runs.

use statrs::distribution::{ContinuousCDF, Normal};

use super::{bisect::last_where, verdict::Level};

const POWER: f64 = 0.8;

/// The standard deviation of the tasks' log-odds of a pass, assumed for want of data.
const SPREAD: f64 = 2.2;

/// How many evenly spaced quantiles stand in for that distribution.
const QUANTILES: u32 = 20;

/// A gain in log-odds that takes every task from certain failure to a certain pass.
const WIDEST_SHIFT: f64 = 40.0;

/// The smallest gap that [`super::fixed_sample`] finds 80% of the time, or `None` if the plan is
/// too small to find any.
///
/// This is an estimate for tasks of mixed difficulty. Where every task is a coin toss, the gap must
/// be about 1.3 times as large.
pub fn detectable_difference(tasks: usize, trials: u32, level: Level) -> Option<f64> {
    let pairs = tasks as f64 * f64::from(trials);
    let normal = Normal::standard();
    let critical = normal.inverse_cdf(1.0 - level.error_rate() / 2.0);
    // The sign test's power by the normal approximation, with 1 for the continuity correction.
    let is_found = |shift| {
        let Contest { gap, decisive, variance } = Contest::at(shift);
        let needed = critical * (pairs * decisive).sqrt() + 1.0;
        pairs * gap >= needed + normal.inverse_cdf(POWER) * (pairs * variance).sqrt()
    };
    is_found(WIDEST_SHIFT).then(|| Contest::at(last_where(WIDEST_SHIFT, 0.0, is_found)).gap)
}

/// One pair's difference, chance of not being a tie, and variance, each averaged over tasks.
#[derive(Default)]
struct Contest {
    gap: f64,
    decisive: f64,
    variance: f64,
}

impl Contest {
    /// Two arms `shift` apart in log-odds, on either side of a pass rate of one half.
    fn at(shift: f64) -> Self {
        let share = 1.0 / f64::from(QUANTILES);
        let mut mean = Self::default();
        for quantile in 0..QUANTILES {
            let ease = SPREAD * Normal::standard().inverse_cdf((f64::from(quantile) + 0.5) * share);
            let [low, high] = [-0.5, 0.5].map(|side| 1.0 / (1.0 + (-ease - side * shift).exp()));
            mean.gap += share * (high - low);
            mean.decisive += share * (high * (1.0 - low) + low * (1.0 - high));
            mean.variance += share * (high * (1.0 - high) + low * (1.0 - low));
        }
        mean
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::{TWO_ARMS, assert_near};

    #[test]
    fn ten_points_take_about_240_pairs() {
        assert_near([detectable_difference(20, 12, TWO_ARMS).unwrap()], [0.1], 0.005);
    }

    #[test]
    fn fewer_runs_or_more_arms_need_a_wider_gap() {
        let gap =
            |trials, arms| detectable_difference(20, trials, Level { arms, ..TWO_ARMS }).unwrap();
        assert!(gap(12, 2) < gap(12, 4) && gap(12, 4) < gap(3, 4));
    }

    #[test]
    fn five_pairs_can_show_nothing() {
        let gaps = [(0, 3), (3, 0), (1, 5), (2, 3)]
            .map(|(tasks, trials)| detectable_difference(tasks, trials, TWO_ARMS));
        assert_eq!(gaps.map(|gap| gap.is_some()), [false, false, false, true]);
    }
}
