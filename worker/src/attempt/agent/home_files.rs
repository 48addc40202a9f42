//! Puts a CLI's settings and login into the run's HOME.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use thunderjar_agents::AgentHome;

use crate::files::Beneath;

const SETTINGS_BYTES: u64 = 1 << 20;

/// Returns where it put a login. Measurements run the agent's code, so that must go again.
pub fn install(wanted: &AgentHome, folder: &Path) -> Result<Option<&'static Path>> {
    let home = Beneath::open(folder)?;
    for (path, defaults) in wanted.settings.iter().filter(|(path, _)| !is_granted(folder, path)) {
        write_settings(&home, Path::new(path), defaults)?;
    }
    let Some((path, login)) = wanted.login.as_ref().filter(|(path, _)| !is_granted(folder, path))
    else {
        return Ok(None);
    };
    home.write(Path::new(path), login.as_bytes(), 0o600)?;
    Ok(Some(Path::new(*path)))
}

/// Whether the config's `sandbox` has linked the user's own folder in at this place.
fn is_granted(home: &Path, path: &str) -> bool {
    let mut parts = Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
    parts.any(|part| home.join(part).is_symlink())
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
