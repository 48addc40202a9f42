//! Harnesses whose command does more than start one program.

use serde_json::json;

use crate::support::{Project, done};

#[test]
fn a_script_is_let_in_wherever_the_command_starts_it() {
    let project = Project::new(&[]);
    let script = project.outside("agent.sh");
    project.write(&script, "#!/bin/sh\ntouch done\n");
    for command in [
        "timeout 60 SCRIPT",
        "timeout -s KILL 1m SCRIPT | tee log",
        "cd . && env A=1 nice -n 5 sh SCRIPT 2>&1 | tee -a log",
        "bash -c 'true; SCRIPT'",
    ] {
        let command = command.replace("SCRIPT", script.to_str().unwrap());
        project.assert_outcome(&project.grade(&command, [done()], json!({})), "PASS");
    }
}

#[test]
fn an_agent_that_never_started_is_an_error_whatever_follows_it() {
    let project = Project::new(&[]);
    for (command, kind) in [
        ("timeout 60 /no/such/agent.sh | tee log", "harness-missing"),
        ("no-such-agent > log 2>&1; echo finished", "harness-missing"),
        ("sh -c 'echo bad key; exit 1' 2>&1 | tee run-$THUNDERJAR_TRIAL.log", "harness-failed"),
    ] {
        let result = project.grade(command, [done()], json!({}));
        assert_eq!(result["error"]["kind"], kind, "{command}: {result:#}");
    }
}

#[test]
fn an_agent_that_ran_is_graded_whatever_fails_around_it() {
    let project = Project::new(&[]);
    for (command, outcome) in [
        ("echo nothing to do | tee log", "FAIL"),
        ("no-such-tool || true; echo nothing to do", "FAIL"),
        ("rm README; no-such-tool | tee log", "FAIL"),
        ("sh -c 'touch done; exit 1' | tee log", "PASS"),
    ] {
        project.assert_outcome(&project.grade(command, [done()], json!({})), outcome);
    }
}
