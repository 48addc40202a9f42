//! One round of measurements, on the restored baseline plus one set of changes.

use anyhow::Result;
use thunderjar_common::{
    plan::AgentStep,
    result::{ErrorKind, RunError},
};

use super::{AgentFiles, Grading};
use crate::{
    files::Beneath,
    measure::{Grade, Grader},
    steps::Disturbance,
    workspace::{Area, Leftovers, SavedChanges},
};

const SOLUTION_FILE: &str = "solution";

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Commands,
    Hidden,
}

/// What a round lays over the baseline.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Patch,
    PatchWithLeftovers,
    Solution,
    Nothing,
}

pub struct Round {
    /// Each with its place among the task's measurements.
    pub grades: Vec<(usize, Grade)>,
}

impl Round {
    pub fn failed(&self) -> impl Iterator<Item = &(usize, Grade)> {
        self.grades.iter().filter(|(_, grade)| !grade.passed)
    }

    pub fn passed(&self) -> bool {
        self.failed().next().is_none()
    }

    pub fn grade(&self, index: usize) -> Option<&Grade> {
        self.grades.iter().find(|(at, _)| *at == index).map(|(_, grade)| grade)
    }

    pub fn disturbance(&self) -> Option<Disturbance> {
        self.failed().find_map(|(_, grade)| grade.disturbance)
    }

    /// The first line of its first failure.
    pub fn headline(&self) -> &str {
        let detail = self.failed().find_map(|(_, grade)| grade.detail.as_deref());
        detail.and_then(|detail| detail.lines().next()).unwrap_or_default()
    }
}

impl Grading<'_, '_> {
    /// Takes the measurements that are `due` on whatever the slot holds.
    pub(super) fn measure(&mut self, due: &[usize], stops_early: bool) -> Result<Round> {
        let attempt = &mut *self.attempt;
        let mut grader = Grader {
            slot: attempt.slot,
            paths: &attempt.paths,
            baseline: self.baseline,
            spec: attempt.spec,
            assets: &attempt.host.assets,
            shell: &attempt.shell,
            variables: &attempt.variables.run,
            patch: self.patch_text,
        };
        let mut round = Round { grades: Vec::new() };
        for &index in due {
            round.grades.push((index, grader.measure(&attempt.spec.task.measurements[index])?));
            if stops_early && !round.passed() {
                break;
            }
        }
        Ok(round)
    }

    pub(super) fn round_of_patch(&mut self, stage: Stage, due: &[usize]) -> Result<Round> {
        let mut round = self.round(Subject::Patch, &self.patch.clone(), stage, due)?;
        self.settle_doubts(&mut round, due)?;
        Ok(round)
    }

    /// `None` if the task has no solution that fits this baseline, or if that is what is being graded.
    pub(super) fn round_of_solution(
        &mut self,
        stage: Stage,
        due: &[usize],
    ) -> Result<Option<Round>> {
        let solution = self.attempt.spec.task.solution.as_ref();
        let Some(solution) = solution.filter(|_| !self.is_solution()) else { return Ok(None) };
        self.attempt.shell.log.note("trying the task's solution in the same way");
        self.return_to_baseline()?;
        match self.attempt.apply_patch(solution) {
            Err(error) if error.is::<RunError>() => return Ok(None),
            applied => applied?,
        }
        let changes = self.attempt.save_changes(self.baseline, SOLUTION_FILE)?;
        self.round(Subject::Solution, &changes, stage, due).map(Some)
    }

    pub(super) fn is_solution(&self) -> bool {
        let spec = self.attempt.spec;
        matches!(&spec.arm.agent, AgentStep::Patch(given) if Some(&given.blob) == spec.task.solution.as_ref())
    }

    pub(super) fn round(
        &mut self,
        subject: Subject,
        changes: &SavedChanges,
        stage: Stage,
        due: &[usize],
    ) -> Result<Round> {
        let refused = |why: String| Round { grades: vec![(due[0], Grade::fail(why))] };
        self.lay_on_baseline(subject, changes, stage)?;
        if let Some(why) = self.set_up_again(subject, changes, stage)? {
            return Ok(refused(why));
        }
        if let (Subject::PatchWithLeftovers, Some(leftovers)) = (subject, &self.leftovers) {
            leftovers.bring_back(&Beneath::open(&self.attempt.slot.area(Area::Work))?)?;
        }
        match self.attempt.start_services().map_err(anyhow::Error::downcast::<RunError>) {
            // They started on the baseline, before the agent did.
            Err(Ok(RunError { kind: ErrorKind::BeforeRun, message })) if !changes.is_empty() => {
                return Ok(refused(format!("with the patch, {message}")));
            }
            Err(Ok(error)) => return Err(error.into()),
            Err(Err(error)) => return Err(error),
            Ok(()) => {}
        }
        // What the patch is set against must show all that it can.
        let is_control = matches!(subject, Subject::Solution | Subject::Nothing);
        self.measure(due, self.attempt.spec.short_circuit && !is_control)
    }

    /// The patch with the ignored files, so that what a command has changed in the others is undone.
    pub(super) fn bring_back_agents_files(&mut self) -> Result<()> {
        self.lay_on_baseline(Subject::Patch, &self.patch.clone(), Stage::Commands)?;
        if let Some(leftovers) = self.leftovers.take() {
            leftovers.bring_back(&Beneath::open(&self.attempt.slot.area(Area::Work))?)?;
        }
        self.agent_files = AgentFiles::InPlace;
        self.attempt.start_services()
    }

    /// Ends the run's processes, and sets aside what a harness has left outside its patch.
    pub(super) fn leave_files(&mut self) -> Result<()> {
        let attempt = &mut *self.attempt;
        let had_services = attempt.stop_services(self.execution);
        if had_services || !attempt.shell.session.borrow().outlasts_a_restore() {
            attempt.shell.renew_session();
        }
        if self.agent_files != AgentFiles::Gone && attempt.spec.arm.agent.harness().is_some() {
            let (repo, caches) = (&attempt.cache.repo, &attempt.spec.environment.cache);
            self.leftovers =
                Some(Leftovers::set_aside(attempt.slot, repo, self.baseline, &self.patch, caches)?);
        }
        self.agent_files = AgentFiles::Gone;
        Ok(())
    }

    pub(super) fn return_to_baseline(&mut self) -> Result<()> {
        self.leave_files()?;
        self.attempt.slot.restore(&self.baseline.root, &self.attempt.cache.repo)
    }
}
