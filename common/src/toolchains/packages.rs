//! The name that a package gives itself, in a checkout or where it is installed.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::pattern::pattern;

/// The files that may state one.
pub const NAMING_FILES: [&str; 7] =
    ["package.json", "Cargo.toml", "pyproject.toml", "setup.py", "setup.cfg", "go.mod", "METADATA"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Registry {
    Npm,
    PyPi,
    Cargo,
    Go,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PackageName {
    pub registry: Registry,
    /// The same for all spellings that its registry takes as equal.
    pub name: String,
}

impl PackageName {
    pub fn new(registry: Registry, name: &str) -> Self {
        let name = match registry {
            Registry::Npm => name.to_owned(),
            _ => name.to_lowercase().replace(['_', '.'], "-"),
        };
        Self { registry, name }
    }

    pub fn in_file(path: &Path, bytes: &[u8]) -> Option<Self> {
        static PYTHON: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?m)(?:^Name:|\bname *=) *['"]?([\w.-]+)"#));
        static GO: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^module +(\S+?)(?:/v\d+)?\s*$"));
        let text = String::from_utf8_lossy(bytes);
        let at = |document: Option<Value>, places: &[&str]| {
            let document = document?;
            places.iter().find_map(|place| Some(document.pointer(place)?.as_str()?.to_owned()))
        };
        let toml = || toml::from_str(&text).ok();
        let (registry, name) = match path.file_name()?.to_str()? {
            "package.json" => (Registry::Npm, at(serde_json::from_str(&text).ok(), &["/name"])?),
            "Cargo.toml" => (Registry::Cargo, at(toml(), &["/package/name"])?),
            "pyproject.toml" => {
                (Registry::PyPi, at(toml(), &["/project/name", "/tool/poetry/name"])?)
            }
            "go.mod" => (Registry::Go, GO.captures(&text)?[1].to_owned()),
            _ => (Registry::PyPi, PYTHON.captures(&text)?[1].to_owned()),
        };
        Some(Self::new(registry, &name))
    }
}
