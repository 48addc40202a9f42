//! Presets, with scripts that print what the real CLIs do. `cli/tests/python` runs the real ones.

use crate::support::Server;
use serde_json::{Value, json};

use crate::support::{Project, command, done};

const AIDER_BANNER: &str =
    "printf 'Aider v0.86.2\\nModel: anthropic/claude-sonnet-4-6 with diff edit format\\n\\n'";

fn print(event: Value) -> String {
    format!("echo '{event}'")
}

fn answer(model: &str, text: &str) -> String {
    let usage = json!({ "input_tokens": 7, "output_tokens": 3 });
    print(
        json!({ "type": "assistant", "message": { "id": "m", "model": model, "usage": usage, "content": [{ "type": "text", "text": text }] } }),
    )
}

fn final_result(more: Value) -> String {
    let usage =
        json!({ "input_tokens": 300, "cache_read_input_tokens": 3000, "output_tokens": 50 });
    let mut event =
        json!({ "type": "result", "subtype": "success", "total_cost_usd": 0.25, "usage": usage });
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    print(event)
}

/// A project with one task folder, whose agent must create `done`.
fn with_cli(program: &str, steps: &[&str]) -> Project {
    let mut project = Project::new(&[
        ("bench/tasks/t/prompt.md", "Create done."),
        ("bench/tasks/t/check.sh", "test -e done"),
    ]);
    project.install(
        program,
        &format!("[ \"$1\" = --version ] && echo 9.9.9 && exit\n{}", steps.join("\n")),
    );
    project
}

fn only_result(project: &Project) -> Value {
    let [result] = &project.results()[..] else { panic!("not one result") };
    result.clone()
}

#[test]
fn a_bad_key_is_an_error_though_the_cli_exits_0_and_the_batch_can_be_resumed() {
    let server = Server::answering(|it| {
        (if it.head.contains("a-good-key") { 200 } else { 401 }, "{}".into())
    });
    let refusal = "curl -sf -H \"x-api-key: $ANTHROPIC_API_KEY\" -d {} $ANTHROPIC_BASE_URL/v1/messages && touch done || echo 'litellm.AuthenticationError: invalid x-api-key'";
    let mut project = with_cli("aider", &[AIDER_BANNER, refusal]);
    project.set_env("ANTHROPIC_BASE_URL", &server.url);
    project.set_env("ANTHROPIC_API_KEY", "a-bad-key");
    project
        .thunderjar("run -j 1 --harness aider --model sonnet --trials 4")
        .exits(3)
        .says("check $ANTHROPIC_API_KEY");
    let result = only_result(&project);
    assert_eq!([&result["outcome"], &result["error"]["kind"]], ["ERROR", "authentication"]);

    project.set_env("ANTHROPIC_API_KEY", "a-good-key");
    project.thunderjar(&format!("resume {}", result["batchId"])).ok().says("Passed 4/4");
}

#[test]
fn a_rate_limit_is_retried_and_the_spend_covers_both_attempts() {
    let limited =
        final_result(json!({ "is_error": true, "api_error_status": 429, "result": "Slow down" }));
    let second_time = format!("mkdir \"$SHARED/once\" && {limited} && exit; touch done");
    let project = with_cli("claude", &[&second_time, &final_result(json!({}))]);
    project.configure("true", [command("true")], json!({ "tasks": null }));
    project.thunderjar("run --harness claude-code").ok();
    let result = only_result(&project);
    assert_eq!(
        json!([result["outcome"], result["attempts"], result["spentUsd"]]),
        json!(["PASS", 2, 0.5])
    );
}

#[test]
fn an_agent_that_only_writes_about_a_429_is_graded() {
    let words = "echo 'litellm.RateLimitError: 429 is what your code gets'";
    let project =
        with_cli("aider", &[AIDER_BANNER, words, "echo 'Tokens: 1.2k sent, 20 received.'"]);
    project.thunderjar("run --harness aider").ok();
    let result = only_result(&project);
    assert_eq!(
        json!([result["outcome"], result["attempts"], result["usage"]["costEstimated"]]),
        json!(["FAIL", 1, true])
    );
}

#[test]
fn correct_work_passes_whatever_the_exit_code_and_another_model_is_flagged() {
    let project =
        with_cli("claude", &[&answer("claude-haiku-4-5", "Done."), "touch done", "exit 1"]);
    project
        .thunderjar("run --harness claude-code --model claude-opus-4-8")
        .ok()
        .says("claude-haiku-4-5 answered, not claude-opus-4-8");
    let result = only_result(&project);
    assert_eq!(
        json!([result["outcome"], result["exitCode"], result["harnessVersion"]]),
        json!(["PASS", 1, "9.9.9"])
    );
    assert!(project.show(&result, "transcript").contains("2. agent\n   Done."));
}

