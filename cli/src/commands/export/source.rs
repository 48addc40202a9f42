//! The results to export, taken one at a time so that memory stays flat.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use thunderjar_common::{comparison::ArmName, result::RunResult, words::some_of};
use thunderjar_proto::ListResultsResponse;
use tonic::{Streaming, codegen::Bytes};

use crate::client::{Client, Selection, parse};

pub struct Source<'a> {
    pub client: &'a Client,
    stream: Streaming<ListResultsResponse>,
    received: std::vec::IntoIter<Bytes>,
    arm: Option<ArmName>,
    trial: Option<u32>,
}

impl<'a> Source<'a> {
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
        let mut stream = client.result_stream(selection, false).await?;
        let first = client.next(&mut stream).await?.unwrap_or_default().results_json;
        // A mistyped filter must not put an empty export in place of an earlier one.
        ensure!(
            !first.is_empty() || selection.is_everything(),
            "no stored result matches; `list results` shows what is stored"
        );
        Ok(Self { client, stream, received: first.into_iter(), arm, trial })
    }

    /// A result as it is stored.
    pub async fn next_json(&mut self) -> Result<Option<Bytes>> {
        loop {
            while let Some(json) = self.received.next() {
                if self.is_wanted(&json)? {
                    return Ok(Some(json));
                }
            }
            let Some(message) = self.client.next(&mut self.stream).await? else { return Ok(None) };
            self.received = message.results_json.into_iter();
        }
    }

    pub async fn next(&mut self) -> Result<Option<RunResult>> {
        self.next_json().await?.map(|json| parse(&json)).transpose()
    }

    fn is_wanted(&self, json: &[u8]) -> Result<bool> {
        if self.arm.is_none() && self.trial.is_none() {
            return Ok(true);
        }
        let result: RunResult = parse(json)?;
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
