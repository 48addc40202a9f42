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
    let as_in_script = |runner, program: &str, bare: String| {
        let bin = if program == "node" { "" } else { bin };
        calls_in(test, program, bin)
            .map_or_else(|| both(runner, bare), |(one, all)| (runner, one, all))
    };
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
        as_in_script("jest", "jest", format!("{bin}jest"))
    } else if test.contains("node --test") {
        as_in_script("node --test", "node", "node --test".to_owned())
    } else if manager == "bun" && !uses("mocha") {
        both("bun test", "bun test".to_owned())
    } else {
        let all = format!("{manager} run test");
        (
            "its test script",
            calls_in(test, "mocha", bin).map_or(format!("{all} --"), |(one, _)| one),
            all,
        )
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

/// Where a script only calls `program`: that call without the files that it names, and with them.
fn calls_in(script: &str, program: &str, bin: &str) -> Option<(String, String)> {
    const TAKE_NO_VALUE: [&str; 6] =
        ["--bail", "--check-leaks", "--exit", "--parallel", "--recursive", "--test"];
    let is_wanted = |word: &&str| !word.starts_with("--watch") && !word.starts_with("--coverage");
    let words = Vec::from_iter(script.split_whitespace().filter(is_wanted));
    let (variables, call) = words.split_at(words.iter().position(|word| !word.contains('='))?);
    if call[0] != program || script.contains(['&', '|', ';']) {
        return None;
    }
    let start = variables.iter().map(|it| format!("{it} ")).collect::<String>() + bin + program;
    let takes_value =
        |word: &str| word.starts_with('-') && !word.contains('=') && !TAKE_NO_VALUE.contains(&word);
    let command = |with_files: bool| {
        let kept = call
            .array_windows()
            .filter(|[before, word]| with_files || word.starts_with('-') || takes_value(before));
        kept.fold(start.clone(), |command, [_, word]| format!("{command} {word}"))
    };
    Some((command(false), command(true)))
}
