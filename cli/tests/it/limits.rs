//! Each published limit, just past it, with memory and processor time capped.

use serde_json::json;
use thunderjar_common::limits::*;

use crate::{
    samples::result,
    support::{Background, Output, Project, binary, command},
};

fn capped(project: &Project, arguments: &str) -> Output {
    let mut shell = project.program("sh");
    shell.args(["-c", &format!("ulimit -d 1000000; ulimit -t 60; exec \"$0\" {arguments}")]);
    Background::start(shell.arg(binary("thunderjar"))).finish()
}

fn text(bytes: impl TryInto<usize>) -> String {
    "x".repeat(bytes.try_into().ok().unwrap())
}

#[test]
fn input_past_a_limit_is_refused_before_anything_runs() {
    let project = Project::new(&[]);
    project.write("large", text(ASSET_BYTES + 1));
    let task = |task| json!({ "tasks": { "t": task } });
    let deep = (0..33).fold(json!(1), |inner, _| json!([inner]));
    for (more, message) in [
        (task(json!({ "description": text(CONFIG_FILE_BYTES) })), "larger than the limit"),
        (json!({ "assets": deep }), "nested too deeply"),
        (json!({ "project": text(NAME_BYTES + 1) }), "1 to 200 bytes"),
        (json!({ "experiments": { "e": { "trials": RUNS_PER_BATCH + 1 } } }), "use fewer trials"),
        (
            task(json!({ "measurements": vec![command("true"); MEASUREMENTS_PER_TASK + 1] })),
            "more than 200 measurements",
        ),
        (
            task(json!({ "prompt": text(TASK_TEXT_BYTES + 1) })),
            "put longer material in the repository",
        ),
        (
            task(json!({ "measurements": [{ "type": "check", "path": "large" }] })),
            "larger than the limit",
        ),
    ] {
        project.configure("true", [command("true")], more);
        capped(&project, "run").exits(2).says(message);
    }

    let task = json!({ "promptFile": "text", "measurements": [command("true")] });
    let tasks: serde_json::Map<_, _> =
        (0..=MESSAGE_BYTES / TASK_TEXT_BYTES).map(|id| (id.to_string(), task.clone())).collect();
    project.write("text", text(TASK_TEXT_BYTES));
    project.configure("true", [command("true")], json!({ "tasks": tasks }));
    capped(&project, "run").exits(2).says("choose fewer tasks");
    assert!(project.thunderjar("list batches --format json").list().is_empty());

    project.write(
        "r.json",
        result("a", "t", "m", "PASS", json!({ "harnessVersion": text(RESULT_BYTES) })).to_string(),
    );
    capped(&project, "import r.json").exits(2).says("leave it out");
}

#[test]
fn output_past_a_limit_is_cut_and_marked_and_still_graded() {
    let project = Project::new(&[]);
    let agent = format!(
        "test ${{#THUNDERJAR_PROMPT}} = {TASK_TEXT_BYTES} && head -c {} /dev/zero > large; echo x > small; yes | head -c {}",
        PATCH_FILE_BYTES + 1,
        LOG_HEAD_BYTES + LOG_TAIL_BYTES as u64 + 1
    );
    project.configure(
        &agent,
        [command("test -s large")],
        json!({ "tasks": { "t": { "prompt": text(TASK_TEXT_BYTES) } } }),
    );
    capped(&project, "run").ok().says("PASSED").says("past the limits of a stored patch: large");
    let result = &project.results()[0];
    assert!(project.show(result, "log").contains("bytes of output left out"));
    assert!(project.show(result, "patch").contains("b/small"));
}
