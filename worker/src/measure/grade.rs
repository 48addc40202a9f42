//! How one measurement went.

use thunderjar_common::{
    measurement::Measurement,
    result::{Mark, Measured, TestReport},
};

use super::reports::Tests;
use crate::steps::Disturbance;

#[derive(Default)]
pub struct Grade {
    pub passed: bool,
    pub detail: Option<String>,
    pub report: Option<TestReport>,
    /// All that the runner reported.
    pub tests: Tests,
    /// The tests that made it fail, by failing or by not running.
    pub failures: Vec<String>,
    /// Set for a failure that came with one.
    pub disturbance: Option<Disturbance>,
    /// Set for a pass that stands only if no more tests run without the patch.
    pub doubt: Option<Doubt>,
}

pub struct Doubt {
    pub skipped: Vec<String>,
    /// Whether the task has no list to say which tests must run.
    pub is_unlisted: bool,
}

impl Grade {
    pub fn pass() -> Self {
        Self { passed: true, ..Self::default() }
    }

    pub fn fail(detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..Self::default() }
    }

    pub fn of(self, measurement: &Measurement) -> Measured {
        Measured {
            measurement: measurement.definition.clone(),
            result: if self.passed { Mark::Pass } else { Mark::Fail },
            detail: self.detail,
            tests: self.report,
        }
    }
}
