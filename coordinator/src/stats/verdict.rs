//! What a comparison concludes, and how sure it has to be.

pub use thunderjar_common::comparison::Verdict;

/// The chance of a wrong verdict that one report may spend over all its comparisons.
pub(super) const ERROR_RATE: f64 = 0.05;

/// The standard of evidence: 5% in all, shared among the comparisons with the baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// The difference in pass rate, as a fraction, below which arms count as equivalent.
    pub margin: f64,
    /// How many arms the report has, the baseline included.
    pub arms: usize,
}

impl Level {
    /// The chance that one comparison's interval may miss, on either side.
    pub(super) fn error_rate(self) -> f64 {
        ERROR_RATE / (self.arms.max(2) - 1) as f64
    }
}

/// One comparison. Figures are the candidate's pass rate minus the baseline's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub difference: f64,
    pub interval: [f64; 2],
    pub verdict: Verdict,
}

impl Estimate {
    /// Reads the verdict off the interval, so that the two cannot disagree.
    pub(super) fn new(difference: f64, interval: [f64; 2], level: Level) -> Self {
        let verdict = match interval {
            [low, _] if low > 0.0 => Verdict::Better,
            [_, high] if high < 0.0 => Verdict::Worse,
            [low, high] if low > -level.margin && high < level.margin => Verdict::Equivalent,
            _ => Verdict::Inconclusive,
        };
        Self { difference, interval, verdict }
    }

    /// This one's difference, with an interval that also covers the other's.
    pub fn spanning(self, other: Self, level: Level) -> Self {
        let ([low, high], [other_low, other_high]) = (self.interval, other.interval);
        Self::new(self.difference, [low.min(other_low), high.max(other_high)], level)
    }

    /// Whether there is a verdict other than `inconclusive`.
    pub fn is_settled(&self) -> bool {
        self.verdict != Verdict::Inconclusive
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::TWO_ARMS;

    #[test]
    fn the_interval_decides_the_verdict() {
        for (interval, verdict) in [
            ([0.01, 0.4], Verdict::Better),
            ([-0.4, -0.01], Verdict::Worse),
            ([-0.05, -0.01], Verdict::Worse),
            ([-0.09, 0.09], Verdict::Equivalent),
            ([0.0, 0.2], Verdict::Inconclusive),
            ([-0.1, 0.05], Verdict::Inconclusive),
        ] {
            assert_eq!(
                Estimate::new(interval[0], interval, TWO_ARMS).verdict,
                verdict,
                "{interval:?}"
            );
        }
    }
}
