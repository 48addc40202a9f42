//! A hidden check sees the baseline plus the patch.

use serde_json::json;

use super::{check, grade_of};
use crate::support::{Project, command};

#[test]
fn work_in_ignored_files_counts_only_if_the_task_keeps_them() {
    let project = Project::new(&[(".gitignore", "node_modules\n")]);
    let agent = "echo right > node_modules/dep; echo 1 > ~/mine; echo 1 > $TMPDIR/mine";
    let measurements = || {
        let hidden =
            check(&project, "grep right node_modules/dep && test ! -e ~/mine -a ! -e $TMPDIR/mine");
        [hidden, command("grep right node_modules/dep && test -e ~/mine")]
    };
    let mut more =
        json!({ "commands": { "setup": "mkdir node_modules; echo wrong > node_modules/dep" } });
    let result = project.grade(agent, measurements(), more.clone());
    assert_eq!(grade_of(&result), "FAIL ignored-files-mattered");
    assert_eq!(result["measurements"][1]["result"], "SKIPPED");

    more["keep"] = json!(["node_modules"]);
    let result = project.grade(agent, measurements(), more);
    assert_eq!(grade_of(&result), "PASS");
    assert!(project.show(&result, "patch").ends_with("-wrong\n+right\n"));
}

#[test]
fn a_runner_that_the_agent_removed_is_back() {
    let project = Project::new(&[(".gitignore", "tools\n")]);
    let more = json!({ "commands": { "setup": "mkdir tools; echo 'test -e done' > tools/run" } });
    let result = project.grade("touch done; rm -r tools", [check(&project, "sh tools/run")], more);
    assert_eq!(grade_of(&result), "PASS");
}

#[test]
fn a_hidden_check_gets_fresh_services_that_start_on_the_patch() {
    let project = Project::new(&[("schema", "old\n")]);
    let hooks = json!({ "commands": {
        "beforeRun": "echo start >> \"$SHARED/hooks\"; cp schema ~/db; ! grep broken schema",
        "afterRun": "echo stop >> \"$SHARED/hooks\"",
    } });
    let grade =
        |agent| grade_of(&project.grade(agent, [check(&project, "grep new ~/db")], hooks.clone()));
    assert_eq!(grade("echo new > schema"), "PASS");
    assert_eq!(project.shared_lines("hooks"), ["start", "stop"].repeat(4));
    assert_eq!([grade("echo new > ~/db"), grade("echo new broken > schema")], ["FAIL"; 2]);
}

