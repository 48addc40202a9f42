use serde_json::json;

use crate::support::{Project, command, done};

const HOG: &str =
    "/usr/bin/python3 -c 'import signal; held = b\"x\" * (200 << 20); signal.pause()'";

#[test]
fn a_run_that_reaches_a_limit_is_flagged_and_graded_on_what_it_did() {
    let project = Project::new(&[]);
    let limits = json!({ "limits": { "memory": "64MiB", "processes": 9000 }, "tasks": { "t": { "limits": { "processes": 30 } } } });
    let many = "for n in $(seq 60); do sleep 600 & done; wait";
    for (agent, check, outcome, says) in [
        (format!("{HOG}; touch done"), "true", "PASS", "harness used more than 64.0 MiB"),
        (format!("exec {HOG}"), "true", "FAIL", "harness used more than 64.0 MiB"),
        (format!("touch done; {many}"), "true", "PASS", "harness had more than 30 processes"),
        ("touch done".to_owned(), HOG, "FAIL", "used more than 64.0 MiB"),
    ] {
        let result = project.grade(&agent, [done(), command(check)], limits.clone());
        project.assert_outcome(&result, outcome);
        assert_eq!(result["flags"][0]["kind"], "limit-reached");
        assert!(result["flags"][0]["detail"].as_str().unwrap().contains(says), "{result:#}");
    }
}
