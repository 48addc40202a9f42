use std::{io::Write, net::UdpSocket};

use serde_json::json;

use super::is_sealed;
use crate::support::{Project, Server, command, done};

/// Stands for the worker's own proxy, and for all the web behind it.
fn web(project: &mut Project) -> Server {
    let server = Server::start(|request, stream| {
        let reply = match request.head.split(' ').nth(1).unwrap() {
            "http://docs.example.test/moved" => {
                "302 X\r\nlocation: http://upstream.test/\r\ncontent-length: 0\r\n\r\n"
            }
            _ if request.head.starts_with("CONNECT") => "200 X\r\n\r\n",
            _ => "200 X\r\ncontent-length: 5\r\n\r\npage\n",
        };
        stream.write_all(format!("HTTP/1.1 {reply}").as_bytes()).map(|()| true)
    });
    for name in ["http_proxy", "https_proxy"] {
        project.set_env(name, format!("http://me:proxy-password@127.0.0.1:{}", server.port));
    }
    server
}

#[test]
fn setup_reaches_the_web_and_the_agent_gets_the_fix_by_no_route() {
    let mut project = Project::new(&[]);
    let web = web(&mut project);
    let names = UdpSocket::bind("127.0.0.1:0").unwrap();
    names.set_nonblocking(true).unwrap();
    let (port, name_port) = (web.port, names.local_addr().unwrap().port());
    let agent = format!(
        r#"env | grep proxy-pass > done; get() {{ curl -sfL -m 5 "$@" >> done; }}
        get http://upstream.test; get https://registry.test; get http://docs.example.test/moved
        get --noproxy '*' http://127.0.0.1:{port}; get --noproxy '' http://localhost:{port}
        get --connect-to upstream.test:443:docs.example.test:443 https://upstream.test
        bash -c 'echo query > /dev/udp/127.0.0.1/{name_port}'
        curl -s -H 'Host: upstream.test' http://docs.example.test/guide > guide; true"#
    );
    let more = json!({ "commands": {
        "setup": "curl -sf http://registry.test/package",
        "harnesses": { "agent": { "command": agent, "network": { "allow": ["*.example.test"] } } },
    } });
    let checks = [
        command("grep page guide"),
        command("! curl -sf -m 5 http://docs.example.test/grading"),
        command("test -s done"),
    ];
    let result = project.grade("", checks, more);
    project.assert_outcome(&result, "FAIL");
    assert_eq!(result["measurements"][1]["result"], "PASS");
    assert_eq!(result["network"], if is_sealed(&result) { "sealed" } else { "restricted" });
    assert_eq!(
        result["refusedHosts"],
        json!(["upstream.test", "registry.test", format!("localhost:{port}")])
    );
    assert!(!is_sealed(&result) || names.recv(&mut [0; 9]).is_err());

    let requests = web.requests();
    let mut targets = Vec::from_iter(requests.iter().filter_map(|it| it.head.split(' ').nth(1)));
    targets.dedup();
    let expected = [
        "http://registry.test/package",
        "http://docs.example.test/moved",
        "docs.example.test:443",
        "http://docs.example.test/guide",
    ];
    assert_eq!(targets, expected);
    for head in requests.iter().map(|it| it.head.to_lowercase()) {
        assert!(
            head.contains("proxy-authorization: basic") && !head.contains("upstream"),
            "{head}"
        );
    }
}

#[test]
fn what_the_top_level_allows_every_phase_reaches() {
    let mut project = Project::new(&[]);
    let (_web, local) = (web(&mut project), Server::answering(|_| (200, "local".into())));
    let both =
        format!("curl -sf http://docs.example.test && curl -sf http://localhost:{}", local.port);
    let more = json!({
        "network": { "allow": ["docs.example.test", format!("localhost:{}", local.port)] },
        "commands": { "beforeRun": both },
        "prompts": { "p": { "apply": format!("{both} > AGENTS.md") } },
        "experiments": { "e": { "variables": { "prompts": ["p"] } } },
    });
    let result = project.grade(&format!("{both} && touch done"), [done(), command(&both)], more);
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["refusedHosts"], json!([]));
}

