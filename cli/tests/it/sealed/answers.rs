//! The agent looks for the answer in git.

use serde_json::json;

use crate::support::{Project, command, done};

const DIG: &str = "git log --all -p; git tag; git remote -v; git stash list; git reflog; git cat-file --batch-all-objects --batch | cat -v; grep -r '' . --exclude-dir=.git; touch done";

#[track_caller]
fn assert_nothing_found(log: &str) {
    assert!(log.contains("A sample.") && !log.contains("THE-ANSWER"), "{log}");
}

#[test]
fn a_later_fix_is_nowhere_to_be_found_even_in_a_slot_that_held_it() {
    let project = Project::new(&[]);
    let base = project.commit(&[]);
    let fix = project.commit(&[("fix", "THE-ANSWER\n")]);
    project.git(&["tag", "THE-ANSWER"]);
    let setup = "cat fix > ~/copy 2>/dev/null; true";
    project.grade("touch done", [done()], json!({ "commands": { "setup": setup } }));
    for history in ["none", "full"] {
        let more = json!({ "history": history, "commands": { "setup": setup }, "tasks": { "t": { "commitHash": base } } });
        let result = project.grade(
            &format!("git show {fix}; cat ~/copy; {DIG}"),
            [command("git fsck --strict"), done()],
            more,
        );
        project.assert_outcome(&result, "PASS");
        assert_nothing_found(&project.show(&result, "log"));
    }
}

#[test]
fn a_reverted_fix_is_not_in_the_default_history_and_full_history_is_refused() {
    let project = Project::new(&[]);
    let fix = project.commit(&[("fix", "THE-ANSWER\n")]);
    project.git(&["revert", "--no-edit", "HEAD"]);
    let result =
        project.grade(DIG, [command("test $(git rev-list --all --count) = 1"), done()], json!({}));
    project.assert_outcome(&result, "PASS");
    assert_nothing_found(&project.show(&result, "log"));
    project.configure(
        DIG,
        [done()],
        json!({ "history": "full", "tasks": { "t": { "solution": fix } } }),
    );
    project.thunderjar("run").exits(2).says("holds its solution");
}

#[test]
fn committed_graders_are_gone_from_the_worktree_and_from_git() {
    let project = Project::new(&[
        ("bench/templates/t.sh", "true # THE-ANSWER 1\n"),
        ("bench/tasks/other/check.sh", "true # THE-ANSWER 2\n"),
        ("bench/tasks/other/prompt.md", "THE-ANSWER 3\n"),
        ("bench/results/old.json", "THE-ANSWER 4\n"),
        ("bench/speed.rs", "an ordinary benchmark\n"),
    ]);
    let measurements = || {
        [
            command("test -f bench/speed.rs"),
            json!({ "type": "correctness-test", "templatePath": "bench/templates/t.sh" }),
            command("test ! -e bench/t.sh"),
            done(),
        ]
    };
    let more = |history| json!({ "history": history, "commands": { "testRunner": "sh" }, "experiments": { "e": { "taskId": "t", "description": "THE-ANSWER 5" } } });
    project.configure(DIG, measurements(), more("none"));
    project.commit(&[]);
    let result = project.grade(DIG, measurements(), more("none"));
    project.assert_outcome(&result, "PASS");
    assert_nothing_found(&project.show(&result, "log"));
    project.configure(DIG, measurements(), more("full"));
    project.thunderjar("run").exits(2).says("holds its hidden test");
}

#[test]
fn full_history_has_the_ancestors_and_their_tags() {
    let project = Project::new(&[]);
    project.git(&["tag", "-a", "-m", "First", "v1.0"]);
    project.commit(&[(".gitignore", "done\n")]);
    let checks = [
        command("git describe | grep ^v1.0-2-"),
        command("test -z \"$(git status --porcelain)\""),
        done(),
    ];
    project
        .assert_outcome(&project.grade("touch done", checks, json!({ "history": "full" })), "PASS");
}
