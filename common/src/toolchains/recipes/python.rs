//! uv, Poetry and pip.

use std::path::Path;

use serde_json::Value;

use super::{Recipe, text_of};
use crate::shell::quote;

/// What projects call the dependencies of their tests, most specific first.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
const VERSION_TOOLS: [&str; 6] = [
    "setuptools_scm",
    "setuptools-scm",
    "hatch-vcs",
    "versioneer",
    "dynamic-versioning",
    "source = \"scm\"",
];
const NEW_VENV: &str = "python3 -m venv .venv && echo '*' > .venv/.gitignore";

pub fn python(root: &Path) -> Recipe {
    let texts = ["pyproject.toml", "setup.py", "setup.cfg"].map(|name| text_of(root, name));
    let manifest: Value = toml::from_str(&texts[0]).unwrap_or_default();
    let poetry = &manifest["tool"]["poetry"];
    let (manager, setup) = if root.join("uv.lock").exists() {
        ("uv", "uv sync --all-packages --all-extras && uv pip install pytest".to_owned())
    } else if root.join("poetry.lock").exists() || poetry.get("dependencies").is_some() {
        let optional = TEST_GROUPS.iter().filter(|name| poetry["group"][name]["optional"] == true);
        let groups: String = optional.map(|name| format!(" --with {name}")).collect();
        let install = format!(
            "~/poetry/bin/poetry install --all-extras{groups} && .venv/bin/pip install pytest"
        );
        (
            "Poetry",
            format!(
                "python3 -m venv ~/poetry && ~/poetry/bin/pip install poetry && {NEW_VENV} && {install}"
            ),
        )
    } else {
        let (pip, wanted) = (".venv/bin/pip install", pip_arguments(root, &manifest));
        // Not every index gives dates, and not every old release still installs.
        let dated = format!(
            r#" && {{ {pip} --uploaded-prior-to "$THUNDERJAR_BASE_DATE"{wanted} || {pip}{wanted}; }}"#
        );
        (
            "pip",
            format!(
                "{NEW_VENV} && {pip} --upgrade pip pytest{}",
                if wanted.is_empty() { "" } else { &dated }
            ),
        )
    };
    let pytest = ".venv/bin/python -m pytest -q";
    Recipe {
        name: format!("{manager} with pytest"),
        setup,
        test_runner: pytest.to_owned(),
        test_suite: format!("{pytest} --continue-on-collection-errors"),
        needs_history: texts
            .iter()
            .any(|text| VERSION_TOOLS.iter().any(|tool| text.contains(tool))),
        ..Recipe::default()
    }
}

/// The project and what its tests need, each after a space.
fn pip_arguments(root: &Path, manifest: &Value) -> String {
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
    let test_list = lists.into_iter().find(exists).filter(|_| extra.is_none() && group.is_none());
    // A package that lists its tests' needs nowhere else has them there.
    let is_only_list = !is_package || extra.is_none() && group.is_none() && test_list.is_none();
    let own_list = Some("requirements.txt".to_owned()).filter(|name| is_only_list && exists(name));
    let lists = own_list.into_iter().chain(test_list).map(|name| format!("-r {name}"));
    let grouped = group
        .filter(|_| extra.is_none())
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(quote);
    package.into_iter().chain(lists).chain(grouped).map(|argument| format!(" {argument}")).collect()
}