#[test]
fn denied_tools_and_no_change_is_an_error_that_names_the_flag() {
    let denied = final_result(json!({ "permission_denials": [{ "tool_name": "Write" }] }));
    let project = with_cli("claude", &[&answer("m", "May I?"), &denied]);
    project
        .thunderjar("run --harness claude-code")
        .exits(3)
        .says("give its command `--permission-mode bypassPermissions");
}

#[test]
fn a_cli_that_floods_its_output_and_never_exits_is_graded_with_its_usage() {
    let flood = "head -c 40000000 /dev/zero | tr '\\0' x; echo";
    let project =
        with_cli("claude", &["touch done", flood, &final_result(json!({})), "sleep 1000"]);
    project.thunderjar("run --harness claude-code").ok();
    let result = only_result(&project);
    project.assert_outcome(&result, "PASS");
    assert_eq!(
        json!([result["usage"]["cacheReadTokens"], result["usage"]["costUsd"]]),
        json!([3000, 0.25])
    );
}

#[test]
fn a_custom_harness_reports_its_tokens_and_the_config_prices_them() {
    let project = Project::new(&[]);
    let agent = r#"touch done; echo '{"inputTokens": 1000000, "outputTokens": 500000}' > "$THUNDERJAR_USAGE_FILE" # {model}"#;
    let more = json!({ "prices": { "own": { "input": 2, "output": 10 } }, "experiments": { "e": { "variables": { "models": ["own"] } } } });
    let usage = &project.grade(agent, [done()], more)["usage"];
    assert_eq!(
        json!([usage["costUsd"], usage["costEstimated"], usage["turns"]]),
        json!([7.0, true, null])
    );
}

#[test]
fn what_cannot_work_is_refused_before_any_run() {
    let mut project = with_cli("claude", &["touch done"]);
    project
        .thunderjar("run --harness claude-code,codex --model sonnet")
        .exits(2)
        .says("codex cannot run sonnet");
    project.thunderjar("run --harness claude").exits(2).says("did you mean \"claude-code\"?");
    project.configure("true", [command("true")], json!({ "tasks": null }));
    project.thunderjar("run --harness agent --model a,b").exits(2).says("never uses the model");
    project.set_env("PATH", project.outside("programs").display());
    project
        .thunderjar("run --harness claude-code,gemini --sandbox none")
        .exits(2)
        .says("npm install -g @google/gemini-cli");
    assert!(project.results().is_empty());
}

#[test]
fn prompts_that_can_make_no_difference_are_pointed_out_first() {
    let project = with_cli("codex", &[]);
    project.commit(&[("prompts/a.md", "Same."), ("prompts/b.md", "Same.")]);
    let prompts = json!({ "a": { "apply": "cp prompts/a.md CLAUDE.md" }, "b": { "apply": "cat prompts/b.md > CLAUDE.md" } });
    project.configure("true", [command("true")], json!({ "tasks": null, "prompts": prompts }));
    project
        .thunderjar("run --harness codex --prompt a,b --dry-run")
        .ok()
        .says("prompts a and b leave the same files")
        .says("prompt a changes only CLAUDE.md, which codex does not read");
}

