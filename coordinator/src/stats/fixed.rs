//! The verdict on these tasks, at a batch's planned end.

use super::{
    bounded_mean,
    sample::Sample,
    tally::Tally,
    verdict::{Estimate, Level},
};

/// Compares (baseline, candidate) on each task that both have a graded run on.
///
/// It holds for one look at a number of runs chosen beforehand. Use [`super::anytime`] otherwise.
pub fn fixed_sample(tasks: &[(Tally, Tally)], level: Level) -> Estimate {
    one_look(&Sample::from_tallies(tasks.iter().copied()), level)
}

pub(super) fn one_look(sample: &Sample, level: Level) -> Estimate {
    Estimate::new(sample.mean(), bounded_mean::interval(sample, level.error_rate()), level)
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Binomial, Discrete};

    use super::*;
    use crate::stats::{
        Verdict,
        testing::{TWO_ARMS, assert_near, single_trials, tally},
    };

    #[test]
    fn small_samples_get_the_verdict_they_deserve() {
        for (tasks, verdict) in [
            (vec![(tally(5, 5), tally(2, 5))], Verdict::Inconclusive),
            (vec![(tally(10, 10), tally(0, 10))], Verdict::Worse),
            (vec![(tally(0, 1), tally(1, 1))], Verdict::Inconclusive),
            (vec![(tally(5, 5), tally(5, 5)); 4], Verdict::Inconclusive),
            (vec![(tally(5, 5), tally(5, 5)); 8], Verdict::Equivalent),
        ] {
            assert_eq!(fixed_sample(&tasks, TWO_ARMS).verdict, verdict, "{tasks:?}");
        }
    }

    /// The fewest wins that bring `binomtest(wins, wins + losses).pvalue` to 0.05 and 0.05 / 3.
    #[test]
    fn single_trials_match_scipys_sign_test() {
        for (losses, fewest_wins) in [
            (0, [6, 7]),
            (1, [8, 10]),
            (3, [12, 14]),
            (10, [23, 26]),
            (40, [61, 66]),
            (200, [243, 252]),
        ] {
            let found = [2, 4].map(|arms| {
                let estimate = |wins| {
                    fixed_sample(&single_trials(wins, losses, 7), Level { arms, ..TWO_ARMS })
                };
                (losses..).find(|&wins| estimate(wins).verdict == Verdict::Better).unwrap()
            });
            assert_eq!(found, fewest_wins);
        }
    }

    #[test]
    fn a_task_run_often_counts_once() {
        let tasks = [
            (tally(0, 500), tally(500, 500)),
            (tally(2, 2), tally(0, 3)),
            (tally(1, 1), tally(0, 0)),
        ];
        let estimate = fixed_sample(&tasks, TWO_ARMS);
        assert_near([estimate.difference], [0.0], 1e-12);
        assert_eq!(estimate.verdict, Verdict::Inconclusive);
    }

    #[test]
    fn without_data_any_difference_is_possible() {
        let nothing =
            Estimate { difference: 0.0, interval: [-1.0, 1.0], verdict: Verdict::Inconclusive };
        assert_eq!(fixed_sample(&[], TWO_ARMS), nothing);
    }

    /// Sums over every outcome, so there is no sampling error.
    #[test]
    fn the_interval_covers_any_two_rates_on_one_task() {
        for (first, second) in [(1, 1), (5, 5), (10, 10), (30, 30), (4, 20)] {
            let outcomes: Vec<_> = (0..=first)
                .flat_map(|base| {
                    (0..=second).map(move |other| (tally(base, first), tally(other, second)))
                })
                .map(|task| (task, fixed_sample(&[task], TWO_ARMS).interval))
                .collect();
            let chance = |rate, tally: Tally| {
                Binomial::new(rate, tally.graded.into()).unwrap().pmf(tally.passed.into())
            };
            let rates = || (0..=20).map(|step| f64::from(step) / 20.0);
            for (base, other) in rates().flat_map(|base| rates().map(move |other| (base, other))) {
                let covered: f64 = outcomes
                    .iter()
                    .filter(|(_, [low, high])| (*low..=*high).contains(&(other - base)))
                    .map(|(task, _)| chance(base, task.0) * chance(other, task.1))
                    .sum();
                assert!(covered >= 0.95, "{covered} at {base} × {first} and {other} × {second}");
            }
        }
    }
}
