//! What a CLI needs in a run's empty HOME and in its variables.

use std::{collections::BTreeSet, path::PathBuf};

use serde_json::Value;
use thunderjar_common::process::EnvVars;

use super::{Credentials, set_up::SetUp};

/// What the config, `setup` or `apply` has set always stays.
pub struct AgentHome {
    pub variables: EnvVars,
    /// The task's text.
    pub text: String,
    /// JSON and TOML files by their path below HOME, with the settings that each gets unless it has them.
    /// Lists are added to.
    pub settings: Vec<(&'static str, Value)>,
    /// Copies of the user's login and cloud credentials, by their path below HOME.
    pub logins: Vec<(String, String)>,
    /// The part of the user's own settings that describes their provider.
    pub(super) provider: Value,
    /// The MCP servers that its set-up has.
    pub(super) servers: BTreeSet<String>,
    pub(super) work: PathBuf,
    has_web: bool,
}

impl AgentHome {
    /// For a run in the worktree `work`.
    pub fn new(
        credentials: &Credentials,
        set_up: &SetUp,
        mut variables: EnvVars,
        text: String,
        work: PathBuf,
        has_web: bool,
    ) -> Self {
        let login =
            credentials.login.iter().map(|it| (it.path.to_owned(), it.copy.content.to_string()));
        let logins = login
            .chain(credentials.files.iter().map(|it| (it.path.clone(), it.text.clone())))
            .collect();
        for (name, file) in credentials.files.iter().filter_map(|file| Some((file.variable?, file)))
        {
            let path =
                format!("{}/{}", variables.get("HOME").map_or("", String::as_str), file.path);
            variables.insert(name.to_owned(), path);
        }
        let (provider, servers) =
            (credentials.provider().clone(), credentials.preset.servers_in(set_up));
        let mut home = Self {
            variables,
            text,
            settings: Vec::new(),
            logins,
            provider,
            servers,
            work,
            has_web,
        };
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
