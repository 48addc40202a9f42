use std::net::TcpListener;

use serde_json::json;

use crate::support::{Project, command};

/// Serves the file `answer` for a while, and asks whatever has the port.
const CHECK: &str = r#"
import socket, sys, threading, time
address = ("127.0.0.1", int(sys.argv[1]))
def serve():
    with socket.create_server(address) as server:
        while True: server.accept()[0].send(open("answer", "rb").read())
threading.Thread(target=serve, daemon=True).start()
for _ in range(500):
    try: client = socket.create_connection(address); break
    except OSError: time.sleep(0.01)
answer = client.recv(9)
time.sleep(0.2)
assert answer == b"new\n"
"#;

#[test]
fn sixteen_runs_on_one_fixed_port_each_get_their_own_grade() {
    let project =
        Project::new(&[("check.py", CHECK), ("answer", "old\n"), (".gitignore", "built")]);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    // No agent ends before all have begun, so that their tests would meet.
    let together =
        "echo >> $SHARED/begun; until test $(wc -l < $SHARED/begun) -ge 16; do sleep 0.05; done";
    let wrong = json!({ "commands": { "harnesses": { "wrong": format!("echo bad > answer; touch built; {together}") } } });
    project.configure(
        &format!("echo new > answer; touch built; {together}"),
        [command(&format!("/usr/bin/python3 check.py {port} && test -e built"))],
        wrong,
    );
    project.thunderjar("run --trials 8 -j 16").ok();
    let results = project.results();
    assert_eq!(results.len(), 16);
    for result in results {
        project.assert_outcome(
            &result,
            if result["variables"]["harness"] == "wrong" { "FAIL" } else { "PASS" },
        );
    }
}

#[test]
fn runs_go_side_by_side_by_default_only_where_they_cannot_meet() {
    let project = Project::new(&[]);
    let cores = std::thread::available_parallelism().unwrap().get();
    for (more, may_be_several) in [(json!({ "sandbox": null }), true), (json!({}), false)] {
        project.configure(
            "echo slot $THUNDERJAR_PORT; touch done",
            [command("test -e done")],
            more,
        );
        let earlier = project.results().len();
        project.thunderjar("run --trials 6").ok();
        let results = project.results().split_off(earlier);
        let slot = |result| {
            project
                .show(result, "log")
                .lines()
                .find(|it| it.starts_with("slot"))
                .unwrap()
                .to_owned()
        };
        let slots: std::collections::HashSet<_> = results.iter().map(slot).collect();
        assert_eq!(slots.len() > 1, may_be_several && cores > 1 && super::is_sealed(&results[0]));
    }
}
