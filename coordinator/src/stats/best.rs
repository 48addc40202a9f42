//! Which arms could still be the best.

use super::{
    betting,
    sample::Sample,
    tally::Tally,
    verdict::{ERROR_RATE, Level},
};

/// The arms that no other has been shown to beat on the tasks they share, in order.
/// `arms[arm][task]` has the same task order for every arm. It may be asked at any time.
///
/// Every arm meets every other here, so with three or more this needs more evidence than a verdict.
pub fn could_be_best(arms: &[Vec<Tally>], level: Level) -> Vec<usize> {
    let count = arms.len().max(level.arms) as f64;
    let error_rate = ERROR_RATE / (count * (count - 1.0));
    let beats = |rival: usize, arm: usize| {
        let tasks = arms[arm].iter().copied().zip(arms[rival].iter().copied());
        rival != arm && betting::shows_gain(&Sample::from_tallies(tasks), error_rate)
    };
    let all = || 0..arms.len();
    let unbeaten: Vec<usize> = all().filter(|&arm| !all().any(|rival| beats(rival, arm))).collect();
    // Arms that share different tasks can beat each other in a circle, which rules none out.
    if unbeaten.is_empty() { all().collect() } else { unbeaten }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::{TWO_ARMS, tally};

    #[test]
    fn only_clearly_beaten_arms_are_ruled_out() {
        let arms = [tally(4, 5), tally(0, 5), tally(5, 5), tally(0, 0)].map(|task| vec![task; 4]);
        assert_eq!(could_be_best(&arms, Level { arms: 4, ..TWO_ARMS }), [0, 2, 3]);
        assert_eq!(could_be_best(&[vec![tally(5, 5)], vec![tally(2, 5)]], TWO_ARMS), [0, 1]);
    }

    #[test]
    fn some_arm_always_could_be_best() {
        let [all, none, absent] = [tally(50, 50), tally(0, 50), tally(0, 0)];
        let circle = [vec![all, absent, none], vec![none, all, absent], vec![absent, none, all]];
        assert_eq!(could_be_best(&circle, Level { arms: 3, ..TWO_ARMS }), [0, 1, 2]);
        assert_eq!(could_be_best(&[vec![none]], Level { arms: 1, ..TWO_ARMS }), [0]);
    }
}
