//! The one sandbox that an attempt's phases share.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Project, command, done};

fn can_scope_signals() -> bool {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version = Vec::from_iter(release.split(['.', '-']).map_while(|part| part.parse().ok()));
    version >= vec![6, 12]
}

#[test]
fn every_phase_runs_in_the_same_sandbox_even_after_a_deadline() {
    let project = Project::new(&[]);
    // The kernel reuses the number of a namespace, so process 1 also tells when it started.
    let note = "if test -e done || test -n \"$AGENT\"; then echo $(readlink /proc/self/ns/pid) $(cut -d' ' -f22 /proc/1/stat) >> $SHARED/where; fi";
    let slow = json!({ "type": "command", "run": format!("{note}; sleep 600"), "timeout": "1s" });
    let more = json!({
        "commands": { "afterRun": note },
        "experiments": { "e": { "shortCircuit": false } },
    });
    let result =
        project.grade(&format!("AGENT=1; {note}; touch done"), [slow, command(note), done()], more);
    assert_eq!(result["measurements"][2]["result"], "PASS");
    let places = project.shared_lines("where");
    assert_eq!((places.len(), BTreeSet::from_iter(&places).len()), (4, 1), "{places:?}");
}

#[test]
fn services_share_the_sandbox_outlive_each_phase_and_are_out_of_the_agents_reach() {
    let project = Project::new(&[]);
    let start = "readlink /proc/self/ns/ipc > $TMPDIR/ipc; flock $TMPDIR/lock sleep 600 & echo $! > $TMPDIR/pid; while flock -n $TMPDIR/lock true; do :; done";
    let is_up = "! flock -n $TMPDIR/lock true";
    let mut agent = format!("{is_up} && touch done; (setsid sleep 600 &)");
    if can_scope_signals() {
        agent += "; kill -KILL $(cat $TMPDIR/pid) && rm done";
        agent += "; readlink /proc/self/ns/ipc | cmp - $TMPDIR/ipc || rm done";
    }
    let more = json!({ "commands": { "beforeRun": start } });
    let result = project.grade(&agent, [done(), command(is_up), command(is_up)], more);
    project.assert_outcome(&result, "PASS");
}
