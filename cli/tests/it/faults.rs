//! Nothing is lost, and nothing counts twice, when processes die.

use std::{
    collections::BTreeSet,
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    local::WAITING_AGENT,
    support::{Fleet, Project, command, done, eventually},
};

fn outbox_of(project: &Project, worker: &str) -> usize {
    let entries = std::fs::read_dir(project.outside(worker).join("outbox")).unwrap().flatten();
    entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')).count()
}

#[test]
fn a_restart_of_the_coordinator_neither_stops_nor_repeats_a_run() {
    let project = Project::new(&[]);
    project.configure(WAITING_AGENT, [done()], json!({}));
    let mut fleet = Fleet::start(&project, "");
    let _worker = fleet.worker("w", "");
    let submit = fleet.start_ctl("submit --trials 3");
    project.wait_for_lines("launches", 2);
    fleet.restart();
    fleet.wait_for_workers(1);
    project.signal("go");
    submit.finish().ok().says("Passed 3/3");
    assert_eq!(project.shared_lines("launches"), ["1", "2", "3"]);
}

#[test]
fn a_result_in_the_outbox_outlives_both_sides() {
    let project = Project::new(&[]);
    project.configure(WAITING_AGENT, [done()], json!({}));
    let mut fleet = Fleet::start(&project, "");
    let worker = fleet.worker("w", "");
    let batch = fleet.submit("--trials 2");
    project.wait_for_lines("launches", 2);
    eventually("the first result to be delivered", || {
        (outbox_of(&project, "w") == 0).then_some(())
    });
    fleet.coordinator = None;
    project.signal("go");
    eventually("the second result", || (outbox_of(&project, "w") == 1).then_some(()));
    drop(worker);
    fleet.restart();
    let _worker = fleet.worker("w", "");
    fleet.ctl(&format!("watch {batch}")).ok().says("Passed 2/2");
    assert_eq!(project.shared_lines("launches"), ["1", "2"]);
}

#[test]
fn a_worker_killed_while_grading_does_not_pay_for_the_agent_again() {
    let project = Project::new(&[("tests/t.sh", "base\n")]);
    project.write("grade.sh", "test -f work || exit 1; echo >> \"$SHARED/grading\"; until [ -e \"$SHARED/go\" ]; do sleep 0.02; done; grep base tests/t.sh && test -f work\n");
    let measurements = [
        command("mkdir only-once"),
        json!({ "type": "check", "path": "grade.sh" }),
        command("grep mine tests/t.sh"),
    ];
    project.configure(
        "echo >> \"$SHARED/launches\"; echo done > work; echo mine > tests/t.sh",
        measurements,
        json!({}),
    );
    let fleet = Fleet::start(&project, "");
    let worker = fleet.worker("w", "");
    let batch = fleet.submit("");
    project.wait_for_lines("grading", 1);
    drop(worker);
    let _worker = fleet.worker("w", "");
    project.wait_for_lines("grading", 2);
    project.signal("go");
    fleet.ctl(&format!("watch {batch}")).ok().says("PASSED").says("graded-after-restart");
    fleet.ctl(&format!("show {} --patch", fleet.results()[0]["id"])).ok().says("+done");
    assert_eq!(project.shared_lines("launches").len(), 1);
}

#[test]
fn a_silent_workers_run_moves_and_its_late_result_is_superseded() {
    let project = Project::new(&[]);
    let agent = "echo >> \"$SHARED/launches\"; case $PWD in */slow/*) until [ -e \"$SHARED/go\" ]; do sleep 0.02; done;; *) touch good;; esac";
    project.configure(agent, [command("test -f good")], json!({}));
    let fleet = Fleet::start(&project, "--lost-after 2s");
    let slow = fleet.worker("slow", "");
    let batch = fleet.submit("");
    project.wait_for_lines("launches", 1);
    slow.signal(Signal::STOP);
    let _other = fleet.worker("other", "");
    fleet.ctl(&format!("watch {batch}")).ok();
    project.signal("go");
    slow.signal(Signal::CONT);
    slow.signal(Signal::TERM);
    slow.finish().ok();
    let results = fleet.results();
    assert_eq!(
        (results.len(), &results[0]["worker"], &results[0]["outcome"], &results[0]["attempts"]),
        (1, &json!("other"), &json!("PASS"), &json!(2))
    );
    assert_eq!(outbox_of(&project, "slow"), 0);
}

