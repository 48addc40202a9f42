//! The candidates that runs have ruled out, so that they are not tried again with the same config.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::Result;
use thunderjar_common::{
    durable,
    ids::{CommitId, Digest},
};

use crate::{Session, plan::PlanTemplate};

pub struct Rejections {
    path: PathBuf,
    reasons: BTreeMap<CommitId, String>,
}

impl Rejections {
    pub fn open(session: &Session, template: &PlanTemplate) -> Result<Self> {
        let (commands, it) = (&session.loaded.config.commands, &template.blank.environments[0]);
        let config = Digest::of(&(
            (env!("CARGO_PKG_VERSION"), &commands.test_suite, &commands.test_runner),
            (
                &it.setup,
                &it.before_run,
                &it.env,
                &it.pass_env,
                &it.network,
                &it.sandbox,
                it.history,
                &it.timeouts,
            ),
        ));
        let folder = session.checkout.data().create_store_dir()?.join("rejected");
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{config}.json"));
        // One that cannot be read only costs the time to try them again.
        let reasons = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Self { path, reasons: reasons.unwrap_or_default() })
    }

    pub fn reason_for(&self, commit: &CommitId) -> Option<&str> {
        self.reasons.get(commit).map(String::as_str)
    }

    pub fn add(&mut self, commit: &CommitId, reason: &str) -> Result<()> {
        self.reasons.insert(commit.clone(), reason.to_owned());
        Ok(durable::write(&self.path, &serde_json::to_vec(&self.reasons)?)?)
    }
}
