//! What sealing adds to a run, and the gateway to a reply.

use std::io::Write;

use serde_json::{Value, json};

use crate::{
    overhead::{RUNS, agent_and_check, generated},
    support::{Project, Server, command, done},
    timing::{median_of, memory, row, time_thunderjar},
};

const REQUEST_BYTES: usize = 400_000;
const CALLS: usize = 200;

pub fn measure() {
    sealing();
    first_byte();
    long_replies();
}

fn sealing() {
    let project = generated(20);
    let (agent, check) = agent_and_check(&project);
    let a_run = |network: Value| {
        project.configure(
            &agent,
            [command(&check)],
            json!({ "sandbox": null, "network": network }),
        );
        time_thunderjar(&project, &format!("run -j1 --fail-under=1 --trials={RUNS}")) / RUNS as f64
    };
    let mut open = 0.0;
    let added = median_of(3, || {
        open = a_run("open".into());
        a_run(Value::Null) - open
    });
    println!("A run on one slot, in ms");
    row("with the open network", format!("{open:7.1}"));
    row(
        &format!("more where it is {}", project.results().pop().unwrap()["network"]),
        format!("{added:7.1}"),
    );
}

/// A project whose harness is given `server` as its provider, and can also reach it directly.
fn with_provider(server: &Server, agent: &str) -> Project {
    let mut project = Project::new(&[]).without_base_check();
    project.set_env("ANTHROPIC_API_KEY", "a-key-for-a-benchmark");
    let env = json!({ "ANTHROPIC_BASE_URL": server.url, "DIRECT": server.url });
    let harness = json!({ "command": agent, "passEnv": ["ANTHROPIC_API_KEY"], "env": env });
    project.configure(
        "",
        [done()],
        json!({ "commands": { "harnesses": { "agent": harness } }, "network": "open" }),
    );
    project
}

fn first_byte() {
    let server = Server::answering(|_| (200, "data: {}\n\n".into()));
    // One curl keeps its connection, as an agent's CLI does. The reply is one packet, so its end is its start.
    let agent = format!(
        r#"for way in DIRECT ANTHROPIC_BASE_URL; do
        curl -sf -H expect: -H "x-api-key: $ANTHROPIC_API_KEY" --data-binary @$SHARED/request -o /dev/null \
          -w '%{{time_total}}\n' "$(printenv $way)/v1/messages?n=[1-{CALLS}]" > $SHARED/$way
        done; touch done"#
    );
    let project = with_provider(&server, &agent);
    let message = json!({ "role": "user", "content": [{ "type": "text", "text": "A line of some file.\n".repeat(90) }] });
    let messages = vec![&message; REQUEST_BYTES / message.to_string().len()];
    project.write(project.shared.join("request"), json!({ "messages": messages }).to_string());
    time_thunderjar(&project, "run --fail-under=1");
    let [direct, through] = ["DIRECT", "ANTHROPIC_BASE_URL"].map(|way| {
        let mut times = project.shared_lines(way).into_iter();
        median_of(CALLS, || times.next().unwrap().parse::<f64>().unwrap() * 1e3)
    });
    assert_eq!(server.requests().len(), 2 * CALLS);
    println!("To a reply's first byte, for a request of {} kB, in ms", REQUEST_BYTES / 1000);
    row("straight to a server on loopback", format!("{direct:7.2}"));
    row("more through the gateway", format!("{:7.2}", through - direct));
}

fn long_replies() {
    const MEGABYTES: usize = 10;
    let event = format!("data: {}\n\n", json!({ "delta": { "text": "x".repeat(71) } }));
    let megabyte = event.repeat(1_000_000 / event.len() + 1);
    let server = Server::start(move |_, stream| {
        stream.write_all(b"HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\n\r\n")?;
        (0..MEGABYTES).try_for_each(|_| stream.write_all(megabyte.as_bytes())).map(|()| false)
    });
    let agent = r#"for replies in 1 100; do
        curl -sf -H "x-api-key: $ANTHROPIC_API_KEY" -d '{}' "$ANTHROPIC_BASE_URL/v1/messages?n=[1-$replies]" | wc -c >> $SHARED/bytes
        until test -e $SHARED/after-$replies; do sleep 0.05; done
        done; touch done"#;
    let project = with_provider(&server, agent);
    let run = project.start("run --fail-under=1");
    println!("The peak memory of the worker, in MB");
    for (step, replies) in [1, 100].into_iter().enumerate() {
        project.wait_for_lines("bytes", step + 1);
        let megabytes = project.shared_lines("bytes")[step].parse::<u64>().unwrap() / 1_000_000;
        row(
            &format!("after {megabytes} MB of replies"),
            format!("{:7.1}", memory(run.id(), "VmHWM").unwrap()),
        );
        project.signal(&format!("after-{replies}"));
    }
    run.finish().ok();
}
