//! Loading a config, and refusing a bad one before anything runs.

use serde_json::{Value, json};

use crate::support::{Project, command};

fn plan(project: &Project, arguments: &str) -> Value {
    project.thunderjar(&format!("run --dry-run --format json {arguments}")).ok().json()
}

#[test]
fn typescript_with_imports_and_loops_equals_the_same_toml() {
    let project = Project::new(&[]);
    project.write(
        "bench/names.ts",
        "export enum Size { Small = 'small' }\nexport const names: string[] = ['a', 'b'];\n",
    );
    project.write("bench/text.md", "Do it.");
    project.write("bench/trials.json", "{ \"trials\": 2 }");
    project.write(
        "thunderjar.config.ts",
        "import { defineConfig } from '../thunderjar/src/defineConfig.ts';
         import type { Absent } from 'nowhere';
         import { names, Size } from './bench/names';
         import text from './bench/text.md';
         import settings from './bench/trials.json';
         const tasks: Record<string, Absent> = {};
         for (const name of names) {
           tasks[name] = { prompt: text, measurements: [{ type: 'grep', glob: '**', pattern: /x\\/y/i, expect: 'present' }] };
         }
         export default defineConfig({
           commands: { harnesses: { h: 'echo x/y > {model}' } },
           tasks,
           experiments: { e: { variables: { models: [Size.Small, 'large'] }, ...settings } },
         } satisfies object);",
    );
    project.thunderjar("run").ok();
    std::fs::remove_file(project.root.join("thunderjar.config.ts")).unwrap();

    let task = |name| {
        format!(
            "[tasks.{name}]\nprompt = 'Do it.'\nmeasurements = [{{ type = 'grep', glob = '**', pattern = '(?i)x\\/y', expect = 'present' }}]\n"
        )
    };
    let toml = format!(
        "commands.harnesses.h = 'echo x/y > {{model}}'\n{}{}[experiments.e]\ntrials = 2\nvariables.models = ['small', 'large']\n",
        task("a"),
        task("b")
    );
    project.write("thunderjar.toml", format!("\u{feff}{}", toml.replace('\n', "\r\n")));
    assert_eq!(plan(&project, "")["runs"], 8);
    assert_eq!(plan(&project, "--missing")["runs"], 0, "the fingerprints differ");
}

