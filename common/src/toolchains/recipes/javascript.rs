//! npm, pnpm, Yarn and bun.

use std::path::Path;

use serde_json::Value;

use super::{Recipe, text_of};
use crate::{shell::quote, written::names_in};

const LOCKS: [(&str, &str); 4] =
    [("bun.lock", "bun"), ("bun.lockb", "bun"), ("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")];

pub fn javascript(root: &Path) -> Recipe {
    let package: Value = serde_json::from_str(&text_of(root, "package.json")).unwrap_or_default();
    let script = |name: &str| package["scripts"][name].as_str().unwrap_or_default();
    let test = script("test");
    let pinned =
        package["packageManager"].as_str().and_then(|it| it.split('+').next()?.split_once('@'));
    let by_lock =
        LOCKS.into_iter().find(|(lock, _)| root.join(lock).exists()).map(|(_, manager)| manager);
    let named =
        pinned.map(|(manager, _)| manager).filter(|it| LOCKS.iter().any(|(_, known)| known == it));
    let manager = named.or(by_lock).unwrap_or(if test.contains("bun ") { "bun" } else { "npm" });
    let is_new_yarn = manager == "yarn"
        && (text_of(root, "yarn.lock").contains("__metadata:")
            || pinned.is_some_and(|(_, it)| !it.starts_with("1.")));
    let has_workspaces = package.get("workspaces").is_some()
        || text_of(root, "pnpm-workspace.yaml").contains("packages:");

    // Node.js brings only npm. Later Yarns may keep no node_modules.
    let tool = match manager {
        "yarn" if is_new_yarn => Some("@yarnpkg/cli-dist"),
        "yarn" | "pnpm" => Some(manager),
        _ => None,
    };
    let version = pinned.filter(|(it, _)| *it == manager).map_or("latest", |(_, version)| version);
    let setup = match tool {
        Some(tool) => format!(
            "npm install --prefix ~/tools {} && {manager} install",
            quote(&format!("{tool}@{version}"))
        ),
        None if manager == "npm" && !root.join("package-lock.json").exists() => {
            // A runner of that date may not start on today's Node.js.
            let runner = ["vitest", "jest", "mocha"]
                .into_iter()
                .find(|it| package["devDependencies"].get(it).is_some());
            let check = runner
                .map(|it| format!(" && node_modules/.bin/{it} --version"))
                .unwrap_or_default();
            format!(r#"npm install --before "$THUNDERJAR_BASE_DATE"{check} || npm update"#)
        }
        None => format!("{manager} install"),
    };
    let bin = if is_new_yarn { "yarn " } else { "node_modules/.bin/" };

    // A `test` script often lints too, and hides the runner, whose report proves that tests ran.
    let is_in_packages = has_workspaces
        && !["vitest", "jest", "mocha", "node --test", "bun test"]
            .iter()
            .any(|it| test.contains(it));
    let uses = |tool: &str| {
        test.contains(tool)
            || !test.contains("bun test") && package["devDependencies"].get(tool).is_some()
    };
    let both = |runner, command: String| (runner, command.clone(), command);
    let (runner, one, all) = if is_in_packages {
        let all = match manager {
            _ if !test.is_empty() && !test.contains("no test specified") => {
                format!("{manager} run test")
            }
            "npm" => "npm run test --workspaces --if-present".to_owned(),
            "pnpm" => "pnpm --recursive --no-bail run test".to_owned(),
            "yarn" if is_new_yarn => "yarn workspaces foreach --all run test".to_owned(),
            "yarn" => "yarn workspaces run test".to_owned(),
            _ => "bun run --filter '*' test".to_owned(),
        };
        ("each package's test script", format!("cd {{dir}} && {manager} run test"), all)
    } else if uses("vitest") {
        both("vitest", format!("{bin}vitest run"))
    } else if uses("jest") {
        both("jest", format!("{bin}jest"))
    } else if test.contains("node --test") {
        both("node --test", "node --test".to_owned())
    } else if manager == "bun" && !uses("mocha") {
        both("bun test", "bun test".to_owned())
    } else {
        let all = format!("{manager} run test");
        ("its test script", one_file_of(test, bin).unwrap_or(format!("{all} --")), all)
    };

    let builds = |text: &str| {
        !text.contains("--noEmit")
            && names_in(text).any(|it| ["build", "compile", "tsc"].contains(&it))
    };
    let ignores_output = text_of(root, ".gitignore")
        .lines()
        .any(|it| ["dist", "lib", "build"].contains(&it.trim_matches(['/', '*', '\r'])));
    // Packages import each other's built files.
    let needs_build = builds(script("pretest")) || builds(test) || has_workspaces && ignores_output;
    let build = ["build", "pretest"].into_iter().find(|it| needs_build && !script(it).is_empty());
    let after_build = |command: String| match build {
        Some(build) if command != format!("{manager} run test") || has_workspaces => {
            format!("{manager} run {build} && {command}")
        }
        _ => command,
    };
    Recipe {
        name: format!("{manager} with {runner}"),
        setup,
        test_runner: after_build(one),
        test_suite: after_build(all),
        variable: tool.map(|_| ("PATH", "$HOME/tools/node_modules/.bin:$PATH")),
        ..Recipe::default()
    }
}

/// mocha would run a file in addition to those that the script names, so this is its call without them.
fn one_file_of(script: &str, bin: &str) -> Option<String> {
    const TAKE_NO_VALUE: [&str; 6] =
        ["--bail", "--check-leaks", "--exit", "--parallel", "--recursive", "--full-trace"];
    let words = Vec::from_iter(
        script
            .strip_prefix("mocha ")
            .filter(|it| !it.contains(['&', '|', ';']))?
            .split_whitespace(),
    );
    let takes_value =
        |word: &str| word.starts_with('-') && !word.contains('=') && !TAKE_NO_VALUE.contains(&word);
    let kept = (0..words.len())
        .filter(|&at| words[at].starts_with('-') || at > 0 && takes_value(words[at - 1]));
    Some(kept.fold(format!("{bin}mocha"), |command, at| format!("{command} {}", words[at])))
}
