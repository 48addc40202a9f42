//! How a project is built and tested, for its first config.

use std::path::Path;

use serde_json::Value;

use super::TOOLCHAINS;
use crate::{limits::CONFIG_FILE_BYTES, shell::quote, text_file::read_text};

/// What projects call the dependencies of their tests, most specific first.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

pub struct Recipe {
    pub name: String,
    pub setup: String,
    pub test_runner: String,
    pub test_suite: String,
    pub cache: Option<&'static str>,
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

pub(super) fn javascript(root: &Path) -> Recipe {
    let package: Value = serde_json::from_str(&text_of(root, "package.json")).unwrap_or_default();
    let script = package["scripts"]["test"].as_str().unwrap_or_default();
    let locks = [
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
        ("pnpm-lock.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
    ];
    let by_lock =
        locks.into_iter().find(|(lock, _)| root.join(lock).exists()).map(|(_, manager)| manager);
    let manager = by_lock.unwrap_or(if script.contains("bun ") { "bun" } else { "npm" });
    let uses = |tool: &str| {
        script.contains(tool)
            || !script.contains("bun test") && package["devDependencies"].get(tool).is_some()
    };

    // A `test` script often lints too, and hides the runner, whose report proves that tests ran.
    let (runner, command) = if uses("vitest") {
        ("vitest", "node_modules/.bin/vitest run".to_owned())
    } else if uses("jest") {
        ("jest", "node_modules/.bin/jest".to_owned())
    } else if script.contains("node --test") {
        ("node --test", "node --test".to_owned())
    } else if manager == "bun" && !uses("mocha") {
        ("bun test", "bun test".to_owned())
    } else {
        ("its test script", format!("{manager} run test --"))
    };
    Recipe {
        name: format!("{manager} with {runner}"),
        setup: format!("{manager} install"),
        test_runner: command.clone(),
        test_suite: command.trim_end_matches(" --").to_owned(),
        cache: None,
    }
}

pub(super) fn python(root: &Path) -> Recipe {
    let has = |name: &str| root.join(name).exists();
    let (manager, setup) = if has("uv.lock") {
        ("uv", "uv sync --all-extras && uv pip install pytest".to_owned())
    } else {
        let venv = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
        ("pip", format!("{venv} && .venv/bin/pip install pytest{}", pip_arguments(root)))
    };
    let pytest = ".venv/bin/python -m pytest -q";
    Recipe {
        name: format!("{manager} with pytest"),
        setup,
        test_runner: pytest.to_owned(),
        test_suite: format!("{pytest} --continue-on-collection-errors"),
        cache: None,
    }
}

/// The project and what its tests need, each after a space.
fn pip_arguments(root: &Path) -> String {
    let manifest: Value = toml::from_str(&text_of(root, "pyproject.toml")).unwrap_or_default();
    let is_package = root.join("setup.py").exists()
        || ["project", "build-system"].iter().any(|key| manifest.get(key).is_some());
    let extra = TEST_GROUPS
        .iter()
        .find(|name| manifest["project"]["optional-dependencies"].get(name).is_some());
    let group = TEST_GROUPS.iter().find_map(|name| manifest["dependency-groups"][name].as_array());
    let lists = TEST_GROUPS.iter().flat_map(|name| {
        [
            format!("requirements-{name}.txt"),
            format!("{name}-requirements.txt"),
            format!("requirements/{name}.txt"),
        ]
    });
    let exists = |name: &String| root.join(name).exists();

    let package = is_package
        .then(|| format!("-e {}", quote(&extra.map_or(".".into(), |name| format!(".[{name}]")))));
    let own_list = Some("requirements.txt".to_owned()).filter(|name| !is_package && exists(name));
    let test_list = lists.into_iter().find(exists).filter(|_| extra.is_none() && group.is_none());
    let lists = own_list.into_iter().chain(test_list).map(|name| format!("-r {name}"));
    let grouped = group
        .filter(|_| extra.is_none())
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(quote);
    package.into_iter().chain(lists).chain(grouped).map(|argument| format!(" {argument}")).collect()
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
            cache: None,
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
        cache: None,
    }
}
