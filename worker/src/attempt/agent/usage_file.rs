//! What a harness writes to `$THUNDERJAR_USAGE_FILE`.

use anyhow::{Result, ensure};
use serde::Deserialize;
use thunderjar_agents::{Cause, ProviderError};
use thunderjar_common::result::{ErrorKind, Usage};

#[derive(Default, Deserialize)]
pub struct UsageFile {
    #[serde(flatten)]
    usage: Usage,
    error: Option<String>,
}

impl UsageFile {
    pub fn read(json: &[u8]) -> Result<Self> {
        let file: Self = serde_json::from_slice(json)?;
        let is_sound = file.usage.cost_usd.is_none_or(|cost| (0.0..1e9).contains(&cost));
        ensure!(is_sound, "its costUsd is out of range");
        Ok(file)
    }

    /// `None` if it gives no figure.
    pub fn usage(&self) -> Option<Usage> {
        Some(self.usage).filter(|usage| *usage != Usage::default())
    }

    pub fn error(&self) -> Option<ProviderError> {
        let error = self.error.as_deref().filter(|error| !error.is_empty())?;
        let cause = match error {
            "auth" => Cause::Outside(ErrorKind::Authentication),
            "quota" => Cause::Outside(ErrorKind::QuotaSpent),
            "rate-limit" => Cause::Outside(ErrorKind::RateLimit),
            "outage" => Cause::Outside(ErrorKind::ProviderOutage),
            _ => Cause::Unknown,
        };
        Some(ProviderError {
            cause,
            message: format!("its usage file reports the error {error:?}"),
        })
    }
}
