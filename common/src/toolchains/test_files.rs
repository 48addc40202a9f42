//! Which files, by name, hold tests or decide how tests run.

use std::{path::Path, sync::LazyLock};

use globset::{GlobBuilder, GlobSet};

use super::{Toolchain, all};

fn at_any_depth(list: fn(&Toolchain) -> &'static [&'static str]) -> GlobSet {
    let glob = |pattern| GlobBuilder::new(&format!("**/{pattern}")).literal_separator(true).build();
    let globs: Result<Vec<_>, _> = all(list).map(glob).collect();
    globs.and_then(GlobSet::new).expect("the built-in globs are valid")
}

pub fn is_runner_setting(path: &Path) -> bool {
    static SET: LazyLock<GlobSet> =
        LazyLock::new(|| at_any_depth(|toolchain| toolchain.runner_settings));
    SET.is_match(path)
}

/// Whether a hidden check gets the base's version of this file in place of the agent's.
pub fn is_test_or_setting(path: &Path) -> bool {
    static SET: LazyLock<GlobSet> = LazyLock::new(|| at_any_depth(|toolchain| toolchain.tests));
    SET.is_match(path) || is_runner_setting(path)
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
        for path in ["src/latest.py", "src/contest/a.rs", "src/testing.ts", "package.json"] {
            assert!(!is_test_or_setting(Path::new(path)), "{path}");
        }
    }
}
