//! `init`.

use std::fs;

use crate::support::Project;

#[test]
fn each_kind_of_project_gets_a_config_that_loads() {
    let vitest = r#"{ "scripts": { "test": "eslint . && vitest" } }"#;
    let extras = "[project]\nname = 'a'\noptional-dependencies.tests = ['pytest']";
    for (files, expected) in [
        (&[("Cargo.toml", "")][..], "cargo test --workspace --no-fail-fast"),
        (&[("go.mod", "")], "go test ./..."),
        (&[("package.json", "{}"), ("bun.lock", "")], "\"bun test\""),
        (&[("package.json", vitest), ("pnpm-lock.yaml", "")], "pnpm install"),
        (&[("package.json", vitest)], "vitest run"),
        (&[("package.json", "{}")], "\"npm run test\""),
        (&[("pyproject.toml", ""), ("uv.lock", ""), ("package.json", "{}")], "uv sync"),
        (&[("pyproject.toml", extras)], "pip install -e '.[tests]'"),
        (&[("pyproject.toml", "[tool.setuptools_scm]")], "\"full\""),
        (
            &[("pyproject.toml", "[tool.poetry.group.test]\noptional = true"), ("poetry.lock", "")],
            "--all-extras --with test",
        ),
        (&[("go.work", "")], "go list"),
        (
            &[(
                "package.json",
                r#"{"packageManager": "yarn@4.9.1+sha", "scripts": {"test": "jest"}}"#,
            )],
            "cli-dist@4.9.1",
        ),
        (&[("package.json", r#"{"workspaces": ["a"]}"#)], "--workspaces --if-present"),
        (
            &[("package.json", r#"{"scripts": {"pretest": "tsc", "test": "jest"}}"#)],
            "npm run pretest && node_modules/.bin/jest",
        ),
        (
            &[("package.json", r#"{"scripts": {"test": "mocha -r env --exit test/"}}"#)],
            "bin/mocha -r env --exit\"",
        ),
        (
            &[("requirements.txt", ""), ("requirements-dev.txt", "")],
            "-r requirements.txt -r requirements-dev.txt",
        ),
        (
            &[("package.json", r#"{"scripts": {"test": "TZ=UTC jest -c a.js --coverage"}}"#)],
            "TZ=UTC node_modules/.bin/jest -c a.js\"",
        ),
        (&[], "trials"),
    ] {
        for (option, file) in [("", "thunderjar.config.ts"), ("--toml", "thunderjar.toml")] {
            let project = Project::new(files);
            project.thunderjar(&format!("init {option}")).ok().says("thunderjar mine");
            let config = fs::read_to_string(project.root.join(file)).unwrap();
            assert!(config.contains(expected), "{config}");
            assert!(project.thunderjar("list tasks --format json").list().is_empty());
        }
    }
}

#[test]
fn it_finds_the_agents_and_overwrites_nothing() {
    let mut project =
        Project::new(&[("AGENTS.md", "Be brief."), ("bench/thunderjar.d.ts", "// Mine.")]);
    project.install("codex", "true");
    project.set_env("PATH", project.outside("programs").display());
    project.thunderjar("init").ok().says("Agents: codex");
    let read = |name| fs::read_to_string(project.root.join(name)).unwrap();
    let config = read("thunderjar.config.ts");
    assert!(config.contains(r#"prompts: ["none", "current"]"#), "{config}");
    project.thunderjar("init --toml").exits(2).says("thunderjar.config.ts exists");
    assert_eq!(
        [read("thunderjar.config.ts"), read("bench/thunderjar.d.ts")],
        [config, "// Mine.".to_owned()]
    );
}
