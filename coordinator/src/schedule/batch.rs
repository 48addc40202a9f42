//! One batch: what has happened to its runs, and which come next.

use std::{collections::HashMap, sync::Arc};

use thunderjar_common::{
    comparison::ArmName,
    ids::RunIndex,
    plan::{Plan, Run},
    result::Outcome,
    status::{BatchState, Counts},
};

use super::{AttemptRecord, AttemptStanding, BatchRecord, Entry, budget::Costs};
use crate::stats::{Level, Settler, shuffled_round};

/// Kept only for runs that have been dispatched, so a queued run costs no memory.
#[derive(Clone, Default)]
pub struct RunState {
    pub outcome: Option<Outcome>,
    /// The numbers of the attempts that hold a lease.
    pub leased: Vec<u32>,
    /// The numbers of the attempts in the journal, and whether each was delivered.
    pub recorded: Vec<(u32, bool)>,
    pub last_number: u32,
    /// Errors that were retried since the last resume.
    pub retries: u32,
    /// All retries after an error that the agent may have caused.
    pub rerolls: u32,
    pub spent_usd: Option<f64>,
}

impl RunState {
    pub fn is_graded(&self) -> bool {
        self.outcome.is_some_and(Outcome::is_graded)
    }

    pub fn was_delivered(&self, number: u32) -> bool {
        self.recorded.contains(&(number, true))
    }
}

pub struct Batch {
    pub plan: Arc<Plan>,
    pub record: BatchRecord,
    pub runs: HashMap<RunIndex, RunState>,
    pub costs: Costs,
    /// How many attempts of each arm hold a lease.
    pub running: Vec<u32>,
    /// What those attempts have spent so far, where the gateway counts it.
    pub spending: HashMap<(RunIndex, u32), f64>,
    /// Whether any attempt has ended as cancelled.
    pub has_stopped_run: bool,
    /// For each arm, a draw before which nothing is left to dispatch.
    pub cursors: Vec<u32>,
    /// One past the last draw that was ever dispatched.
    pub frontier: u32,
    /// When it was last served, in dispatches.
    pub last_served: u64,
    rounds: HashMap<u32, Round>,
    settler: Option<Settler>,
    /// By task and arm, what its prompt changed.
    files: HashMap<(usize, usize), u64>,
}

struct Round {
    task_at: Vec<usize>,
    place_of: Vec<u32>,
}

impl Batch {
    pub fn replay(plan: Arc<Plan>, record: BatchRecord, journal: &[Entry]) -> Self {
        let arms = plan.arms.len();
        let mut batch = Self {
            costs: Costs::new(arms),
            running: vec![0; arms],
            spending: HashMap::new(),
            has_stopped_run: false,
            cursors: vec![0; arms],
            frontier: 0,
            last_served: 0,
            runs: HashMap::new(),
            rounds: HashMap::new(),
            files: HashMap::new(),
            settler: fresh_settler(&plan),
            record,
            plan,
        };
        batch.record.summary.counts = Counts::default();
        batch.record.summary.spent_usd = None;
        batch.record.journal_length = 0;
        batch.record.finished_draws = 0;
        journal.iter().for_each(|entry| batch.apply(entry));
        batch
    }

    pub fn is_open(&self) -> bool {
        self.record.summary.state == BatchState::Open
    }

    /// For a base check.
    pub fn bases_fail_and_patches_pass(&self) -> bool {
        self.plan.fixed_runs.iter().all(|(run, fixed)| {
            let wanted = if fixed.patch.is_some() { Outcome::Pass } else { Outcome::Fail };
            self.runs.get(run).is_some_and(|run| run.outcome == Some(wanted))
        })
    }

