//! A coordinator, workers and clients, each a process of its own.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    local::WAITING_AGENT,
    support::{Fleet, Project, done, eventually, get},
};

fn outcomes(results: &[Value]) -> BTreeSet<String> {
    let line = |result: &Value| {
        format!(
            "{} {} {} {} {}",
            result["variables"],
            result["trial"],
            result["outcome"],
            result["fingerprint"],
            result["diff"]
        )
    };
    results.iter().map(line).collect()
}

#[test]
fn a_fleet_gives_the_same_outcomes_as_one_machine() {
    let project = Project::new(&[]);
    project.write("prompts/p.md", "good\n");
    project.write("bench/templates/t.sh", "grep -x good out\n");
    project.configure("[ {model} = m ] && cp AGENTS.md out; true", [json!({ "type": "correctness-test", "templatePath": "bench/templates/t.sh" })], json!({
        "commands": { "testRunner": "sh" },
        "prompts": { "p": { "apply": "cp prompts/p.md AGENTS.md" } },
        "experiments": { "e": { "trials": 4, "variables": { "models": ["m", "n"], "prompts": ["p"] } } },
    }));
    project.thunderjar("run").ok();
    let fleet = Fleet::start(&project, "");
    let _workers = ["w1", "w2"].map(|name| fleet.worker(name, ""));
    fleet.wait_for_workers(2);
    fleet.ctl("submit").ok().says("Passed 4/4 0/4");
    let results = fleet.results();
    assert_eq!(outcomes(&results), outcomes(&project.results()));
    assert_eq!(
        results.iter().map(|result| result["worker"].to_string()).collect::<BTreeSet<_>>().len(),
        2
    );
    fleet.ctl("compare --experiment e").ok().says("Passed 4/4 0/4");
    fleet.ctl("compare --experiment e --project other").exits(2).says("no stored result");
}

#[test]
fn workers_fetch_from_the_remote_and_get_a_bundle_of_the_rest() {
    let project = Project::new(&[("version", "pushed\n")]);
    let remote = project.outside("remote.git");
    project.git(&["clone", "-q", "--bare", ".", remote.to_str().unwrap()]);
    project.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    project.configure("cat version >> \"$SHARED/seen\"; touch done", [done()], json!({}));
    let fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "");
    let bundles = || std::fs::read_dir(fleet.data.join("assets")).unwrap().count();
    fleet.ctl("submit").ok();
    assert_eq!(bundles(), 0);
    project.commit(&[("version", "unpushed\n")]);
    fleet.ctl("submit").ok();
    assert_eq!(
        (bundles(), project.shared_lines("seen")),
        (1, vec!["pushed".into(), "unpushed".into()])
    );
}

#[test]
fn a_remote_that_cannot_be_read_is_named_before_any_run() {
    let project = Project::new(&[]);
    project.configure("touch done", [done()], json!({}));
    let fleet = Fleet::start(&project, "");
    fleet.ctl("submit --detach --repo ../typo").exits(2).says("../typo is no repository");
    let elsewhere = project.outside("only-on-workers.git").display().to_string();
    fleet
        .ctl(&format!("submit --detach --repo {elsewhere}"))
        .ok()
        .says(&format!("git cannot read {elsewhere} from here"));
    let _worker = fleet.worker("w", "");
    fleet.wait_for_status(&format!("rests after an error: cannot fetch {elsewhere}"));
}

#[test]
fn a_run_waits_for_a_fit_worker_and_status_says_why() {
    let project = Project::new(&[]);
    project.configure("touch done", [done()], json!({ "requires": ["gpu"] }));
    let fleet = Fleet::start(&project, "");
    let batch = fleet.submit("");
    fleet.wait_for_status("no worker is connected");
    let _plain = fleet.worker("plain", "");
    let _full = fleet.worker("full", "--label gpu --min-free-mib 999999999999");
    fleet.wait_for_status("worker plain lacks the label gpu");
    fleet.wait_for_status("worker full takes no work: less than");
    let _fit = fleet.worker("fit", "--label gpu");
    fleet.ctl(&format!("watch {batch}")).ok();
    assert_eq!(fleet.results()[0]["worker"], "fit");
}

