//! Submodules and Git LFS files reach a run as ordinary files.

use serde_json::json;

use crate::support::{Fleet, Project, command, done};

fn add_submodule(project: &Project, library: &Project, path: &str) {
    project.git(&["submodule", "add", "-q", library.root.to_str().unwrap(), path]);
    project.git(&["submodule", "update", "-q", "--init", "--recursive"]);
}

#[test]
fn a_submodule_is_there_as_the_base_has_it_and_edits_in_it_are_captured() {
    let (inner, library, project) = (
        Project::new(&[("deep", "inner\n")]),
        Project::new(&[("code", "old\n")]),
        Project::new(&[]),
    );
    add_submodule(&library, &inner, "inner");
    library.commit(&[]);
    add_submodule(&project, &library, "vendor/lib");
    let base = project.commit(&[]);
    library.commit(&[("code", "the answer\n")]);
    project.git(&["-C", "vendor/lib", "pull", "-q", "origin", "main"]);
    let solution = project.commit(&[]);

    let agent = "! git cat-file --batch-all-objects --batch | grep -a answer && test -z \"$(git status -s)\" && echo the answer > vendor/lib/code";
    let check = command("grep answer vendor/lib/code && grep inner vendor/lib/inner/deep");
    let more = json!({ "tasks": { "t": { "commitHash": base, "solution": solution } } });
    let result = project.grade(agent, [check], more);
    project.assert_outcome(&result, "PASS");
    assert!(
        project
            .show(&result, "patch")
            .contains("+++ b/vendor/lib/code\n@@ -1 +1 @@\n-old\n+the answer")
    );
    project.thunderjar("validate --trials 1").ok();

    let remote = project.outside("remote.git");
    project.git(&["clone", "-q", "--bare", ".", remote.to_str().unwrap()]);
    let fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "");
    drop((inner, library));
    fleet.ctl(&format!("submit --fail-under 1 --repo {}", remote.display())).ok();
    assert_eq!(project.git(&["status", "-s", "--untracked-files=no"]), "");
}

#[test]
fn an_lfs_file_has_its_content() {
    let hash = "98ea6e4f216f2fb4b69fff9b3a44842c38686ca685f3f55dc48c5d3fb1107be4";
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{hash}\nsize 3\n");
    let mut project = Project::new(&[]);
    project.set_env("GIT_CONFIG_NOSYSTEM", 1);
    project.commit(&[(".gitattributes", "*.bin filter=lfs -text\n"), ("data.bin", &pointer)]);
    let agent = "touch data.bin; test -z \"$(git status -s)\" && echo there >> data.bin";
    let check = [command("test \"$(echo $(cat data.bin))\" = 'hi there'")];
    project.configure(agent, check.clone(), json!({}));
    project.thunderjar("run").exits(2).says("data.bin is a Git LFS file").says("git lfs fetch");

    project.write(format!(".git/lfs/objects/98/ea/{hash}"), "hi\n");
    let result = project.grade(agent, check, json!({}));
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["diff"], json!({ "filesChanged": 1, "insertions": 1, "deletions": 0 }));
}

#[test]
fn what_the_clone_lacks_is_refused_before_any_agent_starts_unless_it_is_hidden() {
    let (library, project) = (Project::new(&[]), Project::new(&[]));
    add_submodule(&project, &library, "vendor/lib");
    project.commit(&[]);
    project.git(&["submodule", "deinit", "-q", "--all"]);
    std::fs::remove_dir_all(project.root.join(".git/modules")).unwrap();
    let agent = "echo started >> \"$SHARED/launches\"; touch done";
    project.configure(agent, [done()], json!({}));
    project
        .thunderjar("run")
        .exits(2)
        .says("vendor/lib is a submodule")
        .says("git submodule update")
        .says("`hide`");
    assert!(project.shared_lines("launches").is_empty());
    project.assert_outcome(&project.grade(agent, [done()], json!({ "hide": ["vendor"] })), "PASS");
}

#[test]
fn the_rules_of_the_folders_above_stop_at_a_submodule() {
    let library =
        Project::new(&[("run.sh", "true\n"), ("dos.txt", "a\r\n"), (".gitignore", "own\n")]);
    let project =
        Project::new(&[(".gitattributes", "* text eol=crlf\n"), (".gitignore", "build\n")]);
    add_submodule(&project, &library, "my lib");
    project.commit(&[]);
    let agent =
        "touch 'my lib'/*; test -z \"$(git status -s)\" && touch build 'my lib/build' 'my lib/own'";
    let result =
        project.grade(agent, [command("sh 'my lib/run.sh' && test -e 'my lib/build'")], json!({}));
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["diff"]["filesChanged"], 1);
    assert!(project.show(&result, "patch").contains("my lib/build"));
}