    pub fn attempts_running(&self) -> u32 {
        self.running.iter().sum()
    }

    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Attempt(attempt) => self.record_attempt(attempt),
            Entry::Resumed => self.reopen(),
            Entry::Regraded(run, outcome) => self.count(*run, *outcome),
        }
        self.record.journal_length += 1;
        while self.record.finished_draws < self.draws()
            && self.has_finished(self.record.finished_draws)
        {
            self.record.finished_draws += 1;
        }
    }

    fn record_attempt(&mut self, attempt: &AttemptRecord) {
        let run = self.plan.run_at(attempt.run);
        let draw = self.draw_of(run);
        self.frontier = self.frontier.max(draw + 1);
        self.has_stopped_run |= attempt.outcome == Outcome::Cancelled;
        if let Some(files) = attempt.files
            && self.files.insert((run.task, run.arm), files).is_none()
            && (1..self.plan.arms.len())
                .any(|arm| [0, arm].contains(&run.arm) && self.has_baselines_files(run.task, arm))
        {
            self.rebuild_settler();
        }
        let state = self.runs.entry(attempt.run).or_default();
        state.recorded.retain(|(number, _)| *number != attempt.number);
        state.recorded.push((attempt.number, attempt.delivered));
        state.last_number = state.last_number.max(attempt.number);
        if let Some(cost) = attempt.cost_usd {
            *state.spent_usd.get_or_insert(0.0) += cost;
        }
        let summary = &mut self.record.summary;
        if let Some(cost) = self.costs.charge(&self.plan, run.arm, attempt) {
            *summary.spent_usd.get_or_insert(0.0) += cost;
        }
        match attempt.standing {
            AttemptStanding::Superseded => {}
            AttemptStanding::Retried => {
                state.retries += u32::from(attempt.outcome == Outcome::Error);
                state.rerolls += u32::from(attempt.is_doubtful);
            }
            AttemptStanding::Counted => self.count(attempt.run, attempt.outcome),
        }
    }

    fn count(&mut self, run: RunIndex, outcome: Outcome) {
        let counts = &mut self.record.summary.counts;
        *counts.of(outcome) += 1;
        if let Some(replaced) = self.runs.entry(run).or_default().outcome.replace(outcome) {
            *counts.of(replaced) -= 1;
            self.rebuild_settler();
        } else {
            self.tell_settler(self.plan.run_at(run), outcome);
        }
    }

    fn reopen(&mut self) {
        for state in self.runs.values_mut() {
            state.outcome = state.outcome.filter(|outcome| outcome.is_graded());
            state.retries = 0;
        }
        let counts = &mut self.record.summary.counts;
        (counts.errors, counts.cancelled) = (0, 0);
        self.cursors.fill(0);
        self.record.finished_draws = 0;
        self.rebuild_settler();
    }

    /// Such a task says nothing of the two prompts, and would only have them look equivalent.
    fn has_baselines_files(&self, task: usize, arm: usize) -> bool {
        let [baseline, own] = [0, arm].map(|arm| self.files.get(&(task, arm)));
        let name = |arm: usize| ArmName::from(&self.plan.arms[arm]);
        own.is_some() && own == baseline && name(0).differs_only_in_prompt(&name(arm))
    }

    fn rebuild_settler(&mut self) {
        self.settler = fresh_settler(&self.plan).map(|mut settler| {
            for arm in 1..self.plan.arms.len() {
                let same =
                    (0..self.plan.tasks.len()).filter(|&task| self.has_baselines_files(task, arm));
                settler.leave_out(arm, same.collect());
            }
            settler
        });
        if self.settler.is_some() {
            let outcomes =
                self.runs.iter().filter_map(|(&index, state)| Some((index, state.outcome?)));
            let mut outcomes: Vec<_> = outcomes.collect();
            outcomes.sort_by_key(|(index, _)| *index);
            for (index, outcome) in outcomes {
                self.tell_settler(self.plan.run_at(index), outcome);
            }
        }
    }

    fn tell_settler(&mut self, run: Run, outcome: Outcome) {
        let draw = self.draw_of(run);
        if let Some(settler) = self.settler.as_mut().filter(|_| outcome != Outcome::Cancelled) {
            let passed = outcome.is_graded().then_some(outcome == Outcome::Pass);
            settler.record(draw, run.task, run.arm, passed);
        }
    }

    fn needs_arm(&self, arm: usize) -> bool {
        self.settler.as_ref().is_none_or(|settler| settler.needs(arm))
    }

    fn draws(&self) -> u32 {
        self.plan.trials * self.plan.tasks.len() as u32
    }

    fn round(&mut self, round: u32) -> &Round {
        self.rounds.entry(round).or_insert_with(|| {
            let tasks = self.plan.tasks.len();
            // A batch without agents is no sample, and its plan has the order that is quickest.
            let task_at = if self.plan.fixed_runs.is_empty() {
                shuffled_round(self.plan.seed, round, tasks)
            } else {
                (0..tasks).collect()
            };
            let mut place_of = vec![0; task_at.len()];
            (0..).zip(&task_at).for_each(|(place, &task)| place_of[task] = place);
            Round { task_at, place_of }
        })
    }

    pub fn draw_of(&mut self, run: Run) -> u32 {
        run.round * self.plan.tasks.len() as u32 + self.round(run.round).place_of[run.task]
    }

    pub fn run_of(&mut self, draw: u32, arm: usize) -> Run {
        let tasks = self.plan.tasks.len() as u32;
        let round = draw / tasks;
        Run { round, task: self.round(round).task_at[(draw % tasks) as usize], arm }
    }

    fn has_finished(&mut self, draw: u32) -> bool {
        (0..self.plan.arms.len()).all(|arm| {
            let run = self.run_of(draw, arm);
            let outcome = self.runs.get(&self.plan.run_index(run)).and_then(|state| state.outcome);
            outcome.is_some_and(|outcome| outcome != Outcome::Cancelled)
                || !self.plan.includes(run)
                || !self.needs_arm(arm)
        })
    }

    /// Each arm's next run and its draw, earliest first. Dispatching from the front keeps a task's
    /// arms together, and an arm that no worker can take holds up no other.
    pub fn next_runs(&mut self) -> Vec<(u32, Run)> {
        let arms = 0..if self.is_open() { self.plan.arms.len() } else { 0 };
        let mut next: Vec<_> = arms.filter_map(|arm| self.next_run(arm)).collect();
        next.sort_by_key(|(draw, _)| *draw);
        next
    }

    fn next_run(&mut self, arm: usize) -> Option<(u32, Run)> {
        while self.needs_arm(arm) && self.cursors[arm] < self.draws() {
            let run = self.run_of(self.cursors[arm], arm);
            let state = self.runs.get(&self.plan.run_index(run));
            let taken =
                state.is_some_and(|state| state.outcome.is_some() || !state.leased.is_empty());
            if self.plan.includes(run) && !taken {
                return Some((self.cursors[arm], run));
            }
            self.cursors[arm] += 1;
        }
        None
    }

    pub fn lease(&mut self, index: RunIndex, number: u32) {
        let run = self.plan.run_at(index);
        self.frontier = self.frontier.max(self.draw_of(run) + 1);
        self.running[run.arm] += 1;
        let state = self.runs.entry(index).or_default();
        state.leased.push(number);
        state.last_number = state.last_number.max(number);
    }

    /// The run is dispatched again unless it gets an outcome.
    pub fn release(&mut self, index: RunIndex, number: u32) {
        let run = self.plan.run_at(index);
        self.cursors[run.arm] = self.cursors[run.arm].min(self.draw_of(run));
        self.running[run.arm] -= 1;
        self.spending.remove(&(index, number));
        self.runs.entry(index).or_default().leased.retain(|&leased| leased != number);
    }

    /// Closes the batch if nothing runs and nothing more may be dispatched.
    pub fn close_if_finished(&mut self) -> bool {
        if !self.is_open() || self.attempts_running() > 0 {
            return false;
        }
        let next = self.next_runs();
        let summary = &self.record.summary;
        self.record.summary.state = match next.first() {
            None if summary.counts.cancelled > 0 && self.is_spent_with(None) => {
                BatchState::OverBudget
            }
            None if summary.counts.finished() < summary.runs => BatchState::Settled,
            None => BatchState::Done,
            Some(&(draw, _)) if !self.can_afford(draw, &next) => BatchState::OverBudget,
            Some(_) => return false,
        };
        true
    }
}

fn fresh_settler(plan: &Plan) -> Option<Settler> {
    let level = |margin| Level { margin, arms: plan.arms.len() };
    plan.settle_within.map(|margin| Settler::new(plan.tasks.len(), level(margin)))
}
