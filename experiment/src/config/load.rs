//! Finds and reads the config.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use thunderjar_common::{
    ids::ProjectId, limits::CONFIG_FILE_BYTES, paths::RepoPath, text_file::read_text,
};

use super::{KeyPath, model::Config, script, task_folders};
use crate::checkout::Checkout;

pub const CONFIG_FILES: [&str; 2] = ["thunderjar.config.ts", "thunderjar.toml"];

/// A config whose references all hold. Commits and files are checked when a plan needs them.
pub struct LoadedConfig {
    pub config: Config,
    pub root: PathBuf,
    /// For errors.
    pub at: KeyPath,
    /// The files that the config imported.
    pub imports: Vec<RepoPath>,
}

pub(super) fn read_toml(path: &Path, at: &KeyPath) -> Result<Value> {
    let table: toml::Table = toml::from_str(&read_text(path, CONFIG_FILE_BYTES)?)
        .map_err(|error| at.error(error.to_string().trim_end()))?;
    let value = toml::Value::Table(table);
    check_finite(&value, at)?;
    Ok(serde_json::to_value(value)?)
}

/// JSON has no such numbers, so they would become null and read as a key that is not set.
fn check_finite(value: &toml::Value, at: &KeyPath) -> Result<()> {
    match value {
        toml::Value::Float(number) if !number.is_finite() => {
            Err(at.error(format!("{value} is not a finite number; give one, or remove the key")))
        }
        toml::Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(index, it)| check_finite(it, &at.index(index)))
        }
        toml::Value::Table(table) => {
            table.iter().try_for_each(|(key, it)| check_finite(it, &at.key(key)))
        }
        _ => Ok(()),
    }
}

impl LoadedConfig {
    /// Without a config file, the task folders are all there is.
    pub fn read(checkout: &Checkout) -> Result<Self> {
        let mut loaded = Self::unchecked(&checkout.root)?;
        task_folders::add_to(&mut loaded)?;
        loaded.check()?;
        Ok(loaded)
    }

    /// With no file behind it.
    pub fn empty() -> Self {
        Self {
            config: Config::default(),
            root: ".".into(),
            at: KeyPath::command_line(),
            imports: Vec::new(),
        }
    }

    fn unchecked(root: &Path) -> Result<Self> {
        let [script, toml] = CONFIG_FILES;
        let at = KeyPath::root(if root.join(toml).exists() { toml } else { script });
        let (mut value, imports) = match CONFIG_FILES.map(|name| root.join(name).exists()) {
            [true, true] => bail!("both {script} and {toml} exist; keep one of them"),
            [true, false] => script::evaluate(root, script)?,
            [false, true] => (read_toml(&root.join(toml), &at)?, Vec::new()),
            [false, false] => (json!({}), Vec::new()),
        };
        let harnesses = value.pointer_mut("/commands/harnesses").and_then(Value::as_object_mut);
        for harness in harnesses
            .into_iter()
            .flat_map(|all| all.values_mut())
            .filter(|harness| harness.is_string())
        {
            *harness = json!({ "command": harness.take() });
        }
        Ok(Self { config: at.parse(value)?, root: root.to_owned(), at, imports })
    }

    pub fn project(&self, checkout: &Checkout) -> Result<ProjectId> {
        self.config.project.clone().map_or_else(|| checkout.default_project(), Ok)
    }

    /// The checkout's project, without reading its tasks.
    pub fn project_of(checkout: &Checkout) -> Result<ProjectId> {
        Self::unchecked(&checkout.root)?.project(checkout)
    }
}
