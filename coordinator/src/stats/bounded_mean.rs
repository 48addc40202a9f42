//! A one-look interval for the mean of bounded values, which estimates no variance.
//!
//! This is Gaffke's bound: add one observation at the worst possible value, give every observation
//! a random exponential weight, and take a quantile of the weighted mean. The added observation
//! stands for what a small sample has missed, so a sample with no spread still gets a wide
//! interval. On passes and failures it is Clopper-Pearson; on pairs, at zero, the exact sign test.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::{
    bisect::last_where,
    sample::{Observations, Sample},
};

/// The interval that misses the mean with chance `error_rate`, half on each side.
pub(super) fn interval(sample: &Sample, error_rate: f64) -> [f64; 2] {
    sample.interval(|sample| {
        let worst = Observations { value: -1.0, weight: sample.largest_weight(), count: 1.0 };
        let padded = Sample::new(sample.iter().chain([worst]));
        last_where(-1.0, padded.mean(), |mean| chance_below(&padded, mean) <= error_rate / 2.0)
    })
}

/// The chance that the randomly weighted mean falls below `mean`, by Lugannani and Rice's
/// saddlepoint formula. `mean` must be below the sample's own.
fn chance_below(padded: &Sample, mean: f64) -> f64 {
    let excess = |each: Observations| each.weight * (each.value - mean);
    let tilted = |each, tilt: f64| excess(each) / (1.0 + tilt * excess(each));
    let pole = 1.0 / (padded.largest_weight() * (1.0 + mean));
    let tilt = last_where(0.0, pole, |tilt| padded.sum(|each| tilted(each, tilt)) > 0.0);

    let deviate = (2.0 * padded.sum(|each| (tilt * excess(each)).ln_1p())).max(0.0).sqrt();
    // The formula divides by zero at the centre, far from any quantile that we need.
    if deviate < 0.1 {
        return 0.5;
    }
    let curvature = tilt * padded.sum(|each| tilted(each, tilt).powi(2)).sqrt();
    let normal = Normal::standard();
    normal.sf(deviate) + normal.pdf(deviate) * (1.0 / curvature - 1.0 / deviate)
}
