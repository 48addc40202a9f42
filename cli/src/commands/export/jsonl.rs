//! JSON Lines: whole results.

use std::io::Write;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, from_slice};
use thunderjar_common::result::RunResult;
use thunderjar_experiment::client::Client;

use super::stream::ResultStream;
use crate::{view::text::safe_json, web::Include};

pub async fn write(
    results: &mut ResultStream<'_>,
    include: &[Include],
    out: &mut impl Write,
) -> Result<()> {
    while let Some(json) = results.next_json().await? {
        if include.is_empty() {
            write_line(out, str::from_utf8(&json)?)?;
        } else {
            let result: RunResult = from_slice(&json)?;
            let line = with_artifacts(results.client, &result, &json, include).await;
            if let Some(line) = results.unless_damaged(&result.id, line)? {
                write_line(out, &line)?;
            }
        }
    }
    Ok(())
}

pub fn write_line(out: &mut impl Write, json: &str) -> Result<()> {
    Ok(writeln!(out, "{}", safe_json(json))?)
}

async fn with_artifacts(
    client: &Client,
    result: &RunResult,
    json: &[u8],
    include: &[Include],
) -> Result<String> {
    let mut fields: Map<String, Value> = from_slice(json)?;
    if include.contains(&Include::Patches) {
        let patch = client.patch(result).await?;
        let (text, bytes) = match patch.map(String::from_utf8).transpose() {
            Ok(text) => (text, None),
            Err(not_text) => (None, Some(BASE64_STANDARD.encode(not_text.as_bytes()))),
        };
        fields.insert("patch".into(), text.into());
        fields.extend(bytes.map(|bytes| ("patchBase64".into(), bytes.into())));
    }
    if include.contains(&Include::Transcripts) {
        let json = client.whole_artifact(result.artifacts.transcript.as_ref()).await?;
        let transcript =
            json.map(|json| from_slice::<Value>(&json)).transpose().with_context(|| {
                format!("the transcript of {} is not JSON; export without transcripts", result.id)
            })?;
        fields.insert("transcript".into(), transcript.into());
    }
    Ok(serde_json::to_string(&fields)?)
}