#[test]
fn mistakes_are_refused_with_their_place_and_a_next_step() {
    let project = Project::new(&[]);
    let measurement = |value: Value| json!({ "tasks": { "t": { "measurements": [value] } } });
    let experiment = |value: Value| json!({ "experiments": { "e": value } });
    let cases = [
        (
            json!({ "experimnts": {} }),
            r#"experimnts: unknown key "experimnts"; did you mean "experiments"?"#,
        ),
        (
            measurement(json!({ "type": "grpe" })),
            r#"tasks.t.measurements[0].type: unknown value "grpe"; did you mean "grep"?"#,
        ),
        (
            measurement(json!({ "type": "command", "run": "x", "glob": "*" })),
            r#"measurements[0].glob: a "command" measurement has no such key"#,
        ),
        (
            measurement(json!({ "type": "command", "run": "x", "expectExitCode": 137 })),
            "stand for signals",
        ),
        (
            measurement(json!({ "type": "fileCreated", "glob": "src/[a" })),
            "tasks.t.measurements[0].glob: error parsing glob",
        ),
        (
            measurement(json!({ "type": "fileExists", "path": "../x" })),
            "relative to the repository's root",
        ),
        (
            measurement(
                json!({ "type": "grep", "glob": "*", "pattern": "f(", "expect": "absent" }),
            ),
            "pattern: unclosed group; fix it, or add `literal: true`",
        ),
        (
            measurement(json!({ "type": "correctness-test", "templatePath": "a" })),
            "needs `commands.testRunner`",
        ),
        (json!({ "tasks": { "t": { "measurements": [] } } }), "every run would pass"),
        (json!({ "tasks": { "t": { "timeout": "soon" } } }), "tasks.t.timeout"),
        (
            experiment(json!({ "taskId": "tt" })),
            r#"experiments.e.taskId: no task matches "tt"; did you mean "t"?"#,
        ),
        (
            experiment(json!({ "variables": { "harnesses": ["agnet"] } })),
            r#"variables.harnesses: unknown harness "agnet"; did you mean "agent"?"#,
        ),
        (experiment(json!({ "variables": { "prompts": ["nnoe"] } })), r#"did you mean "none"?"#),
        (
            experiment(json!({ "variables": { "models": [] } })),
            "experiments.e.variables.models: this list is empty",
        ),
        (experiment(json!({ "variables": { "models": ["a", "b"] } })), "never uses the model"),
        (
            experiment(json!({ "commitHash": "a1b2c3d" })),
            r#"experiments.e.commitHash: this repository has no commit "a1b2c3d""#,
        ),
        (experiment(json!({ "trials": 0 })), "experiments.e.trials"),
        (experiment(json!({ "trials": 1_000_001 })), "the limit is 1000000"),
    ];
    for (more, message) in cases {
        project.configure("true", [command("true")], more);
        project.thunderjar("run").exits(2).says(message);
    }
    assert_eq!(project.thunderjar("list batches --format json").list().len(), 0);
}

#[test]
fn a_script_that_misbehaves_is_stopped_and_named() {
    let project = Project::new(&[]);
    let nested = format!("export default {}{};", "[".repeat(50_000), "]".repeat(50_000));
    for (source, message) in [
        (
            "export default {\n  tasks: { a: {},\n a: {} } };",
            "thunderjar.config.ts:3: tasks.a: this key stands twice",
        ),
        (
            "type A = {\n a: 1 };\n\nconst b: A = missing();\nexport default b;",
            "thunderjar.config.ts:4: missing is not defined",
        ),
        ("export default {\n a: ,\n};", "thunderjar.config.ts:2:"),
        ("export default { env: { A: () => 1 } };", "env.A: a Function cannot be part of a config"),
        (
            "export default { experiments: { e: { trials: NaN } } };",
            "experiments.e.trials: NaN cannot",
        ),
        ("import fs from 'node:fs'; export default { project: fs };", "runs without Node"),
        ("import x from './absent'; export default x;", "there is no such file"),
        ("export const a = 1;", "export default defineConfig"),
        ("while (true) {}", "look for a loop that never ends"),
        ("const all = []; for (;;) all.push(new Uint8Array(1e7));", "stopped at 256 MiB"),
        (&nested, "nested too deeply"),
    ] {
        project.write("thunderjar.config.ts", source);
        project.thunderjar("list tasks").exits(2).says(message);
    }
}

#[test]
fn an_experiment_expands_to_every_combination_or_to_its_listed_arms() {
    let project = Project::new(&[]);
    project.commit(&[]);
    let task = json!({ "prompt": "Do it.", "measurements": [command("true")] });
    project.configure("true {model}", [command("true")], json!({
        "commands": { "harnesses": { "other": "true {model}" } },
        "tasks": { "fix-a": task, "fix-b": task },
        "experiments": {
            "e": { "taskIds": ["fix-*"], "trials": 3, "variables": { "models": ["m", "n"], "prompts": ["default", "none"], "commits": ["HEAD", "HEAD~"] } },
            "listed": { "taskId": "t", "arms": [{ "harness": "other", "model": "m" }, { "harness": "agent", "model": "n", "prompt": "none" }] },
        },
    }));
    assert_eq!(plan(&project, "e")["runs"], 2 * 2 * 2 * 2 * 2 * 3);
    assert_eq!(plan(&project, "e --task fix-b --trials 1")["runs"], 16);
    assert_eq!(plan(&project, "--task t")["arms"][1]["label"], "agent/none/n");
    assert_eq!(plan(&project, "--harness other --model m")["experiment"], "adhoc");
    project.thunderjar("run").exits(2).says("name the experiment to run: e, listed");
    project.thunderjar("list experiments").ok().says("e 2 16 3 96");
}

#[test]
fn a_task_folder_works_however_its_files_were_saved() {
    let project = Project::new(&[]);
    project.write("thunderjar.toml", "commands.harnesses.h = 'cp \"$THUNDERJAR_PROMPT_FILE\" got'");
    project.write("bench/tasks/copy/prompt.md", "\u{feff}\r\nCafé\r\nau lait\r\n\r\n");
    project.write("bench/tasks/copy/expected", "Café\nau lait");
    project.write(
        "bench/tasks/copy/check.sh",
        "\u{feff}#!/usr/bin/env bash\r\nset -e\r\ncmp got \"$(dirname \"$0\")/expected\"\r\n",
    );
    project.thunderjar("run --harness h").ok().says("PASSED");
}
