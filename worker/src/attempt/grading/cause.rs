//! A failure needs the patch as its cause. Where the machine or the task may be to blame, this finds
//! out by grading again, and by grading the task's solution.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use thunderjar_common::{
    plan::AgentStep,
    result::{ErrorKind, FlagKind, RunError},
};

use super::{
    AgentFiles, Grading,
    new_tests::NewTests,
    round::{Round, Stage, Subject},
};
use crate::steps::{Disturbance, Stopped, is_disk_full};

const MOST_ROUNDS: usize = 3;
/// How long a neighbour gets to free the disk that it has filled.
const DISK_PATIENCE: Duration = Duration::from_secs(60);

fn not_graded(cause: String) -> anyhow::Error {
    let next_step = "The patch is kept, and `regrade` grades it once that is put right";
    RunError::new(ErrorKind::NotGraded, format!("{cause}. {next_step}")).into()
}

impl Grading<'_, '_> {
    /// The round that decides the measurements that are `due`.
    pub(super) fn settle(&mut self, stage: Stage, due: &[usize]) -> Result<Round> {
        let spec = self.attempt.spec;
        // The agent of a given patch would have installed and built what its commands need.
        let needs_setup = spec.environment.setup.is_some()
            && matches!(&spec.arm.agent, AgentStep::Patch(given) if given.needs_setup);
        let is_in_place = stage == Stage::Commands && self.agent_files == AgentFiles::InPlace;
        let mut rounds = vec![match is_in_place && !needs_setup {
            true => self.measure(due, spec.short_circuit)?,
            false => self.round_of_patch(stage, due)?,
        }];
        while rounds.len() < MOST_ROUNDS && self.needs_another(stage, &rounds)? {
            self.attempt.shell.log.note("grading again, to see whether the patch is the cause");
            if rounds.last().and_then(Round::disturbance) == Some(Disturbance::FullDisk) {
                self.wait_for_room()?;
            }
            rounds.push(self.round_of_patch(stage, due)?);
        }
        let (last, earlier) = (rounds.remove(rounds.len() - 1), rounds);
        match earlier.first() {
            Some(first) if last.passed() => {
                let cause =
                    first.disturbance().map_or(first.headline().into(), |it| it.to_string());
                self.execution.flag(
                    FlagKind::GradedAgain,
                    format!("it passed on a later try; at first, {cause}"),
                );
            }
            _ if last.passed() => {}
            _ => self.confirm(stage, due, &last, &earlier)?,
        }
        Ok(last)
    }

    fn needs_another(&self, stage: Stage, rounds: &[Round]) -> Result<bool> {
        let Some((last, earlier)) = rounds.split_last().filter(|(last, _)| !last.passed()) else {
            return Ok(false);
        };
        if last.disturbance().is_some() {
            return Ok(true);
        }
        // A command may pass the second time only because it ran before, as a formatter does.
        if stage == Stage::Commands || self.attempt.spec.grades_once || self.patch.is_empty() {
            return Ok(false);
        }
        // A test that is about the task gets no second chance, or a fix that only sometimes works would.
        let new_tests = NewTests::of(self)?;
        let mut failures = last.failed().flat_map(|(_, grade)| &grade.tests.failed_ids);
        let is_about_task = |id: &String| {
            last.failed().any(|(_, it)| it.failures.contains(id)) && new_tests.has(id)
        };
        Ok(!failures.any(is_about_task)
            && !earlier.iter().any(|round| share_a_failure(round, last)))
    }

