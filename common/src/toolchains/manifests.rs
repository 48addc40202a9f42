//! The files that list a project's dependencies. Some also hold settings for its tests.

use std::path::Path;

use serde_json::Value;

use super::all;

pub struct Manifest {
    /// A file's name. Between two `*`, a part of its path.
    name: &'static str,
    /// JSON pointers to what decides which tests run, and how; for an INI file, its sections.
    test_settings: &'static [&'static str],
}

impl Manifest {
    pub(super) const fn new(name: &'static str, test_settings: &'static [&'static str]) -> Self {
        Self { name, test_settings }
    }

    fn is_at(&self, path: &Path) -> bool {
        match self.name.strip_prefix('*').and_then(|rest| rest.strip_suffix('*')) {
            Some(part) => path.to_string_lossy().contains(part),
            None => path.ends_with(self.name),
        }
    }

    /// A value that is equal for two versions of this manifest if their test settings are.
    pub fn test_settings(&self, bytes: &[u8]) -> Vec<Option<Value>> {
        let text = String::from_utf8_lossy(bytes);
        let document: Option<Value> = match self.name.rsplit('.').next() {
            Some("json") => serde_json::from_str(&text).ok(),
            Some("toml") => toml::from_str(&text).ok(),
            _ => None,
        };
        let setting = |place: &&str| match &document {
            Some(document) => document.pointer(place).cloned(),
            None => Some(text.split_once(place)?.1.split("\n[").next()?.trim().into()),
        };
        self.test_settings.iter().map(setting).collect()
    }
}

pub fn lists_dependencies(path: &Path) -> bool {
    all(|toolchain| toolchain.manifests).any(|manifest| manifest.is_at(path))
}

pub fn manifest_with_test_settings(path: &Path) -> Option<&'static Manifest> {
    all(|toolchain| toolchain.manifests)
        .find(|manifest| !manifest.test_settings.is_empty() && manifest.is_at(path))
}