/// Passes connections on to the coordinator, until they are cut.
struct Proxy {
    address: String,
    open: Arc<Mutex<Vec<TcpStream>>>,
}

impl Proxy {
    fn to(target: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { address: listener.local_addr().unwrap().to_string(), open: Arc::default() };
        let open = proxy.open.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&target) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).ok();
                    std::thread::spawn(move || {
                        (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))
                    });
                }
                open.lock().unwrap().push(near);
            }
        });
        proxy
    }

    fn cut(&self) {
        self.open
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

/// Runs a batch on four workers, with a fault after every few results. Returns how many agents
/// were launched, and how many runs.
fn storm(harm_workers: bool) -> (usize, usize) {
    let runs: usize =
        std::env::var("THUNDERJAR_FAULT_RUNS").map_or(120, |runs| runs.parse().unwrap());
    let project = Project::new(&[]);
    // Each fault lets a few more agents finish, so the batch cannot outrun the faults.
    let agent = "echo >> \"$SHARED/launches\"; until [ -e \"$SHARED/wave$((THUNDERJAR_TRIAL / 12))\" ]; do sleep 0.02; done; echo $THUNDERJAR_TRIAL > n";
    project.configure(agent, [command("test -f n && [ $(($(cat n) % 2)) = 0 ]")], json!({}));
    let mut fleet = Fleet::start(&project, if harm_workers { "--lost-after 2s" } else { "" });
    let proxy = Proxy::to(fleet.address.clone());
    let access = project.outside("proxied.access");
    project.write(
        &access,
        std::fs::read_to_string(fleet.data.join("worker.access"))
            .unwrap()
            .replace(&fleet.address, &proxy.address),
    );
    let start = |fleet: &Fleet, index: usize| {
        fleet.worker(&format!("w{index}"), &format!("--access {}", access.display()))
    };
    let mut workers: Vec<_> = (0..4).map(|index| Some(start(&fleet, index))).collect();
    let batch = fleet.submit(&format!("--trials {runs}"));

    let mut rng = StdRng::seed_from_u64(7);
    let mut faults = [0; 4];
    for wave in 0..=runs / 12 {
        let launched = project.shared_lines("launches").len();
        project.signal(&format!("wave{wave}"));
        project.wait_for_lines(
            "launches",
            (launched + rng.random_range(1..6)).min((wave + 1) * 12 - 1).min(runs),
        );
        let (kind, index) = (wave % if harm_workers { 4 } else { 2 }, rng.random_range(0..4));
        faults[kind] += 1;
        match kind {
            0 => fleet.restart(),
            1 => proxy.cut(),
            2 => {
                workers[index] = None;
                workers[index] = Some(start(&fleet, index));
            }
            _ => {
                workers[index].as_ref().unwrap().signal(Signal::STOP);
                let is_listed = || {
                    fleet
                        .ctl("workers --format json")
                        .list()
                        .iter()
                        .any(|worker| worker["name"] == format!("w{index}"))
                };
                eventually("the stopped worker to be written off", || (!is_listed()).then_some(()));
                workers[index].as_ref().unwrap().signal(Signal::CONT);
            }
        }
    }
    let watched = fleet.ctl(&format!("watch {batch}"));
    let results = fleet.results();
    assert_eq!(results.len(), runs, "{}", watched.stderr);
    assert_eq!(
        results.iter().map(|result| result["trial"].as_u64()).collect::<BTreeSet<_>>().len(),
        runs
    );
    for result in &results {
        let expected = if result["trial"].as_u64().unwrap() % 2 == 0 { "PASS" } else { "FAIL" };
        let ran_out_of_retries =
            harm_workers && result["error"]["kind"] == "worker-lost" && result["attempts"] == 3;
        assert!(result["outcome"] == expected || ran_out_of_retries, "{result:#}");
    }
    let launches = project.shared_lines("launches").len();
    let errors = results.iter().filter(|result| result["outcome"] == "ERROR").count();
    println!(
        "{runs} runs, {launches} launches, {errors} errors; coordinator kills, cuts, worker kills and stops: {faults:?}"
    );
    (launches, runs)
}

#[test]
fn coordinator_kills_and_cut_connections_launch_no_agent_twice() {
    let (launches, runs) = storm(false);
    assert_eq!(launches, runs);
}

#[test]
fn every_run_counts_exactly_once_through_faults_of_every_kind() {
    let (launches, runs) = storm(true);
    assert!(launches >= runs);
}