    /// Fails if the failure of `last` cannot be laid on the patch.
    fn confirm(
        &mut self,
        stage: Stage,
        due: &[usize],
        last: &Round,
        earlier: &[Round],
    ) -> Result<()> {
        let (headline, is_repeated) =
            (last.headline(), earlier.iter().any(|it| share_a_failure(it, last)));
        let lacks_agents_files =
            stage == Stage::Commands && self.agent_files != AgentFiles::InPlace;
        let through_failure = &due[..last.grades.len().max(1)];
        let solution = match self.attempt.spec.grades_once || self.patch.is_empty() {
            true => None,
            false => self.round_of_solution(stage, through_failure)?,
        };
        let leftovers = self.leftovers.as_ref().filter(|leftovers| !leftovers.is_empty());
        let is_repeated_signal =
            earlier.first().is_some_and(|it| it.disturbance() == last.disturbance());
        let cause = match (last.disturbance(), &solution, leftovers) {
            (_, Some(solution), _) if fails_alike(last, solution) => format!(
                "the task's solution fails here in the same way ({}), so the machine or the task is to blame",
                solution.headline()
            ),
            (Some(cause @ (Disturbance::FullDisk | Disturbance::Sleep)), None, _) => {
                format!("{cause} each time that it was graded ({headline})")
            }
            (None, ..)
                if !is_repeated
                    && earlier.iter().filter(|it| it.disturbance().is_none()).count() > 1 =>
            {
                format!("other tests failed each time that it was graded ({headline})")
            }
            _ if let Some(problem) = &self.setup_problem => {
                format!("it failed ({headline}), but {problem}")
            }
            (.., Some(leftovers)) if lacks_agents_files && !is_repeated_signal => format!(
                "a command was cut off, and then failed ({headline}) without the agent's ignored files: {}",
                leftovers.names()
            ),
            _ if stage == Stage::Hidden => return self.try_leftovers(due),
            _ => return Ok(()),
        };
        Err(not_graded(cause))
    }

    fn try_leftovers(&mut self, due: &[usize]) -> Result<()> {
        let leftovers = self.leftovers.as_ref().filter(|leftovers| !leftovers.is_empty());
        let Some(names) = leftovers.map(|leftovers| leftovers.names()) else { return Ok(()) };
        self.attempt
            .shell
            .log
            .note("trying it with the run's ignored files, which changes no grade");
        let round =
            self.round(Subject::PatchWithLeftovers, &self.patch.clone(), Stage::Hidden, due);
        match round {
            Ok(round) if round.passed() => self.execution.flag(
                FlagKind::IgnoredFilesMattered,
                format!("it would pass with ignored files that are not in its patch: {names}; if they are work, name them in `keep`"),
            ),
            Err(error) if error.is::<Stopped>() => return Err(error),
            _ => {}
        }
        Ok(())
    }

    /// The run itself may have filled the disk, so its own files go first.
    fn wait_for_room(&mut self) -> Result<()> {
        self.leave_files().ok();
        self.leftovers.iter().for_each(|leftovers| leftovers.remove());
        self.attempt.shell.renew_session();
        self.agent_files = AgentFiles::Gone;
        self.attempt.slot.empty()?;
        let (shell, started) = (&self.attempt.shell, Instant::now());
        while is_disk_full(&shell.disk) {
            ensure!(!shell.stop.is_raised(), Stopped);
            if started.elapsed() > DISK_PATIENCE {
                return Err(not_graded("the worker's disk is full".to_owned()));
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

/// Whether some test failed in both, or some measurement that names none.
fn share_a_failure(earlier: &Round, later: &Round) -> bool {
    earlier.disturbance().is_none()
        && later.failed().any(|(index, ours)| {
            earlier.grade(*index).filter(|theirs| !theirs.passed).is_some_and(|theirs| {
                ours.failures.is_empty() && theirs.failures.is_empty()
                    || ours.failures.iter().any(|id| theirs.failures.contains(id))
            })
        })
}

/// Whether all that the patch failed, the solution fails too.
fn fails_alike(patch: &Round, solution: &Round) -> bool {
    patch.failed().all(|(index, ours)| match solution.grade(*index) {
        Some(theirs) if theirs.passed => false,
        Some(theirs) if !theirs.failures.is_empty() => {
            !ours.failures.is_empty() && ours.failures.iter().all(|id| theirs.failures.contains(id))
        }
        _ => true,
    })
}
