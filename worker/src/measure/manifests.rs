//! Test settings inside manifests. An agent may need to add a dependency there, so these files
//! are not put back; a change to their test settings is flagged.

use std::path::Path;

use serde_json::Value;

/// For each manifest, JSON pointers to what decides which tests run, and how.
const SETTINGS: &[(&str, &[&str])] = &[
    (
        "package.json",
        &[
            "/scripts/test",
            "/scripts/pretest",
            "/scripts/posttest",
            "/jest",
            "/mocha",
            "/ava",
            "/vitest",
        ],
    ),
    ("pyproject.toml", &["/tool/pytest", "/project/entry-points/pytest11"]),
    (
        "Cargo.toml",
        &[
            "/test",
            "/profile/test",
            "/package/autotests",
            "/lib/test",
            "/lib/harness",
            "/lib/doctest",
        ],
    ),
    ("setup.cfg", &["[tool:pytest]"]),
];

fn places_in(path: &Path) -> Option<&'static [&'static str]> {
    SETTINGS.iter().find(|(name, _)| path.ends_with(name)).map(|(_, places)| *places)
}

pub fn is_manifest(path: &Path) -> bool {
    places_in(path).is_some()
}

/// A value that is equal for two versions of a manifest if their test settings are.
pub fn test_settings(path: &Path, bytes: &[u8]) -> Vec<Option<Value>> {
    let text = String::from_utf8_lossy(bytes);
    let document: Option<Value> = match path.extension().and_then(|ending| ending.to_str()) {
        Some("json") => serde_json::from_str(&text).ok(),
        Some("toml") => toml::from_str(&text).ok(),
        _ => None,
    };
    let setting = |place: &&str| match &document {
        Some(document) => document.pointer(place).cloned(),
        None => Some(text.split_once(place)?.1.split("\n[").next()?.trim().into()),
    };
    places_in(path).unwrap_or_default().iter().map(setting).collect()
}
