//! `thunderjar` on one machine: interrupts, crashes and several terminals.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Project, command, done, eventually, is_running};

/// Trial 1 ends at once. Later ones wait for `$SHARED/go`.
pub const WAITING_AGENT: &str = "touch done; echo $THUNDERJAR_TRIAL >> \"$SHARED/launches\"; echo thinking; until [ $THUNDERJAR_TRIAL = 1 ] || [ -e \"$SHARED/go\" ]; do sleep 0.02; done";

fn only_batch(project: &Project) -> String {
    project.thunderjar("list batches --format json").list()[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn the_demo_ends_in_a_verdict() {
    let mut project = Project::new(&[]);
    project.set_env("TMPDIR", project.shared.clone().display());
    project
        .thunderjar("demo")
        .ok()
        .says("scripted agents")
        .says("Passed 6/18 15/18")
        .says("conventions is better than minimal");
}

#[test]
fn an_interrupt_stops_the_agents_and_resume_runs_only_what_is_missing() {
    let project = Project::new(&[]);
    let marker = format!("9{}", rand::random::<u32>());
    project.configure(&format!("setsid sleep {marker} & {WAITING_AGENT}"), [done()], json!({}));
    let run = project.start("run --trials 3");
    project.wait_for_lines("launches", 2);
    run.signal(Signal::INT);
    let batch = only_batch(&project);
    run.finish()
        .exits(130)
        .says(&format!("with 1 result kept. To run the rest: thunderjar resume {batch}"));
    assert!(!is_running(&marker));
    assert_eq!(
        project.results().iter().map(|result| result["outcome"].clone()).collect::<Vec<_>>(),
        ["PASS", "CANCELLED"]
    );

    project.signal("go");
    project.thunderjar(&format!("resume {batch}")).ok().says("Passed 3/3");
    assert_eq!(project.shared_lines("launches"), ["1", "2", "2", "3"]);
}

#[test]
fn a_killed_run_leaves_no_process_and_can_be_resumed() {
    let project = Project::new(&[]);
    let marker = format!("9{}", rand::random::<u32>());
    project.configure(
        WAITING_AGENT,
        [done()],
        json!({ "commands": { "beforeRun": format!("setsid sleep {marker} &") } }),
    );
    let run = project.start("run --trials 2");
    project.wait_for_lines("launches", 2);
    eventually("the service to start", || is_running(&marker).then_some(()));
    drop(run);
    eventually("the service to die", || (!is_running(&marker)).then_some(()));
    project.signal("go");
    project.thunderjar(&format!("resume {}", only_batch(&project))).ok().says("Passed 2/2");
    assert_eq!(project.shared_lines("launches"), ["1", "2", "2"]);
}

#[test]
fn other_terminals_work_during_a_run() {
    let project = Project::new(&[]);
    project.configure(WAITING_AGENT, [done()], json!({}));
    let run = project.start("run --trials 2");
    project.wait_for_lines("launches", 2);
    eventually("the first result", || project.results().pop());
    project.thunderjar("compare --experiment e").ok().says("PASS");
    let live =
        project.thunderjar("list batches --format json").list()[0]["running"][0]["id"].clone();
    let follower = project.start(&format!("show {live} --log --follow"));
    follower.wait_to_say("\nthinking\n");

    project.thunderjar("run").ok().says("PASSED");
    project.thunderjar("clean").ok().says("Removed 1 worktree. Kept 1");
    project.signal("go");
    run.finish().ok().says("Passed 2/2");
    let followed = follower.finish().ok().stdout;
    assert_eq!(followed, project.show(&json!({ "id": live }), "log"));
    project.thunderjar("clean").ok().says("Removed 1 worktree.");
    assert_eq!(project.results().len(), 3);
}

#[test]
fn a_run_outlives_its_background_coordinator() {
    let project = Project::new(&[]);
    project.configure(WAITING_AGENT, [done()], json!({}));
    let run = project.start("run --trials 3");
    project.wait_for_lines("launches", 2);
    let children = std::fs::read_dir("/proc").unwrap().flatten().filter(|entry| {
        let read = |name| std::fs::read_to_string(entry.path().join(name)).unwrap_or_default();
        read("status").contains(&format!("PPid:\t{}\n", run.id()))
            && read("cmdline").contains("--serve-local-store")
    });
    let coordinator =
        children.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap()).next().unwrap();
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(coordinator).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    project.signal("go");
    run.finish().ok().says("Passed 3/3");
    assert_eq!(project.shared_lines("launches"), ["1", "2", "3"]);
}

#[test]
fn it_runs_from_a_subfolder_a_linked_worktree_and_a_shallow_clone() {
    let mut project = Project::new(&[("app/file", "x\n")]);
    project.configure(
        "git log --oneline | wc -l > commits",
        [command("test -f app/file && grep 2 commits")],
        json!({ "history": "full" }),
    );
    project.commit(&[]);
    let (main, linked, shallow) =
        (project.root.clone(), project.outside("linked"), project.outside("shallow"));
    project.git(&["worktree", "add", "-q", linked.to_str().unwrap()]);
    project.git(&["clone", "-q", "--depth=1", "--no-local", ".", shallow.to_str().unwrap()]);
    for (folder, outcome, stored) in
        [(main.join("app"), "FAILED", 1), (linked, "FAILED", 2), (shallow, "PASSED", 1)]
    {
        project.root = folder;
        project.thunderjar("run").ok().says(outcome);
        assert_eq!(project.results().len(), stored);
    }
}

#[test]
fn an_agents_text_cannot_drive_the_terminal() {
    let project = Project::new(&[]);
    let shout = "printf '\\033]0;owned\\007\\033[2J'";
    let result = project.grade(
        &format!("{shout}; touch \"$({shout})\""),
        [json!({ "type": "fileCreated", "glob": "*" }), command(&format!("{shout}; false"))],
        json!({}),
    );
    let printed = project.show(&result, "log")
        + &project.thunderjar(&format!("show {}", result["id"])).ok().stdout;
    assert!(printed.contains("owned") && !printed.contains(['\x1b', '\x07']), "{printed:?}");
}

#[test]
fn wide_tables_are_split_to_fit() {
    let mut project = Project::new(&[]);
    let models: Vec<_> = (1..=6).map(|number| format!("a-rather-long-model-{number}")).collect();
    project.configure(
        "touch done # {model}",
        [done()],
        json!({ "experiments": { "e": { "variables": { "models": models } } } }),
    );
    project.thunderjar("run -j 2").ok();
    project.set_env("COLUMNS", 70);
    let table = project.thunderjar("compare --experiment e").ok().stdout;
    assert!(table.lines().all(|line| line.chars().count() <= 70), "{table}");
    assert!(models.iter().all(|model| table.contains(model)), "{table}");
}

#[test]
fn commands_take_an_experiment_by_either_spelling_or_the_only_one() {
    let project = Project::new(&[]);
    project.thunderjar("run").exits(2).says("there is no config").says("thunderjar init");
    project.configure(
        "touch done",
        [done()],
        json!({ "commands": { "harnesses": { "other": "touch done" } } }),
    );
    project.thunderjar("compare").exits(2).says("run an experiment first");
    project.thunderjar("run --experiment e").ok();
    project.thunderjar("run e").ok();
    for compare in ["compare", "compare e", "compare --experiment e"] {
        project.thunderjar(compare).ok().says("2/2").says("These runs pool 2 batches");
    }
    project.thunderjar("regrade").ok().says("Skipped 4 results");
    project.thunderjar("compare ee").exits(2).says("did you mean \"e\"?");
    project.thunderjar("run --harness agent").ok();
    project.thunderjar("compare").exits(2).says("name an experiment with --experiment: adhoc, e");
    project.thunderjar("export --output all.CSV").ok();
    assert!(
        std::fs::read_to_string(project.root.join("all.CSV")).unwrap().starts_with("agent,task,")
    );
}
