//! The published form of a comparison.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::{
    ids::{BatchId, CommitId, HarnessId, ModelId, PromptId, TaskId},
    measurement::Definition,
    plan::Arm,
    result::{RunResult, RunVariables},
    status::Counts,
    words::some_of,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Wire)]
pub struct ArmName {
    pub model: ModelId,
    pub harness: HarnessId,
    pub prompt: PromptId,
    /// Set where the commit varies.
    pub commit: Option<CommitId>,
}

impl From<&Arm> for ArmName {
    fn from(arm: &Arm) -> Self {
        let Arm { model, harness, prompt, commit, .. } = arm;
        Self {
            model: model.clone(),
            harness: harness.clone(),
            prompt: prompt.clone(),
            commit: commit.clone(),
        }
    }
}

impl From<&RunResult> for ArmName {
    fn from(result: &RunResult) -> Self {
        let RunVariables { commit_hash, model, harness, prompt } = result.variables.clone();
        let commit_varies = result.position.is_some_and(|position| position.commit_varies);
        Self { model, harness, prompt, commit: commit_varies.then_some(commit_hash) }
    }
}

impl fmt::Display for ArmName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.harness, self.prompt, self.model)?;
        self.commit.iter().try_for_each(|commit| write!(f, "@{}", commit.short()))
    }
}

impl ArmName {
    pub fn differs_only_in_prompt(&self, other: &Self) -> bool {
        self.prompt != other.prompt
            && (&self.model, &self.harness, &self.commit)
                == (&other.model, &other.harness, &other.commit)
    }

    /// Short labels that tell these arms apart: `prompt/model`, with the harness in front and the
    /// commit behind where those vary. Parts that are `default` throughout are left out.
    pub fn labels(arms: &[&Self]) -> Vec<String> {
        let any_prompt = arms.iter().any(|arm| arm.prompt != PromptId::repository_default());
        let any_model = arms.iter().any(|arm| arm.model != ModelId::harness_default());
        let harness_varies = arms.iter().any(|arm| arm.harness != arms[0].harness);
        let label = |arm: &Self, short: bool| {
            let model = arm.model.as_str();
            let parts = [
                (harness_varies || !(any_prompt || any_model), arm.harness.as_str()),
                (any_prompt, arm.prompt.as_str()),
                (any_model, if short { model_family(model) } else { model }),
            ];
            let shown: Vec<_> = parts.iter().filter(|part| part.0).map(|part| part.1).collect();
            let commit = arm.commit.as_ref().map(|c| if short { c.short() } else { c.as_str() });
            shown.join("/") + &commit.map(|commit| format!("@{commit}")).unwrap_or_default()
        };
        let distinct_arms = arms.iter().collect::<std::collections::HashSet<_>>().len();
        for short in [true, false] {
            let labels: Vec<_> = arms.iter().map(|arm| label(arm, short)).collect();
            if labels.iter().collect::<std::collections::HashSet<_>>().len() == distinct_arms {
                return labels;
            }
        }
        // Names that hold slashes can spell the same label in two ways.
        arms.iter().zip(1..).map(|(arm, number)| format!("{arm} #{number}")).collect()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("--baseline {name:?} must name exactly one of these arms: {labels}")]
pub struct NoSuchArm {
    name: String,
    labels: String,
}

impl ArmName {
    /// Finds the one arm that has `name` as its label or as a part. Each comes with its label and,
    /// where batches stand side by side, its batch.
    pub fn find<'a>(
        name: &str,
        arms: impl Iterator<Item = (&'a Self, &'a str, Option<&'a BatchId>)>,
    ) -> Result<usize, NoSuchArm> {
        let arms: Vec<_> = arms.collect();
        let has_part = |index: &usize| {
            let (arm, label, batch) = arms[*index];
            [arm.model.as_str(), arm.harness.as_str(), arm.prompt.as_str(), &arm.to_string()]
                .contains(&name)
                || batch.is_some_and(|batch| batch.as_str() == name)
                || label.split(['/', '@']).any(|part| part == name)
        };
        match (
            arms.iter().position(|arm| arm.1 == name),
            &(0..arms.len()).filter(has_part).collect::<Vec<_>>()[..],
        ) {
            (Some(index), _) | (_, &[index]) => Ok(index),
            _ => Err(NoSuchArm {
                name: name.to_owned(),
                labels: some_of(arms.iter().map(|arm| arm.1), 20),
            }),
        }
    }
}

fn model_family(model: &str) -> &str {
    let family = ["sonnet", "opus", "haiku"].into_iter().find(|family| model.contains(family));
    family.filter(|_| model.starts_with("claude-")).unwrap_or(model)
}

/// How the candidate stands to the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Wire)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The whole interval is above zero.
    Better,
    /// The whole interval is below zero.
    Worse,
    /// The interval holds zero and lies within the margin.
    Equivalent,
    /// The interval holds both zero and a difference that matters.
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Wire)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    FixedSample,
    AnytimeValid,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub arms: Vec<ArmSummary>,
    pub comparisons: Vec<Contrast>,
    /// The tasks on which the arms differ most come first.
    pub tasks: Vec<TaskRow>,
    /// Indexes `arms`.
    pub could_be_best: Vec<usize>,
    pub margin: f64,
    /// What was left out, and what else bears on the verdicts.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct ArmSummary {
    pub label: String,
    #[serde(flatten)]
    pub name: ArmName,
    /// Set where batches stand side by side.
    pub batch: Option<BatchId>,
    pub graded: u32,
    pub passed: u32,
    pub timeouts: u32,
    pub errors: u32,
    pub pass_rate: Option<f64>,
    pub interval: [f64; 2],
    pub pass_at_k: BTreeMap<String, f64>,
    pub pass_hat_k: BTreeMap<String, f64>,
    /// Over every attempt. Unknown unless every graded run has a cost.
    pub cost_usd: Option<f64>,
    pub cost_per_run_usd: Option<f64>,
    pub cost_per_pass_usd: Option<f64>,
    pub cost_estimated: bool,
    pub median_seconds: Option<f64>,
    pub median_lines_changed: Option<f64>,
    /// The runs that have, or once had, no grade for a reason that could depend on how they went.
    #[serde(default)]
    pub doubtful: u32,
    /// The pass rate with those as failures.
    pub least_pass_rate: Option<f64>,
}

