//! Results to report on.

use serde_json::{Value, json};
use thunderjar_common::{connect::Access, ids::BlobId};
use thunderjar_proto::BlobKind;

use crate::support::{Fleet, Project, command};

pub const SCRIPT: &str = "<script>alert(1)</script>";
pub const FORMULA: &str = "=HYPERLINK(\"x\");@SUM(1)";
/// Sets the title, clears the screen in two ways and reverses what follows.
pub const ESCAPES: &str = "\x1b]0;owned\x07\x1b[2J\u{9b}2J\u{202e}";

#[track_caller]
pub fn assert_no_escapes(text: &str) {
    assert!(!text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{text:?}");
}

/// Agent `good` passes task `t` in both trials, and agent `bad` in neither.
pub fn two_agents() -> Project {
    let project = Project::new(&[]);
    let harnesses = json!({
        "agent": null,
        "good": "echo right > answer; echo done well",
        "bad": "printf 'wrong\\nagain\\n' > answer",
    });
    let experiment = json!({ "variables": { "harnesses": ["good", "bad"] }, "trials": 2 });
    let more =
        json!({ "commands": { "harnesses": harnesses }, "experiments": { "e": experiment } });
    project.configure("", [command("cat answer; grep -q right answer")], more);
    project.thunderjar("run -j 2").ok();
    project
}

/// An importable result of experiment `e`, with `more` laid over it.
pub fn result(id: &str, task: &str, model: &str, outcome: &str, more: Value) -> Value {
    let mut result = json!({
        "id": id, "experimentId": "e", "runId": id, "runAt": "2026-06-19T10:23:00Z",
        "taskId": task, "outcome": outcome, "measurements": [],
        "variables": { "commitHash": "a1b2c3d", "model": model, "harness": "h", "prompt": "default" },
    });
    result.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    result
}

/// Returns the arguments that import these results.
pub fn import(project: &Project, results: &[Value]) -> String {
    project.write("results.json", json!(results).to_string());
    "import results.json".to_owned()
}

/// Delivers an artifact as a worker does.
pub fn put_artifact(fleet: &Fleet, content: impl Into<Vec<u8>>) -> BlobId {
    let content = content.into();
    let id = BlobId::of(&content);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let worker = Access::read(&fleet.data.join("worker.access")).unwrap().connect().unwrap();
        worker.put_blob(BlobKind::Artifact, &id, std::io::Cursor::new(content)).await.unwrap();
    });
    id
}

pub fn new_file_patch(name: &str, line: &str) -> String {
    format!(
        "diff --git a/{name} b/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n"
    )
}

/// Stores the result `hostile`, which has markup, a formula and escapes wherever it can.
pub fn store_hostile_run(fleet: &Fleet) {
    let text = |place: &str| format!("{place} {SCRIPT} ]]> \u{ffff} {ESCAPES}");
    let transcript = json!({
        "schema_version": "ATIF-v1.8",
        "agent": { "name": text("agent"), "version": "1" },
        "steps": [{
            "step_id": 1, "source": "agent", "message": text("in-transcript"),
            "reasoning_content": text("reasoning"),
            "tool_calls": [{ "tool_call_id": "c", "function_name": text("tool"), "arguments": { "command": text("argument") } }],
            "observation": { "results": [{ "source_call_id": "c", "content": text("answer") }] },
        }],
        "final_metrics": { "total_steps": 1 },
    });
    let more = json!({
        "batchId": "b1",
        "harnessVersion": text("version"),
        "measurements": [{ "measurement": command(&text("command")), "result": "FAIL", "detail": text("in-detail") }],
        "diff": { "filesChanged": 1, "insertions": 1, "deletions": 0 },
        "artifacts": {
            "patch": put_artifact(fleet, new_file_patch("<img src=x>", &text("in-patch"))),
            "log": put_artifact(fleet, text("in-log")),
            "transcript": put_artifact(fleet, transcript.to_string()),
        },
    });
    let task = format!("{FORMULA} {SCRIPT} | [link](https://example.com) @team \u{202e}");
    let results = [
        result("hostile", &task, &format!("+{SCRIPT}"), "FAIL", more),
        result("plain", &task, "m", "PASS", json!({ "batchId": "b1" })),
    ];
    fleet.ctl(&import(fleet.project, &results)).ok();
}
