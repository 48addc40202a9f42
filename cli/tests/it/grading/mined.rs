//! Which files of a fix are its tests'.

use std::fs;

use serde_json::json;

use super::{RUNNER, grade_of};
use crate::support::Project;

#[test]
fn hidden_files_are_those_that_the_tests_need_and_a_refresh_renews_an_old_task() {
    let project = Project::new(&[
        ("run.sh", &RUNNER.replace("$THUNDERJAR_JUNIT", "$1")),
        ("app.sh", "require() { . \"./$1.sh\"; }\nrequire 'route_spec'\ncat 'words/en.txt'\n"),
        ("route_spec.sh", "true\n"),
        ("words/en.txt", "hi\n"),
        ("tests/old.sh", "# 'starts'\nsh app.sh"),
    ]);
    project.write("words/en.txt", "hello\n");
    project.write("expected/all.out", "/\nhello\n");
    project.write("route_spec.sh", "echo /\n");
    project
        .write("app.sh", fs::read_to_string(project.root.join("app.sh")).unwrap() + "# Greets.\n");
    project.write("tests/new.sh", "# 'greets'\nsh app.sh | cmp - 'expected/all.out'");
    project.git(&["add", "--all"]);
    project.git(&["commit", "-qm", "Print the route, and say hello"]);
    let harnesses = json!({ "half": "echo 'echo /' > route_spec.sh" });
    let commands = json!({ "testSuite": "sh run.sh {junit}", "harnesses": harnesses });
    let agent = "echo 'echo /' > route_spec.sh; echo hello > words/en.txt";
    project.configure(agent, json!([]), json!({ "tasks": null, "commands": commands }));
    project.thunderjar("mine").ok();

    let folder =
        fs::read_dir(project.root.join("bench/tasks")).unwrap().next().unwrap().unwrap().path();
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let settings = read("task.toml");
    let listed = "hiddenFiles = [\n    \"expected/all.out\",\n    \"tests/new.sh\",\n]\n";
    assert!(settings.contains(listed), "{settings}");
    assert_eq!(read("must-pass.txt"), "tests/new.sh greets\ntests/old.sh starts\n");
    project.thunderjar("run").ok();
    let mut grades = Vec::from_iter(project.results().iter().map(grade_of));
    grades.sort();
    assert_eq!(grades, ["FAIL", "PASS"]);

    project.write(folder.join("task.toml"), settings.replace("expected/all", "expected/al"));
    project
        .thunderjar("run")
        .exits(2)
        .says("hiddenFiles")
        .says("no file that matches expected/al.out");
    project.write(folder.join("task.toml"), settings.replace(listed, "timeout = '5m'\n"));
    project.write(folder.join("must-pass.txt"), "tests/old.sh on 2026-01-01\n");
    project.write(folder.join("prompt.md"), "My own words.\n");
    project.thunderjar("run").exits(1).says("mine --refresh");
    project.thunderjar("mine --refresh").ok().says("Renewed 1 of 1");
    assert!(read("task.toml").contains(listed) && read("task.toml").contains("5m"));
    assert_eq!(read("prompt.md"), "My own words.\n");
    project.thunderjar("validate --trials 1").ok();
}
