//! Takes a solution apart, to see whether its tests miss each hunk of its code.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use thunderjar_common::{
    plan::{FixedRun, GivenPatch, Task},
    result::{Mark, Measured, RunResult},
};

use crate::{
    Session,
    plan::{Agentless, PlanTemplate, Solution, Subject},
};

#[derive(Clone, PartialEq, Serialize)]
pub struct Hunk {
    pub path: String,
    /// Its first changed line, in the solution's version of the file.
    pub line: usize,
    /// Its place among all the hunks of the solution.
    #[serde(skip)]
    pub(crate) number: usize,
}

impl fmt::Display for Hunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

#[derive(Default)]
pub struct HunkFindings {
    /// The tests pass without each of these.
    pub untested: Vec<Hunk>,
    /// Without each of these no test could run, which proves nothing.
    pub unproven: Vec<Hunk>,
}

pub(crate) struct TakenApart<'a> {
    pub task: &'a Task,
    pub solution: &'a Solution<'a>,
    pub hunks: Vec<Hunk>,
    /// How the whole solution did. Without it, every measurement must pass.
    pub whole: Option<&'a RunResult>,
}

/// Whether `less` fails a test that `whole` does not.
pub(crate) fn does_worse(less: &Measured, whole: &Measured) -> bool {
    let by_tests = less.tests.as_ref().zip(whole.tests.as_ref()).is_some_and(|(less, whole)| {
        whole.passed > 0
            && (less.passed < whole.passed
                || less.failed_names.iter().any(|it| {
                    whole.passed_names.contains(it) || whole.passed_in_source.contains(it)
                }))
    });
    less.result == Mark::Fail && (whole.result == Mark::Pass || by_tests)
}

impl Session {
    /// One finding for each of `tasks`.
    pub(crate) async fn try_without_hunks(
        &self,
        tasks: &[TakenApart<'_>],
        needs_setup: bool,
        template: &mut PlanTemplate<'_>,
    ) -> Result<Vec<HunkFindings>> {
        let mut plan = Agentless::for_every_check(&template.blank);
        for (index, TakenApart { task, solution, hunks, .. }) in tasks.iter().enumerate() {
            for hunk in hunks {
                let blob = template.assets.add_bytes(&solution.patch_without(Some(hunk))?)?;
                let fixed =
                    FixedRun { patch: Some(GivenPatch { blob, needs_setup }), regrades: None };
                plan.add(task, &Subject::Part.arm()?, fixed, (index, hunk));
            }
        }
        let mut findings = Vec::from_iter(tasks.iter().map(|_| HunkFindings::default()));
        let Some(fixed) = plan.into_plan(&self.checkout)? else { return Ok(findings) };
        for ((index, hunk), run) in self.grade(fixed, &mut template.assets).await? {
            let is_worse = |(place, less): &(usize, &Measured)| match tasks[index].whole {
                Some(whole) => does_worse(less, &whole.measurements[*place]),
                None => less.result == Mark::Fail,
            };
            let worse = Vec::from_iter(run.measurements.iter().enumerate().filter(is_worse));
            // A file or a package that cannot be loaded is reported as one test, with no name after its own.
            let ran_none = |it: &Measured| {
                it.tests.as_ref().is_some_and(|it| {
                    it.passed == 0 && it.failed_names.iter().all(|id| !id.contains(' '))
                })
            };
            if run.outcome.is_graded() && worse.is_empty() {
                findings[index].untested.push(hunk.clone());
            } else if worse.iter().all(|(_, it)| ran_none(it)) {
                findings[index].unproven.push(hunk.clone());
            }
        }
        for found in &mut findings {
            [&mut found.untested, &mut found.unproven]
                .into_iter()
                .for_each(|it| it.sort_by_key(|hunk| hunk.number));
        }
        Ok(findings)
    }
}
