//! Puts a CLI's settings and login into the run's HOME.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use thunderjar_agents::AgentHome;

use crate::{attempt::mirrors::is_linked, files::Beneath};

const SETTINGS_BYTES: u64 = 1 << 20;

/// Returns where it put logins. Measurements run the agent's code, so those must go again.
pub fn install<'a>(wanted: &'a AgentHome, folder: &Path) -> Result<Vec<&'a Path>> {
    let home = Beneath::open(folder)?;
    for (path, defaults) in wanted.settings.iter().filter(|(path, _)| !is_linked(folder, path)) {
        write_settings(&home, Path::new(path), defaults)?;
    }
    let logins = wanted.logins.iter().filter(|(path, _)| !is_linked(folder, path));
    logins
        .map(|(path, text)| {
            Ok(home.write(Path::new(path), text.as_bytes(), 0o600).map(|()| Path::new(path))?)
        })
        .collect()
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
        (Value::Array(own), Value::Array(defaults)) => {
            own.retain(|item| !defaults.contains(item));
            own.extend(defaults.iter().cloned());
        }
        (unset @ Value::Null, default) => *unset = default.clone(),
        _ => {}
    }
}
