//! `validate`, and the base check that comes before paid runs.

use serde_json::{Value, json};

use crate::support::{Fleet, Project, command};

const AGENT: &str = "echo >> \"$SHARED/launches\"; touch done";

fn measured_by(measurements: Value) -> Project {
    let project = Project::new(&[]);
    project.configure(AGENT, measurements, json!({}));
    project
}

#[test]
fn each_way_of_being_a_bad_task_is_told_apart_here_and_on_a_fleet() {
    let project = Project::new(&[]);
    let (base, fix) = (project.git(&["rev-parse", "HEAD"]), project.commit(&[("fixed", "")]));
    let task = |run: &str| json!({ "prompt": "Fix it.", "commitHash": base, "solution": fix, "measurements": [command(run)] });
    let tasks = json!({
        "t": task("test -e fixed"),
        "green": task("true"),
        "red": task("echo out of reach; false"),
        "flaky": task("test -e fixed && test $THUNDERJAR_TRIAL != 2"),
        "toolless": task("no-such-tool"),
        "open": { "prompt": "Go on.", "measurements": [command("test -e more")] },
    });
    project.configure(AGENT, json!([]), json!({ "tasks": tasks }));
    let fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "-j 2");
    for output in
        [project.thunderjar("validate -j 2 --format json"), fleet.ctl("validate --format json")]
    {
        let reports = output.exits(3).json();
        let statuses = Vec::from_iter(
            reports.as_array().unwrap().iter().map(|report| report["status"].clone()),
        );
        assert_eq!(
            statuses,
            ["valid", "already-passing", "unsolvable", "flaky", "error", "base-fails"]
        );
    }
    project.thunderjar("validate --task red").exits(1).says("out of reach");
    project.thunderjar("validate --task t,open").ok().says("2 of 2 tasks can be used");
    assert!(
        project.results().is_empty()
            && fleet.results().is_empty()
            && project.shared_lines("launches").is_empty()
    );
}

#[test]
fn a_solution_that_adds_a_dependency_is_set_up_though_setup_rewrites_the_lockfile() {
    let project =
        Project::new(&[("package.json", ""), ("yarn.lock", "old"), (".gitignore", "installed")]);
    let base = project.git(&["rev-parse", "HEAD"]);
    let fix = project.commit(&[("package.json", "left-pad"), ("yarn.lock", "new")]);
    let setup = "cp package.json installed; echo rewritten > yarn.lock";
    let more = json!({ "commands": { "setup": setup }, "tasks": { "t": { "commitHash": base, "solution": fix } } });
    project.configure(AGENT, [command("grep left-pad installed")], more);
    project.thunderjar("validate").ok().says("valid: the base fails and the solution passes");
}

#[test]
fn a_partial_clone_is_refused_with_the_command_that_completes_it() {
    let mut project = Project::new(&[("old", "only in the past")]);
    project.commit(&[("old", "")]);
    project.git(&["config", "uploadpack.allowFilter", "true"]);
    let partial = project.outside("partial");
    project.git(&[
        "clone",
        "-q",
        "--no-local",
        "--filter=blob:none",
        ".",
        partial.to_str().unwrap(),
    ]);
    project.root = partial;
    project.configure(
        AGENT,
        [command("test -e done")],
        json!({ "tasks": { "t": { "commitHash": "HEAD~" } } }),
    );
    project.thunderjar("validate").exits(3).says("`git fetch --refetch --no-filter`");
    project.git(&["fetch", "--refetch", "--no-filter"]);
    project.thunderjar("validate").ok();
}

#[test]
fn a_name_that_only_the_solution_and_the_hidden_test_know_is_pointed_out() {
    let project = Project::new(&[("lib.sh", "old_helper() { true; }\n")]);
    let base = project.git(&["rev-parse", "HEAD"]);
    let fix = project.commit(&[(
        "lib.sh",
        "old_helper() { true; }\nstated_name() { old_helper; }\nsecret_name() { true; }\n",
    )]);
    project.write("bench/tasks/t/prompt.md", "Add `stated_name`.");
    project.write(
        "bench/tasks/t/check.sh",
        ". ./lib.sh; type secret_name && old_helper && stated_name",
    );
    project.write("bench/tasks/t/task.toml", format!("commitHash = '{base}'\nsolution = '{fix}'"));
    assert_eq!(
        project.thunderjar("validate --trials 1 --format json").list()[0]["unstatedNames"],
        json!(["secret_name"])
    );
}

#[test]
fn a_new_task_is_graded_untouched_once_and_again_when_it_changes() {
    let project = measured_by(json!([command("echo not yet; test -e done")]));
    project.thunderjar("run").ok().says("t fails, as it should").says("exited with code 1 not yet");
    assert!(!project.thunderjar("run").ok().stderr.contains("untouched"));
    project.configure(AGENT, [command("test -f done")], json!({}));
    project.thunderjar("run").ok().says("t fails, as it should");
    assert_eq!((project.results().len(), project.shared_lines("launches").len()), (3, 3));
}

#[test]
fn a_green_check_or_a_missing_tool_costs_nothing() {
    let project = measured_by(json!([command("test -e done"), command("pytest-or-so")]));
    project.thunderjar("run").exits(3).says("pytest-or-so is missing from the baseline");
    project.configure(AGENT, [command("true")], json!({}));
    project.thunderjar("run").exits(1);
    let refusal =
        project.thunderjar("run").exits(1).says("an agent that does nothing would pass t");
    assert!(project.shared_lines("launches").is_empty());
    project.thunderjar(refusal.stderr.rsplit("thunderjar ").next().unwrap()).ok().says("PASSED");
}

#[test]
fn a_variable_turns_the_base_check_off() {
    let project = measured_by(json!([command("true")])).without_base_check();
    project.thunderjar("run").ok().says("PASSED");
    assert!(project.validations().is_empty());
}

#[test]
fn a_detached_batch_waits_for_its_base_check_through_a_restart() {
    let project = measured_by(json!([command("true")]));
    let mut fleet = Fleet::start(&project, "");
    let green = fleet.submit("");
    project.configure(AGENT, [command("test -e done")], json!({}));
    let sound = fleet.submit("--trials 2");
    fleet.restart();
    fleet.wait_for_status("grades the bases of its new tasks first");
    let _worker = fleet.worker("w", "");
    fleet.ctl(&format!("watch {green}")).exits(3).says("The batch never started");
    fleet.ctl(&format!("watch {sound}")).ok().says("Passed 2/2");
    assert_eq!(project.shared_lines("launches").len(), 2);
}
