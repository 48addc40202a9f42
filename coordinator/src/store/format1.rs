//! Reads what a store of format 1 wrote in another shape. Nothing else in it differs.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use thunderjar_common::plan::Plan;

/// Such a plan has one source and one `workspace`, which together are every task's environment.
pub fn plan(mut plan: Map<String, Value>) -> Result<Plan> {
    let mut take = |key| plan.remove(key).unwrap_or_default();
    let [source, workspace, tasks, stored, given] =
        ["source", "workspace", "tasks", "storedTrials", "given"].map(&mut take);
    let object = |value| serde_json::from_value::<Map<String, Value>>(value);

    let mut source = object(source).context("its plan has no source")?;
    let materialized = source.remove("filled").unwrap_or(json!({}));
    source.insert("materialized".into(), materialized);
    let mut environment = object(workspace).context("its plan has no workspace")?;
    environment.insert("source".into(), source.into());
    let mut tasks: Vec<Map<String, Value>> = serde_json::from_value(tasks)?;
    tasks.iter_mut().for_each(|task| drop(task.insert("environment".into(), json!(0))));
    let stored: Vec<Vec<u32>> = serde_json::from_value(stored)?;

    plan.insert("environments".into(), json!([environment]));
    plan.insert("tasks".into(), json!(tasks));
    plan.insert("storedTrials".into(), json!(stored.concat()));
    plan.insert("fixedRuns".into(), if given.is_null() { json!({}) } else { given });
    Ok(serde_json::from_value(plan.into())?)
}
