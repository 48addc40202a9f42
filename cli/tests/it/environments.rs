//! Tasks of one batch that have different environments.

use serde_json::{Value, json};

use crate::support::{Fleet, Project, command, done};

fn configure(project: &Project, own_setup: &str) {
    let task = |expected: &str, commands: Value| {
        let saw = command(&format!("test \"$(cat seen)\" = '{expected}'"));
        json!({ "prompt": "Do it.", "measurements": [done(), saw], "commands": commands })
    };
    let more = json!({
        "commands": { "setup": "printf 'shared ' > set-up", "beforeRun": "echo served > $TMPDIR/service" },
        "tasks": {
            "t": task("shared served", json!({})),
            "own-setup": task("own served", json!({ "setup": own_setup })),
            "own-service": task("shared mine", json!({ "beforeRun": "echo mine > $TMPDIR/service" })),
        },
        "experiments": { "e": { "trials": 2 } },
    });
    project.configure("cat set-up $TMPDIR/service > seen; touch done", json!([]), more);
}

#[test]
fn each_task_gets_its_own_commands_in_a_shared_slot_and_on_a_fleet() {
    let project = Project::new(&[]);
    configure(&project, "printf 'own ' > set-up");
    project.thunderjar("run --fail-under 1").ok().says("6 of 6 runs finished: 6 passed");

    let fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "");
    fleet.ctl("submit --fail-under 1").ok().says("6 of 6 runs finished: 6 passed");
}

#[test]
fn a_change_to_one_environment_outdates_only_its_tasks() {
    let project = Project::new(&[]);
    configure(&project, "printf 'own ' > set-up");
    project.thunderjar("run").ok();
    configure(&project, "printf 'own ' > set-up; true");
    let plan = project.thunderjar("run --missing --dry-run --format json").ok().json();
    assert_eq!(plan["runs"], 2);
    let outdated = plan["forecast"]["stopsCounting"].as_array().unwrap();
    assert_eq!(Vec::from_iter(outdated.iter().map(|cell| &cell["task"])), ["own-setup"]);
}
