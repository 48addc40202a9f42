//! Which files hold tests or decide how tests run. A name only suggests a test: what the source
//! imports is source.

use crate::pattern::pattern;
use regex::Regex;
use std::{collections::HashSet, path::Path, sync::LazyLock};

use globset::{GlobBuilder, GlobSet};

use super::all;

/// In any language whose compiler has no rule of its own.
const USUAL_NAMES: [&str; 3] = ["*.{test,spec}.*", "*_{test,spec}.*", "test_*.*"];

fn compiler_knows_tests(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "go" || ending == "rs")
}

fn at_any_depth<'a>(patterns: impl IntoIterator<Item = &'a &'a str>) -> GlobSet {
    let glob = |pattern| GlobBuilder::new(&format!("**/{pattern}")).literal_separator(true).build();
    let globs: Result<Vec<_>, _> = patterns.into_iter().map(glob).collect();
    globs.and_then(GlobSet::new).expect("the built-in globs are valid")
}

pub fn is_runner_setting(path: &Path) -> bool {
    static SET: LazyLock<GlobSet> = LazyLock::new(|| at_any_depth(all(|it| it.runner_settings)));
    SET.is_match(path)
}

/// By its name alone.
pub fn is_test_or_setting(path: &Path) -> bool {
    static SET: LazyLock<GlobSet> = LazyLock::new(|| at_any_depth(all(|it| it.tests)));
    static USUAL: LazyLock<GlobSet> = LazyLock::new(|| at_any_depth(&USUAL_NAMES));
    SET.is_match(path)
        || is_runner_setting(path)
        || USUAL.is_match(path) && !compiler_knows_tests(path)
}

pub fn is_in_test_folder(path: &Path) -> bool {
    is_test_or_setting(&path.with_file_name("x"))
}

/// Whether it has the ending of documents, settings or data. Listing those admits every language.
pub fn is_data(path: &Path) -> bool {
    const ENDINGS: [&str; 17] = [
        "md", "mdx", "rst", "txt", "adoc", "json", "yml", "yaml", "toml", "cfg", "ini", "lock",
        "lockb", "sum", "png", "jpg", "svg",
    ];
    path.extension().is_none_or(|ending| ENDINGS.iter().any(|known| ending == *known))
}

/// Whether it is code of the product, by its name.
pub fn is_source(path: &Path) -> bool {
    let is_aside = path.iter().next().is_some_and(|top| {
        top.as_encoded_bytes().starts_with(b".")
            || ["docs", "doc", "examples", "benches", "bench"].iter().any(|name| top == *name)
    });
    !is_data(path) && !is_aside && !is_test_or_setting(path)
}

/// Whether it has the ending of a programming language.
pub fn is_program(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    all(|toolchain| toolchain.endings).any(|known| ending == *known)
}

/// The modules with a test's name that some source imports, as `name` and as `folder/name`.
#[derive(Default)]
pub struct Imports(HashSet<String>);

impl Imports {
    pub fn add(&mut self, source: &[u8]) {
        static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^\s*(?:import|from|export .*from|\} from|#include|use) |\b(?:require(?:_relative)?|import)\s*[('\x22]",
            )
        });
        let is_about_tests = |text: &str| ["est", "spec"].iter().any(|part| text.contains(part));
        let source = String::from_utf8_lossy(source);
        for line in source.lines().filter(|line| is_about_tests(line) && IMPORT.is_match(line)) {
            let parts = line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
            let parts = Vec::from_iter(parts.filter(|part| !part.is_empty() && *part != "import"));
            self.0.extend(parts.array_windows().map(|[folder, name]| format!("{folder}/{name}")));
            self.0.extend(parts.into_iter().map(str::to_owned));
        }
    }

    /// How source would name this file, if it could be source in spite of its name.
    pub fn names_of(path: &Path) -> Vec<String> {
        let stem = path.with_extension("");
        let parts = Vec::from_iter(stem.iter().map(|part| part.to_string_lossy()));
        let Some((name, folders)) = parts.split_last() else { return Vec::new() };
        match folders.iter().position(|it| is_test_or_setting(&Path::new(&**it).join("x"))) {
            _ if compiler_knows_tests(path) || is_runner_setting(path) => Vec::new(),
            None if ["test", "tests"].contains(&&**name) => Vec::new(),
            None => vec![name.replace('.', "/")],
            Some(0) => Vec::new(),
            Some(at) => [at - 1, at].map(|from| parts[from..from + 2].join("/")).into(),
        }
    }

    pub fn has(&self, path: &Path) -> bool {
        Self::names_of(path).iter().any(|name| self.0.contains(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_settings_are_told_from_source() {
        for path in ["tests/a.rs", "src/a.test.ts", "pkg/a_test.go", "a/test_b.py", "a/conftest.py"]
        {
            assert!(is_test_or_setting(Path::new(path)), "{path}");
        }
        for path in
            ["src/latest.py", "src/contest/a.rs", "src/testing.ts", "pod_spec.go", "package.json"]
        {
            assert!(!is_test_or_setting(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn what_the_source_imports_is_source() {
        let mut imports = Imports::default();
        imports.add(b"from .route_spec import x\nfrom web.test import Client\n# see test_b\nimport tests.util\nconst a = require('./ab.test');");
        let has = |path| imports.has(Path::new(path));
        assert_eq!(["api/route_spec.py", "web/test/client.py", "x/ab.test.js"].map(has), [true; 3]);
        assert_eq!(
            ["api/test_b.py", "tests/util.py", "api/tests/b.py", "test.js"].map(has),
            [false; 4]
        );
    }
}
