//! Lends a run the user's subscription login.
//!
//! A refresh token is good for one use with most providers, so a run that renewed a copy would
//! log the user out. The copy therefore has none, and nothing is ever written back.

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;

/// Shorter values under a token's name are kinds and labels, such as `Bearer`.
const SHORTEST_TOKEN: usize = 8;

pub(super) struct LoginFile {
    /// Below HOME.
    pub path: &'static str,
    /// A variable that moves it, and the start of `path` that its value replaces.
    pub moved_by: (&'static str, &'static str),
    /// Whose it is. `None` where the file has an entry under each provider's name.
    pub provider: Option<&'static str>,
    /// Cuts the file down to what a run of this model may have, if anything in it is of use.
    pub copy: fn(Value, &str) -> Option<LoginCopy>,
}

pub(super) struct LoginCopy {
    pub content: Value,
    pub expires: Option<SystemTime>,
}

pub(super) struct Login {
    pub source: PathBuf,
    /// Below the run's HOME.
    pub path: &'static str,
    pub copy: LoginCopy,
}

impl LoginFile {
    pub fn read(&self, home: &Path, model: &str) -> Option<Login> {
        let (variable, replaced) = self.moved_by;
        let source = match env::var_os(variable).filter(|folder| !folder.is_empty()) {
            Some(folder) => {
                Path::new(&folder).join(Path::new(self.path).strip_prefix(replaced).ok()?)
            }
            None => home.join(self.path),
        };
        let content: Value = serde_json::from_slice(&fs::read(&source).ok()?).ok()?;
        let copy = (self.copy)(Some(content).filter(Value::is_object)?, model)?;
        Some(Login { source, path: self.path, copy })
    }
}

impl Login {
    pub fn has_expired(&self) -> bool {
        self.copy.expires.is_some_and(|expires| expires <= SystemTime::now())
    }
}

/// The values whose names say that they are secret.
pub(super) fn tokens_in(content: &Value) -> Vec<&str> {
    let (mut tokens, mut pending) = (Vec::new(), vec![content]);
    while let Some(value) = pending.pop() {
        for (name, value) in value.as_object().into_iter().flatten() {
            let name = name.to_lowercase();
            let is_secret = ["token", "key", "secret"].iter().any(|word| name.ends_with(word))
                || ["access", "refresh", "authorization"].contains(&name.as_str());
            match value.as_str() {
                Some(text) if is_secret && text.len() >= SHORTEST_TOKEN => tokens.push(text),
                _ if name.ends_with("headers") => {
                    let all =
                        value.as_object().into_iter().flatten().filter_map(|(_, it)| it.as_str());
                    tokens.extend(
                        all.filter_map(|it| it.rsplit(' ').next())
                            .filter(|it| it.len() >= SHORTEST_TOKEN),
                    );
                }
                _ => pending.push(value),
            }
        }
    }
    tokens
}

/// Empties a refresh token. The CLIs take a file that lacks the key for a broken one.
pub(super) fn withhold(content: &mut Value, pointer: &str) {
    if let Some(token) = content.pointer_mut(pointer) {
        *token = "".into();
    }
}

pub(super) fn from_epoch_millis(time: &Value) -> Option<SystemTime> {
    let millis = time.as_u64().filter(|&millis| millis > 0)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis))
}

pub(super) fn expiry_of_jwt(token: &Value) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.as_str()?.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_u64()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}