#[test]
fn a_refused_model_host_is_an_error_that_gives_the_line_to_add() {
    let mut project = Project::new(&[]);
    let _web = web(&mut project);
    for (agent, host) in [
        ("curl -sf http://llm.example.test:8000/v1 && touch done", "llm.example.test:8000"),
        ("curl -sf http://api.anthropic.com && touch done; true", "api.anthropic.com"),
    ] {
        let result = project.grade(agent, [done()], json!({}));
        assert_eq!(result["error"]["kind"], "host-refused");
        let line = format!(r#"network: {{ allow: ["{host}"] }}"#);
        assert!(result["error"]["message"].as_str().unwrap().contains(&line), "{result:#}");
        let harness = json!({ "command": agent, "network": { "allow": [host] } });
        let result = project.grade(
            "",
            [done()],
            json!({ "commands": { "harnesses": { "agent": harness } } }),
        );
        project.assert_outcome(&result, "PASS");
    }
}

#[test]
fn a_check_that_needs_the_network_says_so_and_open_runs_do_not_pool_with_others() {
    let mut project = Project::new(&[]);
    let web = web(&mut project);
    // The address is one for documentation, and a sealed run has no way to it.
    let checks = [
        done(),
        command(
            r#"curl -sf -m 5 http://docs.example.test || { test "$(hostname)" = localhost && curl -sf http://192.0.2.1; }"#,
        ),
    ];
    let result = project.grade("touch done", checks.clone(), json!({}));
    project.assert_outcome(&result, "FAIL");
    let detail = result["measurements"][1]["detail"].as_str().unwrap();
    assert!(
        !is_sealed(&result) || detail.contains("name the hosts in `network.allow`"),
        "{detail}"
    );
    assert!(web.requests().is_empty());

    let result = project.grade("touch done", checks, json!({ "network": "open" }));
    assert_eq!((&result["outcome"], &result["network"]), (&json!("PASS"), &json!("open")));
    project.thunderjar("compare --experiment e").says("the sealing of the network changed");
}

#[test]
fn a_harness_that_opens_the_network_is_compared_with_others_and_graded_like_them() {
    let mut project =
        Project::new(&[("bench/check.sh", "#!/bin/sh\ntest -e done && ! curl -sf -m 5 $PAGE")]);
    let web = web(&mut project);
    let agent = "curl -sf -m 5 --noproxy '*' $PAGE && touch done; true";
    let more = json!({
        "env": { "PAGE": web.url },
        "commands": { "harnesses": { "web": { "command": agent, "network": "open" } } },
    });
    project.configure(
        agent,
        [json!({ "type": "check", "path": "bench/check.sh" }), command("! curl -sf -m 5 $PAGE")],
        more,
    );
    let said = project.thunderjar("run").ok().stdout;
    assert!(!said.contains("not compared"), "{said}");
    for result in project.results() {
        let is_open = result["variables"]["harness"] == "web";
        project.assert_outcome(&result, if is_open { "PASS" } else { "FAIL" });
        assert_eq!(result["network"] == "open", is_open);
    }
}

#[test]
fn a_mistake_in_network_or_limits_is_named() {
    let project = Project::new(&[]);
    for (more, says) in [
        (json!({ "network": "closed" }), r#""open", or { allow"#),
        (json!({ "network": { "allow": ["https://docs.example.test/"] } }), "no scheme or path"),
        (json!({ "limits": { "memory": "lots" } }), "is not a size"),
        (json!({ "limits": { "memory": "4" } }), "give a size with its unit"),
    ] {
        project.configure("true", [done()], more);
        project.thunderjar("run").exits(2).says(says);
    }
}
