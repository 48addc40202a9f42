//! What a harness writes to `$THUNDERJAR_USAGE_FILE`.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use thunderjar_agents::{Cause, ProviderError};
use thunderjar_common::result::{ErrorKind, Usage};

/// Each part stands whatever is wrong with the other.
#[derive(Default)]
pub struct UsageFile {
    /// `None` if it gives no figure.
    pub usage: Option<Usage>,
    pub error: Option<ProviderError>,
}

impl UsageFile {
    /// `ignore` is told why its figures cannot be used.
    pub fn read(json: &[u8], ignore: impl Fn(anyhow::Error)) -> Self {
        let Ok(file) = serde_json::from_slice::<Value>(json).map_err(|it| ignore(it.into())) else {
            return Self::default();
        };
        let usage = usage_in(&file).map_err(ignore).ok().filter(|it| *it != Usage::default());
        Self { usage, error: error_in(&file["error"]) }
    }
}

fn usage_in(file: &Value) -> Result<Usage> {
    let usage = Usage::deserialize(file)?;
    let is_sound = usage.cost_usd.is_none_or(|cost| (0.0..1e9).contains(&cost));
    ensure!(is_sound, "its costUsd is out of range");
    Ok(usage)
}

fn error_in(error: &Value) -> Option<ProviderError> {
    let cause = match error.as_str() {
        _ if error.is_null() || *error == false || *error == "" => return None,
        Some("auth") => Cause::Outside(ErrorKind::Authentication),
        Some("quota") => Cause::Outside(ErrorKind::QuotaSpent),
        Some("rate-limit") => Cause::Outside(ErrorKind::RateLimit),
        Some("outage") => Cause::Outside(ErrorKind::ProviderOutage),
        _ => Cause::Unknown,
    };
    Some(ProviderError { cause, message: format!("its usage file reports the error {error}") })
}
