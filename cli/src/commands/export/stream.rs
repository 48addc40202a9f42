//! The results to export, taken one at a time so that memory stays flat.

use std::collections::BTreeSet;
use thunderjar_experiment::client::unless_damaged;

use anyhow::{Result, anyhow, ensure};
use axum::body::Bytes;
use serde_json::from_slice;
use thunderjar_common::{
    comparison::ArmName, ids::ResultId, query::Selection, result::RunResult, words::some_of,
};
use thunderjar_experiment::client::{Client, ExportedResults};

pub struct ResultStream<'a> {
    pub client: &'a Client,
    lines: ExportedResults<'a>,
    arm: Option<ArmName>,
    trial: Option<u32>,
}

impl<'a> ResultStream<'a> {
    pub async fn open(
        client: &'a Client,
        selection: &Selection,
        arm: Option<&str>,
        trial: Option<u32>,
    ) -> Result<Self> {
        let arm = match arm {
            Some(name) => Some(find_arm(client, selection, name).await?),
            None => None,
        };
        let mut lines = client.export(selection).await?;
        // A mistyped filter must not put an empty export in place of an earlier one.
        ensure!(
            lines.has_more().await? || !lines.damaged.is_empty() || selection.is_everything(),
            "no stored result matches; `list results` shows what is stored"
        );
        Ok(Self { client, lines, arm, trial })
    }

    pub fn damaged(&self) -> &[ResultId] {
        &self.lines.damaged
    }

    /// `None` if `read` met damage, which leaves the result out.
    pub fn unless_damaged<T>(&mut self, id: &ResultId, read: Result<T>) -> Result<Option<T>> {
        unless_damaged(id, read, &mut self.lines.damaged)
    }

    /// A result as it is stored.
    pub async fn next_json(&mut self) -> Result<Option<Bytes>> {
        while let Some(json) = self.lines.next().await? {
            if self.is_wanted(&json)? {
                return Ok(Some(json));
            }
        }
        Ok(None)
    }

    pub async fn next(&mut self) -> Result<Option<RunResult>> {
        Ok(self.next_json().await?.map(|json| from_slice(&json)).transpose()?)
    }

    fn is_wanted(&self, json: &[u8]) -> Result<bool> {
        if self.arm.is_none() && self.trial.is_none() {
            return Ok(true);
        }
        let result: RunResult = from_slice(json)?;
        Ok(self.arm.as_ref().is_none_or(|arm| *arm == ArmName::from(&result))
            && self.trial.is_none_or(|trial| trial == result.trial.unwrap_or(1)))
    }
}

async fn find_arm(client: &Client, selection: &Selection, name: &str) -> Result<ArmName> {
    let cells = client.cells(selection).await?;
    let arms = Vec::from_iter(cells.iter().map(|cell| &cell.arm).collect::<BTreeSet<_>>());
    let labels = ArmName::labels(&arms);
    let named = arms.iter().zip(&labels).map(|(&arm, label)| (arm, label.as_str(), None));
    let index = ArmName::find(name, named).map_err(|_| {
        anyhow!("--arm {name:?} must name exactly one of these arms: {}", some_of(&labels, 20))
    })?;
    Ok(arms[index].clone())
}
