//! How a project is built and tested, for its first config.

mod javascript;
mod python;

use std::path::Path;

pub(super) use self::{javascript::javascript, python::python};
use super::TOOLCHAINS;
use crate::{limits::CONFIG_FILE_BYTES, text_file::read_text};

#[derive(Default)]
pub struct Recipe {
    pub name: String,
    pub setup: String,
    pub test_runner: String,
    pub test_suite: String,
    pub cache: Option<&'static str>,
    /// A variable for every phase, and its value.
    pub variable: Option<(&'static str, &'static str)>,
    /// Whether its version comes from git's tags.
    pub needs_history: bool,
}

impl Recipe {
    /// For the project at `root`, if its toolchain is known.
    pub fn of(root: &Path) -> Option<Self> {
        let has_any = |names: &[&str]| names.iter().any(|name| root.join(name).exists());
        let marked = TOOLCHAINS.iter().find(|toolchain| has_any(toolchain.marks));
        let found = marked.or_else(|| TOOLCHAINS.iter().find(|it| has_any(it.weak_marks)))?;
        Some(found.recipe?(root))
    }
}

fn text_of(root: &Path, name: &str) -> String {
    read_text(&root.join(name), CONFIG_FILE_BYTES).unwrap_or_default()
}

pub(super) fn go(root: &Path) -> Recipe {
    // In a workspace, `./...` stops at each module.
    let all =
        if root.join("go.work").exists() { "$(go list -f '{{.Dir}}/...' -m)" } else { "./..." };
    Recipe {
        name: "go".into(),
        setup: format!(
            "mkdir -p .gocache && echo '*' > .gocache/.gitignore && go mod download && go test -run '^$' {all}"
        ),
        test_runner: "go test {dir}".into(),
        test_suite: format!("go test {all}"),
        // In HOME, each commit would build the standard library again.
        cache: Some(".gocache"),
        variable: Some(("GOCACHE", "$PWD/.gocache")),
        ..Recipe::default()
    }
}

/// Only a run of the tests fetches what runs them, so each setup has one.
pub(super) fn java(root: &Path) -> Recipe {
    let program = |wrapper: &str, installed: &str| match root.join(wrapper).exists() {
        true => format!("./{wrapper}"),
        false => installed.to_owned(),
    };
    if root.join("pom.xml").exists() {
        let maven = program("mvnw", "mvn") + " --batch-mode --no-transfer-progress";
        let one_class = "-Dtest={stem} -Dsurefire.failIfNoSpecifiedTests=false";
        return Recipe {
            name: "Maven".into(),
            setup: format!("{maven} test -Dmaven.test.failure.ignore"),
            test_runner: format!("{maven} test {one_class}"),
            test_suite: format!("{maven} test -Dmaven.test.failure.ignore"),
            ..Recipe::default()
        };
    }
    let gradle = program("gradlew", "gradle") + " --no-daemon";
    Recipe {
        name: "Gradle".into(),
        setup: format!(
            "{gradle} testClasses && {{ {gradle} test --continue; {gradle} cleanTest; }}"
        ),
        test_runner: format!("{gradle} test --tests '*{{stem}}'"),
        test_suite: format!("{gradle} test --continue"),
        ..Recipe::default()
    }
}
