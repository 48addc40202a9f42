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

#[test]
fn current_and_from_bring_a_whole_set_up_to_an_old_base() {
    let project =
        Project::new(&[("tools/lint.sh", "old-lint\n"), (".claude/rules/old.md", "old-rule\n")]);
    let base = project.git(&["rev-parse", "HEAD"]);
    project.git(&["rm", "-qr", ".claude"]);
    project.write("AGENTS.md", "\u{feff}@docs/règles.md\r\n");
    std::os::unix::fs::symlink("AGENTS.md", project.root.join("CLAUDE.md")).unwrap();
    let hooks = r#"{"hooks": ["$CLAUDE_PROJECT_DIR/tools/hook.sh", "sh tools/lint.sh"]}"#;
    project.commit(&[
        ("docs/règles.md", "committed\n"),
        ("docs/other.md", "unnamed\n"),
        (".claude/settings.json", hooks),
        (".claude/agents/helper.md", "helper\n"),
        ("tools/hook.sh", "#!/bin/sh\necho hook"),
        ("tools/lint.sh", "new-lint\n"),
    ]);
    project.write("docs/règles.md", "edited\n");
    let agent = r#"echo $(grep -c @docs CLAUDE.md; cat docs/* .claude/*/* tools/lint.sh; tools/hook.sh) >> "$SHARED/$THUNDERJAR_MODEL"; touch done # {model}"#;
    let arm =
        |prompt| json!({ "harness": "agent", "prompt": prompt, "model": format!("with-{prompt}") });
    project.configure(agent, [done()], json!({
        "prompts": { "head": { "from": "HEAD" } },
        "experiments": { "e": { "commitHash": base, "arms": (["none", "default", "current", "head"].map(arm)) } },
    }));
    project.thunderjar("run").ok();
    assert_eq!(
        ["none", "default", "current", "head"]
            .map(|prompt| project.shared_lines(&format!("with-{prompt}")).concat()),
        [
            "old-lint",
            "old-rule old-lint",
            "1 edited helper old-lint hook",
            "1 committed helper old-lint hook"
        ]
    );
}

#[test]
fn tasks_on_which_two_prompts_leave_the_same_files_do_not_dilute_their_comparison() {
    let project = Project::new(&[]);
    let old = project.git(&["rev-parse", "HEAD"]);
    let new = project.commit(&[("CLAUDE.md", "Make done.\n")]);
    let task = |number| {
        let base = if number < 2 { &new } else { &old };
        (
            format!("t{number}"),
            json!({ "prompt": "Do it.", "commitHash": base, "measurements": [done()] }),
        )
    };
    let mut tasks = serde_json::Map::from_iter((0..6).map(task));
    tasks.insert("t".into(), json!(null));
    project.configure(
        "cp CLAUDE.md done || touch tried",
        [done()],
        json!({
            "tasks": tasks,
            "experiments": { "e": { "variables": { "prompts": ["none", "default"] } } },
        }),
    );
    project
        .thunderjar("run --dry-run")
        .ok()
        .says("prompts none and default leave the same files on 4 of 6 tasks");
    project.thunderjar("run --trials 12 --until-settled -j 2").ok().says("the same files");
    let comparison = project.thunderjar("compare --experiment e --format json").json();
    assert_eq!(comparison["comparisons"][0]["verdict"], "better", "{comparison:#}");
    assert!(project.results().len() < 6 * 2 * 12);
}

#[test]
fn instructions_that_give_away_a_fix_are_pointed_out() {
    let project = Project::new(&[("lib.py", "def read_rows(): pass\n")]);
    let base = project.git(&["rev-parse", "HEAD"]);
    let solution = project.commit(&[("lib.py", "def read_rows(): strip_bom()\n"), ("done", "")]);
    project.configure(
        "true",
        [done()],
        json!({
            "tasks": { "t": { "commitHash": base, "solution": solution } },
            "experiments": { "e": { "variables": { "prompts": ["none", "current"] } } },
        }),
    );
    project.write("CLAUDE.md", "Use read_rows for files.\n");
    assert!(!project.thunderjar("run --dry-run").ok().stderr.contains("give away"));
    project.write("CLAUDE.md", "read_rows must call `strip_bom` first.\n");
    project
        .thunderjar("run --dry-run")
        .ok()
        .says("may give away the fix of 1 of 1 task (t): CLAUDE.md has \"strip_bom\"");
}

