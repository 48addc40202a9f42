//! The verdict on these tasks, for data whose size was not fixed beforehand.

use super::{
    betting,
    evidence::Evidence,
    record::{Pair, Record},
    verdict::{Estimate, Level},
};

/// Compares the arms on the tasks that have a pair, each counting the same however often it ran.
/// `pairs` are in draw order, and `tasks` is the size of a round.
///
/// On the pairs that a [`super::Settler`] stopped at, this gives the same estimate.
pub fn anytime(pairs: &[Pair], tasks: usize, level: Level) -> Estimate {
    // Earlier looks matter only where the last has no verdict, so large samples skip the replay.
    let mut record = Record::default();
    pairs.iter().for_each(|&pair| record.add(pair));
    let last_look = betting::estimate(&record.sample(), level);
    if last_look.is_settled() {
        return last_look;
    }
    let mut evidence = Evidence::new(tasks, level);
    pairs.iter().for_each(|&pair| evidence.add(pair));
    evidence.estimate()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{
        Verdict,
        testing::{TWO_ARMS, assert_near, cancelling, dispatch, run},
    };

    fn differs(pairs: &[Pair]) -> bool {
        matches!(anytime(pairs, 20, TWO_ARMS).verdict, Verdict::Better | Verdict::Worse)
    }

    #[test]
    fn extreme_data_give_a_finite_interval_around_the_difference() {
        for (rates, difference) in [((1.0, 1.0), 0.0), ((0.0, 1.0), 1.0), ((1.0, 0.0), -1.0)] {
            for (rounds, margin) in [(1, 0.1), (1, 1.0), (40, 0.0), (40, 2.0), (5000, 0.1)] {
                let estimate =
                    anytime(&dispatch(0, &[rates], rounds), 1, Level { margin, arms: 2 });
                let [low, high] = estimate.interval;
                assert_near([estimate.difference], [difference], 1e-12);
                assert!(
                    low < high && [-1.0, low, estimate.difference, high, 1.0].is_sorted(),
                    "{estimate:?}"
                );
            }
        }
    }

    #[test]
    fn without_data_any_difference_is_possible() {
        let nothing =
            Estimate { difference: 0.0, interval: [-1.0, 1.0], verdict: Verdict::Inconclusive };
        assert_eq!(anytime(&[], 0, TWO_ARMS), nothing);
    }

    #[test]
    fn a_task_run_often_counts_once() {
        let order = [vec![0; 300], vec![1; 3]].concat();
        let estimate = anytime(&run(0, &[(0.0, 1.0), (1.0, 0.0)], order), 2, TWO_ARMS);
        assert_near([estimate.difference], [0.0], 1e-12);
        assert_eq!(estimate.verdict, Verdict::Inconclusive);
    }

    #[test]
    fn an_unshuffled_order_gives_no_false_verdict() {
        let wrong = (0..100).filter(|&seed| {
            let pairs = run(seed, &cancelling(), (0..70).map(|draw| draw % 20));
            [20, 30, 50, 70].iter().any(|&end| differs(&pairs[..end]))
        });
        assert!(wrong.count() <= 5);
    }

    #[test]
    fn a_verdict_outlasts_a_setback_but_not_a_reversal() {
        let pairs = |losses| {
            let won = |candidate: bool| Pair { task: 0, baseline: !candidate, candidate };
            [vec![won(true); 9], vec![won(false); losses]].concat()
        };
        let verdicts = [0, 3, 10, 60].map(|losses| anytime(&pairs(losses), 1, TWO_ARMS).verdict);
        assert_eq!(
            verdicts,
            [Verdict::Better, Verdict::Better, Verdict::Inconclusive, Verdict::Worse]
        );
    }

    #[test]
    fn the_interval_keeps_shrinking() {
        let estimate = anytime(&dispatch(1, &[(0.5, 0.53); 20], 2500), 20, TWO_ARMS);
        let [low, high] = estimate.interval;
        assert!(low < 0.03 && 0.03 < high && high - low < 0.03, "{estimate:?}");
    }
}
