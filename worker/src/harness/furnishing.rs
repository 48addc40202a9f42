//! Makes a run's empty HOME and environment fit for a CLI.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::{Credentials, Preset};
use crate::{files::Beneath, sandbox::Environment};

const SETTINGS_BYTES: u64 = 1 << 20;

/// What the config, `setup` or `apply` has set always stays.
pub struct Furnishing {
    pub environment: Environment,
    /// The task's text.
    pub text: String,
    pub(super) work: PathBuf,
    pub(super) is_sandboxed: bool,
    pub(super) has_login: bool,
    home: PathBuf,
    /// By path below HOME.
    files: Vec<(&'static str, Value)>,
    lent_login: Option<&'static str>,
}

impl Furnishing {
    pub fn new(
        environment: Environment,
        text: String,
        [work, home]: [PathBuf; 2],
        is_sandboxed: bool,
    ) -> Self {
        let (has_login, files, lent_login) = (false, Vec::new(), None);
        Self { environment, text, work, is_sandboxed, has_login, home, files, lent_login }
    }

    pub fn install(&mut self, preset: &Preset, credentials: &Credentials) -> Result<()> {
        self.has_login = credentials.login.is_some();
        (preset.furnish)(self);
        let home = Beneath::open(&self.home)?;
        for (path, defaults) in self.files.iter().filter(|(path, _)| !self.is_granted(path)) {
            write_settings(&home, Path::new(path), defaults)?;
        }
        if let Some(login) = credentials.login.as_ref().filter(|it| !self.is_granted(it.path)) {
            home.write(Path::new(login.path), login.loan.content.to_string().as_bytes(), 0o600)?;
            self.lent_login = Some(login.path);
        }
        Ok(())
    }

    /// Measurements run the agent's code, and have no use for the login.
    pub fn take_back_login(&self) -> Result<()> {
        let Some(path) = self.lent_login else { return Ok(()) };
        Ok(Beneath::open(&self.home)?.remove(Path::new(path))?)
    }

    /// Whether the config's `sandbox` has linked the user's own folder in at this place.
    fn is_granted(&self, path: &str) -> bool {
        let mut parts = Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
        parts.any(|part| self.home.join(part).is_symlink())
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        self.environment.get(name).filter(|value| !value.is_empty()).cloned()
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.environment.entry(name.to_owned()).or_insert_with(|| value.into());
    }

    /// Gives a variable's value to the name that this CLI knows it by.
    pub(super) fn alias(&mut self, usual: &str, own: &str) {
        if let Some(value) = self.variable(usual) {
            self.set(own, value);
        }
    }

    /// A JSON or TOML file below HOME.
    pub(super) fn settings(&mut self, path: &'static str, defaults: Value) {
        self.files.push((path, defaults));
    }
}

fn write_settings(home: &Beneath, path: &Path, defaults: &Value) -> Result<()> {
    let is_toml = path.extension().is_some_and(|extension| extension == "toml");
    let existing = match home.read(path, SETTINGS_BYTES)? {
        Some(bytes) if is_toml => toml::from_slice(&bytes).ok(),
        Some(bytes) => serde_json::from_slice(&bytes).ok(),
        None => Some(Value::Null),
    };
    // The CLI may be able to read what we cannot, such as comments.
    let Some(mut settings) = existing else { return Ok(()) };
    fill_in(&mut settings, defaults);
    let text = if is_toml { toml::to_string(&settings)? } else { settings.to_string() };
    Ok(home.write(path, text.as_bytes(), 0o600)?)
}

fn fill_in(settings: &mut Value, defaults: &Value) {
    match (settings, defaults) {
        (Value::Object(settings), Value::Object(defaults)) => {
            for (key, default) in defaults {
                fill_in(settings.entry(key).or_insert(Value::Null), default);
            }
        }
        (unset @ Value::Null, default) => *unset = default.clone(),
        _ => {}
    }
}
