//! The files that list a project's dependencies. Some also hold settings for its tests.

use crate::pattern::pattern;
use regex::Regex;
use std::{path::Path, sync::LazyLock};

use serde_json::{Value, json};

use super::{all, with_test_report};
use crate::{text_file::as_read, written::names_in};

pub struct Manifest {
    /// A file's name. Between two `*`, a part of its path.
    name: &'static str,
    /// JSON pointers to what decides which tests run, and how; for an INI file, its section.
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

    fn parse(&self, text: &str) -> Option<Value> {
        match self.name.rsplit('.').next()? {
            _ if text.trim().is_empty() => Some(json!({})),
            "json" => serde_json::from_str(text).ok(),
            _ => toml::from_str(text).ok(),
        }
    }

    /// `edited` with the test settings of `trusted`. `None` if it has them already, or cannot be read.
    pub fn with_test_settings_of(&self, edited: &[u8], trusted: &[u8]) -> Option<String> {
        let [edited, trusted] =
            [edited, trusted].map(|bytes| as_read(&String::from_utf8_lossy(bytes)));
        if self.name.ends_with(".cfg") {
            return with_section_of(&edited, &trusted, self.test_settings.first()?);
        }
        let (mut document, trusted) = (self.parse(&edited)?, self.parse(&trusted)?);
        let mut places = Vec::from_iter(self.test_settings.iter().map(|place| place.to_string()));
        places.extend([&document, &trusted].into_iter().flat_map(test_scripts));
        places.retain(|place| document.pointer(place) != trusted.pointer(place));
        for place in &places {
            set(&mut document, place, trusted.pointer(place).cloned());
        }
        match self.name.ends_with(".json") {
            _ if places.is_empty() => None,
            true => Some(format!("{document:#}\n")),
            false => toml::to_string(&document).ok(),
        }
    }
}

/// The places of a package.json's scripts that are named for tests, or that start a test runner.
fn test_scripts(package: &Value) -> Vec<String> {
    let is_for_tests = |(name, command): &(&String, &Value)| {
        names_in(name).any(|word| ["test", "tests", "pretest", "posttest"].contains(&word))
            || with_test_report(command.as_str().unwrap_or_default(), &Value::Null).1.is_some()
    };
    let scripts = package["scripts"].as_object().into_iter().flatten().filter(is_for_tests);
    scripts.map(|(name, _)| format!("/scripts/{}", name.replace('/', "~1"))).collect()
}

fn set(document: &mut Value, place: &str, value: Option<Value>) -> Option<()> {
    let mut keys = place.split('/').skip(1).map(|key| key.replace("~1", "/"));
    let last = keys.clone().last()?;
    let mut parents = keys.by_ref().take(place.matches('/').count() - 1);
    let parent = parents.try_fold(document, |parent, key| {
        Some(parent.as_object_mut()?.entry(key).or_insert(json!({})))
    })?;
    match value {
        Some(value) => parent.as_object_mut()?.insert(last, value),
        None => parent.as_object_mut()?.shift_remove(&last),
    };
    Some(())
}

fn with_section_of(edited: &str, trusted: &str, heading: &str) -> Option<String> {
    let split = |text: &str| {
        let (mut is_inside, mut parts) = (false, [String::new(), String::new()]);
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            is_inside = if line.starts_with('[') { line.starts_with(heading) } else { is_inside };
            parts[usize::from(is_inside)] += &format!("{line}\n");
        }
        parts
    };
    let ([rest, own], [_, section]) = (split(edited), split(trusted));
    (own != section).then(|| rest + &section)
}

pub fn lists_dependencies(path: &Path) -> bool {
    all(|toolchain| toolchain.manifests).any(|manifest| manifest.is_at(path))
        || all(|toolchain| toolchain.lockfiles).any(|name| path.ends_with(name))
}

/// Whether two versions of such a file differ in more than the project's own version and their layout.
pub fn differ_in_dependencies(path: &Path, old: &[u8], new: &[u8]) -> bool {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\bversion"? *[:=] *["'][^"']*["']"#));
    // A lockfile repeats it, and gives each dependency's new version a new checksum too.
    let is_lockfile = all(|toolchain| toolchain.lockfiles).any(|name| path.ends_with(name));
    let [old, new] = [old, new].map(|bytes| {
        let text = String::from_utf8_lossy(bytes);
        String::from_iter(VERSION.replacen(&text, usize::from(!is_lockfile), "").split_whitespace())
    });
    old != new
}

pub fn manifest_with_test_settings(path: &Path) -> Option<&'static Manifest> {
    all(|toolchain| toolchain.manifests)
        .find(|manifest| !manifest.test_settings.is_empty() && manifest.is_at(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_settings_are_put_back_and_other_edits_stay() {
        for (name, edited, trusted, expected) in [
            (
                "package.json",
                r#"{"scripts": {"test": "true", "pretest": "x", "unit": "true", "build": "new"}}"#,
                r#"{"scripts": {"test": "npm run unit", "unit": "mocha", "build": "old"}}"#,
                r#"{"scripts":{"test":"npmrununit","unit":"mocha","build":"new"}}"#,
            ),
            ("package.json", "\u{feff}{\"a\": 2}", "{}", ""),
            ("pyproject.toml", "a = 1\n[tool.pytest]\naddopts = '-k x'", "", "a=1[tool]"),
            ("Cargo.toml", "[lib]\ntest = false\nname = 'a'", "[lib]", "[lib]name=\"a\""),
            (
                "setup.cfg",
                "[tool:pytest]\r\nb=2\r\n[a]\r\nc=3",
                "[tool:pytest]\nb=1",
                "[a]c=3[tool:pytest]b=1",
            ),
        ] {
            let manifest = manifest_with_test_settings(Path::new(name)).unwrap();
            let merged = manifest.with_test_settings_of(edited.as_bytes(), trusted.as_bytes());
            assert_eq!(merged.unwrap_or_default().replace([' ', '\n'], ""), expected);
        }
    }
}