#[test]
fn a_worker_that_fails_every_run_stops_taking_them() {
    let project = Project::new(&[]);
    project.configure(
        "touch done",
        [done()],
        json!({ "commands": { "setup": "test ! -e \"$SHARED/broken\"" } }),
    );
    let fleet = Fleet::start(&project, "");
    // A broken worker would fail the base check, so a sound one grades the base and leaves.
    let first = fleet.worker("first", "");
    fleet.ctl("validate --trials 1").ok();
    first.signal(Signal::TERM);
    first.finish().ok();
    project.signal("broken");
    let _broken = fleet.worker("broken", "");
    let batch = fleet.submit("--trials 14");
    fleet.wait_for_status("every run of this batch has failed here");
    std::fs::remove_file(project.shared.join("broken")).unwrap();
    let _sound = fleet.worker("sound", "");
    fleet.ctl(&format!("watch {batch}")).exits(3).says("4 passed, 10 ended in error");
    fleet.ctl(&format!("resume {batch}")).ok().says("14 passed");
}

#[test]
fn cancel_needs_force_for_anothers_batch_and_resume_finishes_it() {
    let mut project = Project::new(&[]);
    project.configure(WAITING_AGENT, [done()], json!({}));
    let batch = {
        let fleet = Fleet::start(&project, "");
        fleet.submit("--trials 3")
    };
    project.set_env("THUNDERJAR_USER", "colleague");
    let fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "");
    project.wait_for_lines("launches", 2);
    fleet.ctl(&format!("cancel {batch}")).exits(2).says("belongs to tester; add --force");
    fleet.ctl(&format!("cancel {batch} --force")).ok();
    fleet.ctl(&format!("watch {batch}")).exits(3).says("1 passed, 1 cancelled");
    project.signal("go");
    fleet.ctl(&format!("resume {batch}")).ok().says("Passed 3/3");
    assert_eq!(project.shared_lines("launches"), ["1", "2", "2", "3"]);
}

#[test]
fn a_drained_worker_finishes_its_run_and_takes_no_more() {
    for by_signal in [true, false] {
        let project = Project::new(&[]);
        project.configure(WAITING_AGENT, [done()], json!({}));
        let fleet = Fleet::start(&project, "");
        let worker = fleet.worker("w", "");
        fleet.submit("--trials 4");
        project.wait_for_lines("launches", 2);
        if by_signal {
            worker.signal(Signal::TERM)
        } else {
            drop(fleet.ctl("drain w").ok())
        }
        fleet.wait_for_status("draining");
        project.signal("go");
        worker.finish().ok();
        assert_eq!((fleet.results().len(), project.shared_lines("launches").len()), (2, 2));
    }
}

#[test]
fn a_backup_taken_during_a_batch_restores_with_logs_and_patches() {
    let project = Project::new(&[]);
    project.configure(&format!("echo work > file; {WAITING_AGENT}"), [done()], json!({}));
    let mut fleet = Fleet::start(&project, "--lost-after 1s");
    let worker = fleet.worker("w", "");
    let batch = fleet.submit("--trials 2");
    let first = eventually("a result", || fleet.results().pop());
    let backup = project.outside("backup.tar");
    fleet.ctl(&format!("backup {}", backup.display())).ok();
    drop(worker);

    let restore = format!("--restore {}", backup.display());
    fleet.coordinator_with(&restore).finish().exits(2).says("already holds a store");
    fleet.data = project.outside("restored");
    fleet.coordinator_with(&restore).finish().ok();
    fleet.restart();
    assert_eq!(fleet.results(), std::slice::from_ref(&first));
    fleet.ctl(&format!("show {} --patch", first["id"])).ok().says("+work");
    fleet.ctl(&format!("show {} --log", first["id"])).ok().says("thinking");
    project.signal("go");
    let _worker = fleet.worker("new", "");
    fleet.ctl(&format!("watch {batch}")).ok().says("Passed 2/2");
}

#[test]
fn metrics_and_probes_are_served_and_logs_can_be_json() {
    let project = Project::new(&[]);
    project.configure("touch done", [done()], json!({}));
    let fleet = Fleet::start(&project, "--metrics-listen 127.0.0.1:0 --log-format json");
    let log = fleet.coordinator.as_ref().unwrap().printed();
    let first: Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    let address = first["fields"]["address"].as_str().unwrap();
    assert_eq!(get(address, "/readyz", &[]).status, 200);
    fleet.submit("--trials 7");
    // The base check is queued too.
    eventually("the gauge", || {
        get(address, "/metrics", &[]).body.contains("\nthunderjar_runs_queued 8\n").then_some(())
    });
}
