//! What a CLI needs in a run's empty HOME and in its variables.

use std::path::PathBuf;

use serde_json::Value;
use thunderjar_common::process::EnvVars;

use super::Credentials;

/// What the config, `setup` or `apply` has set always stays.
pub struct AgentHome {
    pub variables: EnvVars,
    /// The task's text.
    pub text: String,
    /// JSON and TOML files by their path below HOME, with the settings that each gets unless it has them.
    /// Lists are added to.
    pub settings: Vec<(&'static str, Value)>,
    /// A path below HOME, and the copy of the user's login that goes there.
    pub login: Option<(&'static str, String)>,
    pub(super) work: PathBuf,
    pub(super) is_sandboxed: bool,
    has_web: bool,
}

impl AgentHome {
    /// For a run in the worktree `work`.
    pub fn new(
        credentials: &Credentials,
        variables: EnvVars,
        text: String,
        work: PathBuf,
        is_sandboxed: bool,
        has_web: bool,
    ) -> Self {
        let login = credentials.login.as_ref().map(|it| (it.path, it.copy.content.to_string()));
        let mut home =
            Self { variables, text, settings: Vec::new(), login, work, is_sandboxed, has_web };
        (credentials.preset.configure)(&mut home);
        home
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).filter(|value| !value.is_empty()).cloned()
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.entry(name.to_owned()).or_insert_with(|| value.into());
    }

    /// Gives a variable's value to the name that this CLI knows it by.
    pub(super) fn alias(&mut self, usual: &str, own: &str) {
        if let Some(value) = self.variable(usual) {
            self.set(own, value);
        }
    }

    /// The settings that turn its web tools off, which it gets unless the network is open.
    pub(super) fn without_web(&mut self, path: &'static str, settings: Value) {
        self.settings.extend((!self.has_web).then_some((path, settings)));
    }

    /// A JSON or TOML file below HOME.
    pub(super) fn settings(&mut self, path: &'static str, defaults: Value) {
        self.settings.push((path, defaults));
    }
}
