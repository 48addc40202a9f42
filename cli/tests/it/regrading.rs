//! `regrade`.

use serde_json::json;

use crate::support::{Project, command, grep};

#[test]
fn stored_patches_get_todays_grade_and_keep_the_earlier_one() {
    let mut project = Project::new(&[(".gitignore", "installed\n"), ("needs", ""), ("lock", "")]);
    project.set_env("API_KEY", "a-secret-value");
    let agent = "echo >> \"$SHARED/launches\"; echo $THUNDERJAR_TRIAL > needs
        case $THUNDERJAR_TRIAL in 3) sleep 1000;; 4) echo $API_KEY > leak;; esac";
    let more = json!({ "passEnv": ["API_KEY"], "timeouts": { "agent": "3s" }, "commands": { "setup": "cp needs installed; echo TODO >> lock" } });
    project.configure(agent, [command("test -s needs")], more.clone());
    project.thunderjar("run --trials 4").ok().says("Passed 3/4");

    project
        .thunderjar("regrade --experiment e")
        .ok()
        .says("neither the task nor its grader has changed");

    // The base moves on, but each patch belongs to the commit that it was made on.
    project.configure(agent, [grep("*", "TODO", "absent"), command("grep -q 2 installed")], more);
    project.commit(&[("needs", "something else")]);
    project
        .thunderjar("regrade --experiment e")
        .ok()
        .says("PASS → FAIL t")
        .says("Skipped 1 result, as a secret was masked")
        .says("Regraded 3 results; 1 changed");
    let results = project.results();
    let grades = results
        .iter()
        .map(|result| json!([result["outcome"], result["earlierGrades"][0]["outcome"]]));
    assert_eq!(
        json!(Vec::from_iter(grades)),
        json!([["FAIL", "PASS"], ["PASS", "PASS"], ["TIMEOUT", "TIMEOUT"], ["PASS", null]])
    );
    let copies = std::fs::read_dir(project.root.join("bench/results")).unwrap();
    let is_regraded = |copy: &std::fs::DirEntry| {
        std::fs::read_to_string(copy.path()).unwrap().contains("earlierGrades")
    };
    assert_eq!(copies.flatten().filter(is_regraded).count(), 3);
    assert_eq!(project.shared_lines("launches").len(), 4);
    project
        .thunderjar("compare --experiment e")
        .ok()
        .says("Passed 1/3")
        .says("1 doubtful run (1 not regraded)");
    project
        .thunderjar(&format!("show {} --log", results[0]["earlierGrades"][0]["replacedBy"]))
        .ok()
        .says("git apply");
}

#[test]
fn a_regrade_that_ends_in_error_changes_nothing() {
    let project = Project::new(&[]);
    let before = project.grade("touch done", [command("test -e done")], json!({}));
    project.configure("touch done", [command("no-such-tool")], json!({}));
    project
        .thunderjar("regrade --experiment e")
        .exits(3)
        .says("keeps its grade")
        .says("no-such-tool is missing");
    assert_eq!(project.results(), [before]);
}
