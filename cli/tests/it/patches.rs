//! The patch is the agent's work: all of it, and nothing else.

use serde_json::{Value, json};

use crate::support::{Project, command, done, grep};

fn changed_files(patch: &str) -> Vec<&str> {
    patch
        .lines()
        .filter_map(|line| line.strip_prefix("diff --git ")?.rsplit(" b/").next())
        .collect()
}

/// The task is to create `path`.
fn patch_of(project: &Project, agent: &str, path: &str, more: Value) -> String {
    let result = project.grade(agent, [command(&format!("test -e {path}"))], more);
    project.assert_outcome(&result, "PASS");
    project.show(&result, "patch")
}

#[test]
fn what_setup_apply_and_services_write_is_not_the_agents() {
    let project = Project::new(&[("lock", "old\n"), (".gitignore", "done\n")]);
    project.write("prompts/rules.md", "Never write as any.\n");
    let result = project.grade("test -z \"$(git status --porcelain -- . ':!service.pid')\" && grep new lock && cat CLAUDE.md && touch done", [grep("**", "as any", "absent"), done()], json!({
        "commands": { "setup": "echo new > lock; touch generated", "beforeRun": "echo 1 > service.pid" },
        "prompts": { "rules": { "apply": "cp prompts/rules.md CLAUDE.md" } },
        "experiments": { "e": { "variables": { "prompts": ["rules"] } } },
    }));
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["diff"], json!({ "filesChanged": 0, "insertions": 0, "deletions": 0 }));
}

#[test]
fn the_patch_is_the_same_whatever_the_agent_does_to_git() {
    let project = Project::new(&[("gone", "x\n")]);
    let edit = "echo more >> README; mkdir d; printf 'a\\nb\\n' > d/new; rm gone";
    let expected = patch_of(&project, edit, "d/new", json!({}));
    assert_eq!(changed_files(&expected), ["README", "d/new", "gone"]);
    for then in [
        "git add -A",
        "git add -A && git commit -qm done",
        "git checkout -qb x && git add d && git commit -qm d",
        "rm -rf .git",
        "echo d >> .git/info/exclude",
        "git init -q d",
    ] {
        assert_eq!(
            patch_of(&project, &format!("{edit}; {then}"), "d/new", json!({})),
            expected,
            "{then}"
        );
    }
    for result in project.results() {
        assert_eq!(
            (&result["diff"], &result["exitCode"]),
            (&json!({ "filesChanged": 3, "insertions": 3, "deletions": 1 }), &json!(0))
        );
    }
}

#[test]
fn the_baselines_ignore_rules_decide() {
    let project = Project::new(&[("build/tracked", "1\n")]);
    project.commit(&[(".gitignore", "*.log\nbuild/\n"), ("logs/.gitignore", "!keep.log\n")]);
    let agent = "touch a.log logs/keep.log build/new .venv/pkg sneaky; echo 2 > build/tracked; echo sneaky >> .gitignore";
    let patch = patch_of(
        &project,
        agent,
        "sneaky",
        json!({ "commands": { "setup": "mkdir .venv && echo '*' > .venv/.gitignore" } }),
    );
    assert_eq!(changed_files(&patch), [".gitignore", "build/tracked", "logs/keep.log", "sneaky"]);
}

#[test]
fn git_applies_the_patch_with_every_kind_of_change() {
    let project = Project::new(&[
        ("script", "x\n"),
        ("moved", "\0one"),
        ("tool", "\0two"),
        ("folder/a", "a\n"),
        ("plain", "p\n"),
        ("run.bat", "one\ntwo\n"),
        (".gitattributes", "*.bat text eol=crlf\n"),
    ]);
    let agent = "chmod +x script tool; mv moved elsewhere; rm -r folder plain; echo f > folder; mkdir plain; echo i > plain/inner; ln -s script link; printf '\\0\\1\\2' > binary
                 printf 'no end' > 'café au lait'; grep -c \"$(printf '\\r')\" run.bat > returns; printf 'three\\r\\n' >> run.bat";
    std::fs::write(project.outside("p"), patch_of(&project, agent, "binary", json!({}))).unwrap();
    project.git(&["apply", "--index", project.outside("p").to_str().unwrap()]);
    let read = |path: &str| std::fs::read(project.root.join(path)).unwrap();
    assert_eq!(
        [
            read("binary"),
            read("café au lait"),
            read("folder"),
            read("plain/inner"),
            read("link"),
            read("returns")
        ],
        [&b"\0\x01\x02"[..], b"no end", b"f\n", b"i\n", b"x\n", b"2\n"]
    );
    assert_eq!(read("elsewhere"), b"\0one");
    assert!(project.git(&["ls-files", "--stage", "tool"]).starts_with("100755"));
    assert!(project.git(&["ls-files", "--stage", "script"]).starts_with("100755"));
    assert_eq!(project.git(&["diff", "--cached", "--numstat", "run.bat"]), "1\t0\trun.bat");
}

#[test]
fn a_file_past_the_limit_is_graded_but_not_stored() {
    let project = Project::new(&[]);
    let agent =
        "(yes \"$(printf '%1000s' x)\" | head -c 17000000; echo needle) > huge; echo small > small";
    let result = project.grade(agent, [grep("huge", "needle", "present")], json!({}));
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["flags"][0]["kind"], "patch-incomplete");
    assert_eq!(changed_files(&project.show(&result, "patch")), ["small"]);
}
