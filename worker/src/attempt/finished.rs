//! What an attempt leaves for the outbox.

use std::time::SystemTime;

use thunderjar_common::{result::Execution, words::clip};

use super::Host;
use crate::secrets::Secrets;

const MESSAGE_BYTES: usize = 4000;

/// An execution, and the artifacts that go with it. Every secret in it is masked.
pub struct Finished {
    pub execution: Execution,
    pub patch: Vec<u8>,
    pub log: Vec<u8>,
    pub transcript: Vec<u8>,
}

impl Finished {
    pub fn begun(host: &Host) -> Self {
        let execution = Execution {
            worker: Some(host.name.clone()),
            sandbox: Some(host.sandbox.kind()),
            ..Execution::begun(SystemTime::now())
        };
        Self { execution, patch: Vec::new(), log: Vec::new(), transcript: Vec::new() }
    }

    pub(super) fn mask(&mut self, secrets: &Secrets) {
        let execution = &mut self.execution;
        let details = execution.measurements.iter_mut().flat_map(|measured| {
            measured.detail.iter_mut().chain(
                measured
                    .tests
                    .iter_mut()
                    .flat_map(|tests| tests.failed_names.iter_mut().chain(&mut tests.passed_names)),
            )
        });
        let flags = execution.flags.iter_mut().map(|flag| &mut flag.detail);
        let message = execution.error.as_mut().map(|error| &mut error.message);
        for text in details
            .chain(flags)
            .chain(message)
            .chain(&mut execution.answering_model)
            .chain(&mut execution.harness_version)
            .chain(
                execution
                    .treatment
                    .iter_mut()
                    .flat_map(|it| it.skills.iter_mut().chain(&mut it.mcp_servers))
                    .map(|it| &mut it.name),
            )
            .chain(execution.usage_by_model.iter_mut().map(|it| &mut it.model))
        {
            secrets.mask_text(text);
            *text = clip(text, MESSAGE_BYTES);
        }
        if let Some(masked) = secrets.mask(&self.transcript) {
            self.transcript = masked;
        }
    }
}
