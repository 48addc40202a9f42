//! Turns a comparison into a pass or a fail, for CI.

use thunderjar_common::comparison::{ArmSummary, Comparison, Verdict};

#[derive(Clone, Copy, Default)]
pub struct GateOptions {
    /// The pass rate that every arm must reach.
    pub fail_under: Option<f64>,
    /// Whether no arm may be worse than the baseline.
    pub fail_on_regression: bool,
}

/// A gate with nothing to judge fails: passing it would hide that.
pub enum GateFailure<'a> {
    UnderRate { arm: &'a ArmSummary, rate: f64, least: f64 },
    NoGradedRun(&'a ArmSummary),
    OnlyOneArm,
    Worse { candidate: &'a ArmSummary, baseline: &'a ArmSummary },
    NoSharedTask { candidate: &'a ArmSummary, baseline: &'a ArmSummary },
}

pub struct GateReport<'a> {
    pub failures: Vec<GateFailure<'a>>,
    pub undecided: Vec<Undecided<'a>>,
}

/// A gate that passes only as long as some runs are left out.
pub enum Undecided<'a> {
    MayBeUnderRate(&'a ArmSummary),
    MayBeWorse {
        candidate: &'a ArmSummary,
        baseline: &'a ArmSummary,
    },
    /// Most of its runs ended in an error, whoever's it was.
    MostlyErrors(&'a ArmSummary),
}

impl GateOptions {
    pub fn check<'a>(&self, comparison: &'a Comparison) -> GateReport<'a> {
        let mut report = GateReport { failures: Vec::new(), undecided: Vec::new() };
        if let Some(least) = self.fail_under {
            comparison.arms.iter().for_each(|arm| report.check_rate(arm, least));
        }
        if self.fail_on_regression {
            report.check_regression(comparison);
        }
        report
    }
}

impl<'a> GateReport<'a> {
    fn check_rate(&mut self, arm: &'a ArmSummary, least: f64) {
        let is_under = |rate: f64| rate < least - 1e-9;
        let graded_share = f64::from(arm.graded) / f64::from(arm.graded + arm.errors);
        match arm.pass_rate {
            None => self.failures.push(GateFailure::NoGradedRun(arm)),
            Some(rate) if is_under(rate) => {
                self.failures.push(GateFailure::UnderRate { arm, rate, least })
            }
            Some(rate)
                if is_under(arm.least_pass_rate.unwrap_or(rate).min(rate * graded_share)) =>
            {
                self.undecided.push(Undecided::MayBeUnderRate(arm))
            }
            Some(_) => {}
        }
    }

    fn check_regression(&mut self, Comparison { arms, comparisons, .. }: &'a Comparison) {
        self.failures.extend(comparisons.is_empty().then_some(GateFailure::OnlyOneArm));
        for contrast in comparisons {
            let (candidate, baseline) = (&arms[contrast.candidate], &arms[contrast.baseline]);
            if contrast.verdict == Verdict::Worse {
                self.failures.push(GateFailure::Worse { candidate, baseline });
            } else if contrast.difference.is_none() {
                self.failures.push(GateFailure::NoSharedTask { candidate, baseline });
            } else if contrast.may_be_worse {
                self.undecided.push(Undecided::MayBeWorse { candidate, baseline });
            } else if let Some(arm) =
                [candidate, baseline].into_iter().find(|arm| arm.errors > arm.graded)
            {
                self.undecided.push(Undecided::MostlyErrors(arm));
            }
        }
    }
}
