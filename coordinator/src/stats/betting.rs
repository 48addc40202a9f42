//! The interval that survives repeated looks.
//!
//! To test a supposed difference, a gambler starts with 1 and on every pair bets a share of it that
//! the true one is higher. If it is not, the wealth ever reaches `1 / p` with chance at most `p`
//! (Ville's inequality). The interval is the differences that no gambler has got rich against.

use super::{
    bisect::last_where,
    sample::Sample,
    verdict::{Estimate, Level},
};

/// (stake, share of the starting wealth). The large stakes suit gaps of 10 to 30 points; the small
/// ones cost little and keep the interval shrinking over thousands of pairs.
const BETS: [(f64, f64); 4] = [(0.75, 0.44), (0.37, 0.53), (0.12, 0.022), (0.03, 0.008)];

/// No pair may cost a gambler everything, however heavily it is weighted.
const LARGEST_STAKE: f64 = 0.9;

/// The share of the starting wealth that, at the margin, moves to the bet that the arms are equal.
const MOVED_SHARE: f64 = 0.47;

/// That bet's stake for each unit of margin: about the best for tasks of mixed difficulty.
const STAKE_PER_MARGIN: f64 = 2.8;

/// What the sample shows at this look alone.
pub(super) fn estimate(sample: &Sample, level: Level) -> Estimate {
    Estimate::new(sample.mean(), sample.interval(|sample| lower_bound(sample, level)), level)
}

pub(super) fn lower_bound(sample: &Sample, level: Level) -> f64 {
    last_where(-1.0, sample.mean(), |difference| shows_above(sample, difference, level))
}

/// Each supposed difference may split its starting wealth between the two directions as it likes.
/// Zero splits it evenly. The margin puts nearly all on the truth being nearer zero, which is what
/// `equivalent` needs, and the interval keeps its coverage. Every share falls as `difference`
/// rises, so whatever lies below a rejected difference is rejected too.
pub(super) fn shows_above(sample: &Sample, difference: f64, level: Level) -> bool {
    let lean = if level.margin > 0.0 { (difference / level.margin).clamp(-1.0, 1.0) } else { 0.0 };
    let moved = MOVED_SHARE * lean;
    let usual = BETS.map(|(stake, share)| (stake, share * (0.5 - moved.max(0.0))));
    let on_equal_arms = (moved < 0.0).then_some((STAKE_PER_MARGIN * level.margin, -moved));
    wealth(sample, difference, usual.into_iter().chain(on_equal_arms)) * level.error_rate() >= 1.0
}

/// Whether the mean is shown to be above zero, at a one-sided `error_rate`.
pub(super) fn shows_gain(sample: &Sample, error_rate: f64) -> bool {
    wealth(sample, 0.0, BETS.into_iter()) * error_rate >= 1.0
}

/// The wealth from betting that the mean is above `difference`; zero where every bet has lost.
fn wealth(sample: &Sample, difference: f64, bets: impl Iterator<Item = (f64, f64)>) -> f64 {
    if sample.is_empty() || sample.mean() <= difference {
        return 0.0;
    }
    // Stakes follow the weights, so each task has the same total staked on it and differences that
    // cancel between tasks win nothing. This scale makes equal weights 1.
    let scale = sample.sum(|each| each.weight) / sample.sum(|each| each.weight.powi(2));
    let limit = LARGEST_STAKE / sample.largest_weight();
    let worst_loss = (1.0 + difference).max(f64::EPSILON);
    let winnings = |(stake, share): (f64, f64)| {
        let bet = (stake * scale).min(limit) / worst_loss;
        share * sample.sum(|each| (bet * each.weight * (each.value - difference)).ln_1p()).exp()
    };
    bets.map(winnings).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::{assert_near, single_trials};

    #[test]
    fn the_shares_add_up_to_the_starting_wealth() {
        assert_near([BETS.iter().map(|(_, share)| share).sum()], [1.0], 1e-12);
    }

    #[test]
    fn a_fair_bet_wins_nothing_on_average() {
        let pairs = 12;
        let mut ways = 1.0;
        let mut expected = 0.0;
        for wins in 0..=pairs {
            let sample = Sample::from_tallies(single_trials(wins, pairs - wins, 0));
            expected += ways / 4096.0 * wealth(&sample, 0.0, BETS.into_iter());
            ways *= (pairs - wins) as f64 / (wins + 1) as f64;
        }
        assert!((0.9..=1.0).contains(&expected), "{expected}");
    }
}