#[test]
fn setup_runs_again_for_new_dependencies_with_no_secret_and_no_release_of_the_project() {
    let mut project = Project::new(&[
        (".gitignore", "node_modules\n"),
        ("package.json", r#"{ "name": "calc" }"#),
        ("wanted", ""),
    ]);
    project.set_env("TOKEN", "swordfish");
    let install = r#"mkdir -p node_modules ~/.npm/_cacache; echo "${TOKEN:+secret}" >> "$SHARED/tokens"
        for name in $(cat wanted); do test $name != bogus || exit 1; touch ~/.npm/_cacache/$name
        mkdir node_modules/$name; echo "{ \"name\": \"${name#as-}\" }" > node_modules/$name/package.json; done"#;
    let more = json!({ "setupPassEnv": ["TOKEN"], "commands": { "setup": format!("{install} # wanted\n: wanted") } });
    let grade = |agent: &str| {
        project.grade(agent, [check(&project, "ls node_modules | grep .")], more.clone())
    };

    assert_eq!(grade_of(&grade("echo plus > wanted")), "PASS");
    assert_eq!(project.shared_lines("tokens"), ["secret", ""]);
    let cached =
        project.program("find").arg(&project.home).args(["-path", "*/downloads/*/plus"]).output();
    assert_eq!(cached.unwrap().stdout, b"");
    for (agent, detail) in [
        ("echo as-calc > wanted", "a published copy of this very project: node_modules/as-calc"),
        ("echo plus bogus > wanted", "with the patch, setup exited with code 1"),
    ] {
        let result = grade(agent);
        assert!(
            result["measurements"][0]["detail"].as_str().unwrap().contains(detail),
            "{result:#}"
        );
    }
}

#[test]
fn a_fix_that_an_install_script_writes_into_the_source_does_not_count() {
    let project = Project::new(&[("install.sh", ""), ("old.js", ""), ("edited.js", "")]);
    let agent =
        "echo own > edited.js; echo 'echo fetched | tee old.js edited.js > installed' > install.sh";
    let hidden =
        check(&project, "grep fetched installed && grep own edited.js && test ! -s old.js");
    let result =
        project.grade(agent, [hidden], json!({ "commands": { "setup": "sh install.sh" } }));
    project.assert_outcome(&result, "PASS");
}

#[test]
fn a_setup_that_needs_its_secret_is_not_the_patchs_failure() {
    let mut project = Project::new(&[("package.json", r#"{ "version": "1" }"#)]);
    project.set_env("TOKEN", "swordfish");
    let more = json!({ "setupPassEnv": ["TOKEN"], "commands": { "setup": "test -n \"$TOKEN\"" } });
    let grade =
        |agent| grade_of(&project.grade(agent, [check(&project, "test -e done")], more.clone()));
    assert_eq!(grade("echo [] > package.json; touch done"), "PASS setup-not-repeated");
    assert_eq!(grade("echo [] > package.json"), "not-graded setup-not-repeated");
    assert_eq!(grade("sed -i s/1/2/ package.json"), "FAIL");
}

#[test]
fn test_settings_in_a_manifest_are_put_back_and_its_other_edits_stay() {
    let project = Project::new(&[("package.json", r#"{ "scripts": { "test": "all" } }"#)]);
    let agent = r#"echo '{ "type": "module", "scripts": { "test": "few" } }' > package.json"#;
    let hidden = check(&project, "grep all package.json && grep module package.json");
    let result = project.grade(agent, [hidden, command("grep few package.json")], json!({}));
    assert_eq!(grade_of(&result), "PASS test-settings-edited");
}

#[test]
fn a_check_that_only_its_exit_code_decides_is_named_before_any_agent_starts() {
    let project = Project::new(&[]);
    project.configure("true", [check(&project, "make test\n")], json!({}));
    project
        .thunderjar("run --dry-run")
        .ok()
        .says("the exit code alone decides a hidden check of t");
    project.configure("true", [check(&project, "cd app\nnpx mocha\n")], json!({}));
    assert!(!project.thunderjar("run --dry-run").ok().stderr.contains("exit code"));
}

#[test]
fn a_run_looks_like_a_developers_checkout() {
    let project = Project::new(&[]);
    let agent = r#"echo "$PWD $HOME $(getent passwd $(id -u) | cut -d: -f6)" >> "$SHARED/paths"
        cd "$TMPDIR" && git init -q r && git -C r commit -q --allow-empty -m x && test -n "$USER" && cd - && touch done"#;
    project.configure(agent, [command("test -e done")], json!({}));
    project.thunderjar("run --trials 4 -j 2").ok().says("4 passed");
    let paths = project.shared_lines("paths");
    assert!(paths.iter().all(|line| !line.contains("/.")), "{paths:?}");
    if project.results()[0]["sandbox"] == "bubblewrap" {
        assert_eq!(paths, ["/sandbox/work /sandbox/home /sandbox/home"; 4]);
    }
}

#[test]
fn a_file_that_git_would_reencode_is_refused() {
    let project = Project::new(&[("a.txt", "é\n")]);
    project.write(".gitattributes", "*.txt working-tree-encoding=ISO-8859-1\n");
    project.commit(&[]);
    project.configure("touch done", [command("test -e done")], json!({}));
    project.thunderjar("run").exits(2).says("a.txt has a `working-tree-encoding`");
    let result =
        project.grade("touch done", [command("test -e done")], json!({ "hide": ["a.txt"] }));
    assert_eq!(grade_of(&result), "PASS");
}

#[test]
fn a_repository_of_another_format_is_refused_with_a_way_out() {
    let project = Project::new(&[]);
    project.configure("touch done", [command("test -e done")], json!({}));
    project.git(&["config", "core.repositoryformatversion", "1"]);
    project.git(&["config", "extensions.partialClone", "origin"]);
    project.thunderjar("run").exits(2).says("git config --unset extensions.partialClone");
    project.git(&["config", "remote.origin.promisor", "true"]);
    project.git(&["config", "--unset", "extensions.partialClone"]);
    project.thunderjar("run").ok();

    let project = Project::new(&[]);
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.git(&["init", "-q", "--object-format=sha256"]);
    project.commit(&[]);
    project.thunderjar("init").exits(2).says("SHA-256").says("git fast-export");
}