/// One candidate against the baseline.
#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Contrast {
    pub baseline: usize,
    pub candidate: usize,
    pub shared_tasks: usize,
    /// Unknown where the arms share no graded task.
    pub difference: Option<f64>,
    pub interval: [f64; 2],
    pub rule: Rule,
    pub verdict: Verdict,
    pub general_interval: [f64; 2],
    pub general_verdict: Verdict,
    /// The smallest difference that this many runs find four times in five.
    pub detectable_difference: Option<f64>,
    /// The verdict that doubtful runs stand in the way of. `verdict` is then `inconclusive`.
    pub withheld_verdict: Option<Verdict>,
    /// Whether the candidate is worse in any way of counting the doubtful runs.
    #[serde(default)]
    pub may_be_worse: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct TaskRow {
    pub task: TaskId,
    pub measurements: Vec<Definition>,
    /// One for each arm.
    pub cells: Vec<CellRow>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct CellRow {
    #[serde(flatten)]
    pub counts: Counts,
    pub median_seconds: Option<f64>,
    /// One for each of the task's measurements, with SKIPPED left out.
    pub measurements: Vec<PassCount>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, Wire)]
pub struct PassCount {
    pub passed: u32,
    pub ran: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(arms: &[[&str; 3]]) -> Vec<String> {
        let name = |[harness, prompt, model]: &[&str; 3]| ArmName {
            model: model.parse().unwrap(),
            harness: harness.parse().unwrap(),
            prompt: prompt.parse().unwrap(),
            commit: None,
        };
        let names: Vec<_> = arms.iter().map(name).collect();
        ArmName::labels(&names.iter().collect::<Vec<_>>())
    }

    #[test]
    fn labels_are_short_but_always_tell_arms_apart() {
        let sonnet = ["c", "skills", "claude-sonnet-4-6"];
        assert_eq!(
            labels(&[sonnet, ["c", "skills", "claude-opus-4-8"]]),
            ["skills/sonnet", "skills/opus"]
        );
        assert_eq!(
            labels(&[sonnet, ["c", "skills", "claude-sonnet-4-5"]]),
            ["skills/claude-sonnet-4-6", "skills/claude-sonnet-4-5"]
        );
        assert_eq!(labels(&[["a", "default", "default"], ["b", "default", "default"]]), ["a", "b"]);
        assert_eq!(labels(&[["c", "p/q", "m"], ["c", "p", "q/m"]]), ["c/p/q/m #1", "c/p/q/m #2"]);
    }
}
