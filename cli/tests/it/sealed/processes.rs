//! Deadlines, output and processes that linger.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Project, command, done, is_running};

#[test]
fn a_server_left_behind_dies_with_its_phase() {
    let project = Project::new(&[]);
    let marker = format!("9{}", rand::random::<u32>());
    let linger = format!(
        "(setsid sh -c 'trap \"\" TERM; flock lock sleep {marker}' &); until ! flock -n lock true; do sleep 0.01; done"
    );
    let is_gone = "flock -n lock true";
    let result = project.grade(
        &format!("touch done; cat; {is_gone} && {linger}"),
        [command(&format!("{is_gone} && {linger}")), command(is_gone), done()],
        json!({ "commands": { "setup": linger } }),
    );
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["exitCode"], 0);
    // The phase that follows setup is the base's first measurement.
    assert_eq!(project.validations()[0]["measurements"][0]["result"], "PASS");
    assert!(!is_running(&marker));
}

#[test]
fn services_last_the_run_and_no_longer() {
    let project = Project::new(&[]);
    let marker = format!("9{}", rand::random::<u32>());
    let is_up = "! flock -n \"$TMPDIR/lock\" true";
    let result = project.grade(&format!("{is_up} && touch done"), [command(is_up), done()], json!({ "commands": {
        "beforeRun": format!("setsid flock \"$TMPDIR/lock\" sh -c 'seq 100000; sleep {marker}' & until {is_up}; do sleep 0.01; done"),
        "afterRun": format!("{is_up} && echo up >> \"$SHARED/after\""),
    } }));
    project.assert_outcome(&result, "PASS");
    assert_eq!(project.shared_lines("after"), ["up"; 2], "once for the base, and once for the run");
    assert!(!is_running(&marker));
}

#[test]
fn a_deadline_keeps_the_patch_and_counts_against_the_agent() {
    let project = Project::new(&[]);
    let result = project.grade(
        "echo half > work; sleep 600",
        [command("test -e work")],
        json!({ "tasks": { "t": { "timeout": "2s" } } }),
    );
    assert_eq!(
        (&result["outcome"], &result["measurements"][0]["result"]),
        (&json!("TIMEOUT"), &json!("SKIPPED"))
    );
    assert!(project.show(&result, "patch").contains("+half"));
    assert_eq!(
        project.thunderjar("compare --experiment e --format json").json()["arms"][0]["passRate"],
        0.0
    );
    project.configure(
        "touch done",
        [done()],
        json!({ "commands": { "setup": "sleep 600" }, "timeouts": { "setup": "100ms" } }),
    );
    // The base check would meet the slow setup before any run did.
    let result = project.result_of("run --no-base-check");
    assert!(
        result["error"]["message"].as_str().unwrap().starts_with("setup timed out after 100ms")
    );
}

#[test]
fn a_stopped_worker_lets_no_agent_beat_its_deadline_and_retries_no_failure() {
    let project = Project::new(&[]);
    let wait = "echo >> \"$SHARED/began\"; until [ -e \"$SHARED/stopped\" ]; do sleep 0.02; done";
    let harnesses = json!({
        "agent": format!("{wait}; echo wrong > README; exit 1"),
        "slow": format!("{wait}; sleep 6; touch done; echo >> \"$SHARED/slept\""),
    });
    let more =
        json!({ "commands": { "harnesses": harnesses }, "tasks": { "t": { "timeout": "4s" } } });
    project.configure("", [done()], more);
    let run = project.start("run -j 2");
    project.wait_for_lines("began", 2);
    run.signal(Signal::STOP);
    project.signal("stopped");
    project.wait_for_lines("slept", 1);
    run.signal(Signal::CONT);
    run.finish().ok();
    let results = project.results();
    let of = |name| results.iter().find(|it| it["variables"]["harness"] == name).unwrap();
    assert_eq!((&of("agent")["outcome"], &of("agent")["attempts"]), (&json!("FAIL"), &json!(1)));
    assert_eq!(of("slow")["outcome"], "TIMEOUT");
}

#[test]
fn a_gigabyte_of_output_keeps_its_head_and_tail_in_flat_memory() {
    let project = Project::new(&[]);
    let agent = r#"touch done; echo first; yes "$(printf '%999s' x)" | head -c 1000000000; echo last; echo '{"outputTokens":7}' > "$THUNDERJAR_USAGE_FILE""#;
    project.configure(
        agent,
        [command("test -e done || exit 1; echo >> \"$SHARED/graded\"; until [ -e \"$SHARED/go\" ]; do sleep 0.02; done")],
        json!({}),
    );
    let run = project.start("run");
    project.wait_for_lines("graded", 1);
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    let peak_kib: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 150_000, "{peak_kib} KiB");
    project.signal("go");
    run.finish().ok();
    let result = &project.results()[0];
    let log = project.show(result, "log");
    assert!(
        log.len() < 10 << 20
            && log.contains("\nfirst\n")
            && log.contains("bytes of output left out\n")
            && log.contains("x\nlast\n")
    );
    assert_eq!(result["usage"]["outputTokens"], 7);
}

#[test]
fn sixteen_runs_start_at_once() {
    let project = Project::new(&[]);
    let agent = "echo >> \"$SHARED/began\"; until [ $(wc -l < \"$SHARED/began\") -ge 16 ]; do sleep 0.1; done; git commit -q --allow-empty -m mine";
    project.configure(agent, [command("git log -1 | grep mine")], json!({}));
    project.thunderjar("run --trials 16 -j 16").ok().says("Passed 16/16");
    assert!(project.results().iter().all(|result| result["attempts"] == 1));
}