#[test]
fn task_folders_give_a_scoreboard_with_no_config_and_leave_the_checkout_clean() {
    let mut project =
        with_cli("claude", &["test -e bench/tasks || touch done", &final_result(json!({}))]);
    project.install("aider", &format!("{AIDER_BANNER}; echo note > .aider.input.history"));
    project.install(
        "agent",
        &format!("echo one > done; {}", print(json!({ "type": "result", "result": "Done." }))),
    );
    project.commit(&[
        ("bench/tasks/u/prompt.md", "Write one."),
        ("bench/tasks/u/check.sh", "#!/bin/bash\ngrep -q one done"),
    ]);
    project
        .thunderjar("run --harness claude-code,aider,cursor --model sonnet")
        .ok()
        .says("claude-code/sonnet aider/sonnet cursor/sonnet")
        .says("t PASS FAIL PASS")
        .says("u FAIL FAIL PASS");
    let csv = project.thunderjar("export --format csv --task u").ok().stdout;
    let columns = |line: &str| {
        line.split(',')
            .enumerate()
            .filter(|(at, _)| *at < 7 && *at != 3)
            .map(|(_, cell)| cell)
            .collect::<Vec<_>>()
            .join(",")
    };
    assert_eq!(
        Vec::from_iter(csv.lines().skip(1).map(columns)),
        ["claude-code,u,0,1,0,0", "aider,u,0,0,0,0", "cursor,u,1,1,1,0"]
    );
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn doctor_names_what_is_missing_and_its_smoke_test_stores_nothing() {
    let mut project =
        with_cli("claude", &["echo hello > smoke-test.txt", &final_result(json!({}))]);
    project
        .thunderjar("doctor --harness claude-code")
        .exits(1)
        .says("9.9.9, but no credential; set ANTHROPIC_API_KEY");
    project.set_env("ANTHROPIC_API_KEY", "a-dummy-key");
    project
        .thunderjar("doctor --harness claude-code --smoke")
        .ok()
        .says("✓ smoke claude-code wrote the file");
    assert!(project.results().is_empty());
}

#[test]
fn an_error_that_nobody_has_seen_before_is_not_graded_but_a_turn_limit_is() {
    for (ending, outcome) in [
        (json!({ "is_error": true, "result": "API Error: the flux ran dry" }), "ERROR"),
        (json!({ "is_error": true, "subtype": "error_max_turns" }), "FAIL"),
    ] {
        let steps = [&answer("m", "Looking."), "touch notes", &final_result(ending), "exit 1"];
        let project = with_cli("claude", &steps);
        project.assert_outcome(&project.result_of("run --harness claude-code"), outcome);
    }
}

#[test]
fn a_custom_harness_reports_an_error_in_its_usage_file() {
    for (error, kind) in [("quota", "quota-spent"), ("its index was away", "harness-failed")] {
        let agent = format!(
            r#"touch notes; echo '{{"costUsd": 2, "error": "{error}"}}' > $THUNDERJAR_USAGE_FILE"#
        );
        let result = Project::new(&[]).grade(&agent, [done()], json!({}));
        assert_eq!(
            json!([result["error"]["kind"], result["usage"]["costUsd"]]),
            json!([kind, 2.0])
        );
        assert!(result["error"]["message"].as_str().unwrap().contains(error));
    }
}

#[test]
fn an_error_in_the_usage_file_stands_beside_a_bad_figure() {
    let agent =
        r#"touch notes; echo '{"turns": "3", "error": {"code": 1}}' > $THUNDERJAR_USAGE_FILE"#;
    assert_eq!(Project::new(&[]).grade(agent, [done()], json!({}))["outcome"], "ERROR");
}

#[test]
fn cursor_finds_the_files_beside_its_program() {
    let mut project = with_cli("unused", &[]);
    let version = project.home.join(".local/share/cursor-agent/versions/2026.12.01");
    let wrapper =
        "#!/bin/sh\nhere=$(dirname \"$(realpath \"$0\")\"); exec \"$here/node\" \"$here/index.js\"";
    project.write(version.join("cursor-agent"), wrapper);
    project.write(version.join("node"), "#!/bin/sh\n. \"$1\"");
    project.write(version.join("index.js"), format!("touch done; {}", final_result(json!({}))));
    let bin = project.home.join(".local/bin");
    std::fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(version.join("cursor-agent"), bin.join("agent")).unwrap();
    project.set_env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    project.assert_outcome(&project.result_of("run --harness cursor"), "PASS");
}

#[test]
fn a_transcript_keeps_the_order_the_failures_and_the_end_of_long_output() {
    let said = |role, content| {
        print(json!({ "type": role, "message": { "id": "m", "content": content } }))
    };
    let call =
        |id| json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": id } });
    let text = |text| json!({ "type": "text", "text": text });
    let long = format!("{} the last line", "x".repeat(100_000));
    let results = json!([
        { "type": "tool_result", "tool_use_id": "call-b", "content": long, "is_error": true },
        { "type": "tool_result", "tool_use_id": "call-a", "content": "result-a" },
    ]);
    let calls =
        json!([text("Before."), text("Apart."), call("call-a"), call("call-b"), text("After.")]);
    let project = with_cli(
        "claude",
        &[&said("assistant", calls), &said("user", results), &final_result(json!({}))],
    );
    let shown = project.show(&project.result_of("run --harness claude-code"), "transcript");
    let mut rest = shown.as_str();
    for part in
        ["Before.\n", "Apart.", "call-a", "result-a", "failed", "call-b", "the last line", "After."]
    {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part} in its place: {shown}")).1;
    }
}

#[test]
fn a_cli_that_hangs_before_it_asks_its_model_has_not_timed_out() {
    let project = with_cli("codex", &["sleep 1000"]);
    project.write("bench/tasks/t/task.toml", "timeout = '1s'");
    project.thunderjar("run --harness codex").exits(3).says("before any model answered");
}
