//! Installing a prompt, and what a harness is given.

use serde_json::json;

use crate::support::{Project, command, done};

#[test]
fn the_applications_own_prompts_stay_and_the_arms_sources_go() {
    let project = Project::new(&[
        ("prompts/app.txt", "ours\n"),
        ("prompts/a.md", "committed\n"),
        ("prompts/b.md", "other arm\n"),
        ("tools/install.sh", "exit 1\n"),
    ]);
    project.write("prompts/a.md", "as it is now\n");
    project.write("tools/install.sh", "cp \"$1\" CLAUDE.md\n");
    let result = project.grade("ls prompts; cat CLAUDE.md tools/install.sh; git status --short; touch done", [done()], json!({
        "assets": ["tools/*.sh"],
        "prompts": { "a": { "apply": "sh tools/install.sh prompts/a.md" }, "b": { "apply": "cp prompts/b.md CLAUDE.md" } },
        "experiments": { "e": { "variables": { "prompts": ["a"] } } },
    }));
    let log = project.show(&result, "log");
    assert!(
        log.contains("\napp.txt\nas it is now\nexit 1\n== harness exited with code 0"),
        "{log}"
    );
}

#[test]
fn instructions_replace_the_repositorys_own_and_none_removes_them() {
    let project = Project::new(&[("CLAUDE.md", "own\n"), ("app/AGENTS.md", "nested\n")]);
    project.write("prompts/new.md", "new\n");
    project.configure("echo $(cat CLAUDE.md app/AGENTS.md 2>/dev/null) >> \"$SHARED/seen\"; touch done", [done()], json!({
        "prompts": { "new": { "instructions": "prompts/new.md" } },
        "experiments": { "e": { "trials": 2, "variables": { "prompts": ["default", "new", "none"] } } },
    }));
    project.thunderjar("run").ok();
    assert_eq!(project.shared_lines("seen"), ["own nested", "new", "", "own nested", "new", ""]);
}

#[test]
fn a_failed_setup_or_apply_is_an_error_and_no_agent_starts() {
    let project = Project::new(&[]);
    let agent = "echo started >> \"$SHARED/launches\"";
    project.configure(
        agent,
        [done()],
        json!({ "commands": { "setup": "echo no such package; exit 4" } }),
    );
    // The base check would meet the failed setup before any run did.
    let result = project.result_of("run --no-base-check");
    assert_eq!((&result["error"]["kind"], &result["attempts"]), (&json!("setup"), &json!(1)));
    assert!(result["error"]["message"].as_str().unwrap().ends_with("no such package"));
    let more = json!({ "prompts": { "p": { "apply": "false" } }, "experiments": { "e": { "variables": { "prompts": ["p"] } } } });
    project.configure(agent, [done()], more);
    assert!(matches!(project.thunderjar("run").says("apply").code, Some(2 | 3)));
    assert!(project.shared_lines("launches").is_empty());
}

#[test]
fn the_text_and_the_model_arrive_unchanged() {
    let project = Project::new(&[]);
    let (text, model) = ("- it's \"$(touch pwned)\" `id`\nsecond line", "a b/$x:'y'");
    let agent = r#"printf '%s|' "$THUNDERJAR_PROMPT" "$(cat "$THUNDERJAR_PROMPT_FILE")" {model} "$THUNDERJAR_TASK" "$NAMED" "$(cat)" "$PWD" "$(pwd -P)" > "$SHARED/got"; touch done"#;
    let result = project.grade(
        agent,
        [command("test ! -e pwned"), done()],
        json!({
            "env": { "NAMED": "trial ${THUNDERJAR_TRIAL} costs $5" },
            "tasks": { "t": { "prompt": text } },
            "experiments": { "e": { "variables": { "models": [model] } } },
        }),
    );
    project.assert_outcome(&result, "PASS");
    let got = project.shared_lines("got").join("\n");
    let got: Vec<_> = got.split('|').collect();
    assert_eq!(got[..6], [text, text, model, "t", "trial 1 costs $5", ""]);
    assert_eq!(got[6], got[7]);
}