#[test]
fn current_takes_ignored_instructions_but_no_secret_and_none_of_todays_code() {
    let project = Project::new(&[("requirements.txt", "old\n")]);
    let base = project.git(&["rev-parse", "HEAD"]);
    project.commit(&[
        (".gitignore", ".env\n.claude/\n"),
        (".env.example", ""),
        (".mcp.json", r#"{"args": ["--env-file", ".env"]}"#),
        ("CLAUDE.md", "See @requirements.txt, @src/slug.js and @docs/guide.md\n"),
        ("requirements.txt", "new\n"),
        ("src/slug.js", "answer\n"),
        ("docs/guide.md", "guide\n"),
    ]);
    for path in
        [".env", ".claude/plans/fix.md", ".claude/skills/a/.env", ".claude/settings.local.json"]
    {
        project.write(path, "private\n");
    }
    project.write(".claude/skills/a/SKILL.md", "skill\n");
    let agent = "find .claude .env docs src requirements.txt -type f | xargs cat > $SHARED/seen; touch done";
    project.grade(
        agent,
        [done()],
        json!({
            "prompts": { "other": { "instructions": "docs/guide.md" } },
            "experiments": { "e": { "commitHash": base, "variables": { "prompts": ["current"] } } },
        }),
    );
    assert_eq!(project.shared_lines("seen"), ["skill", "guide", "old"]);
}

#[test]
fn a_copy_of_a_link_or_of_a_submodule_is_the_same_set_up() {
    let shared = Project::new(&[("one.md", "A rule.\n")]);
    let project =
        Project::new(&[("AGENTS.md", "Rules.\n"), (".agents/skills/a/SKILL.md", "A skill.\n")]);
    project.git(&["submodule", "add", shared.root.to_str().unwrap(), ".claude/rules"]);
    for (link, target) in [("CLAUDE.md", "AGENTS.md"), (".claude/skills", "../.agents/skills")] {
        std::os::unix::fs::symlink(target, project.root.join(link)).unwrap();
    }
    project.commit(&[]);
    project.configure(
        "cat CLAUDE.md .claude/skills/a/* .claude/rules/one.md && touch done",
        [done()],
        json!({
            "prompts": { "head": { "from": "HEAD" } },
            "experiments": { "e": { "variables": { "prompts": ["default", "current", "head"] } } },
        }),
    );
    let said = project.thunderjar("run").ok().says("default and current leave the same files");
    said.says("default and head leave the same files");
    let results = project.results();
    let files = |result: &serde_json::Value| result["treatment"]["files"].clone();
    assert!(
        results.iter().all(|it| it["outcome"] == "PASS" && files(it) == files(&results[0])),
        "{results:#?}"
    );
}

#[test]
fn an_apply_is_tried_on_each_base_as_that_is() {
    let project =
        Project::new(&[("CLAUDE.md", "a\n"), ("docs/rules.md", "a\n"), ("part", "a file\n")]);
    let same = project.git(&["rev-parse", "HEAD"]);
    project.git(&["rm", "-q", "part"]);
    let other = project.commit(&[("docs/rules.md", "b\n"), ("part/inner", "a folder\n")]);
    let task = |base| json!({ "prompt": "Do it.", "commitHash": base, "measurements": [done()] });
    project.configure("true", [done()], json!({
        "tasks": { "t": task(&same), "u": task(&other), "v": task(&same) },
        "prompts": { "built": { "apply": "mkdir out && cp docs/*.md CLAUDE.md && if test -d part; then touch out/x; fi" } },
        "experiments": { "e": { "variables": { "prompts": ["default", "built"] } } },
    }));
    project.thunderjar("run --dry-run").ok().says("leave the same files on 2 of 3 tasks (t");
}
