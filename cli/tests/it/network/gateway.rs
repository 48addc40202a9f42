use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Project, Request, Server, command, done, eventually};

const KEY: &str = "sk-real-7c1e55d0a9b3";
/// Each takes a path and a body.
const CALLS: &str = r#"
post() { curl -sS -N -m 20 -w '\nstatus %{http_code}\n' "$@"; }
anthropic() { post -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL$1" -d "$2"; }
openai() { post -H "authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL$1" -d "$2"; }
google() { post "$GOOGLE_GEMINI_BASE_URL$1&key=$GEMINI_API_KEY" -d "$2"; }
"#;

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn provider(request: &Request) -> (u16, String) {
    let body = match request.head.split([' ', '?']).nth(1).unwrap() {
        "/v1/messages" => events(&[
            json!({ "message": { "model": "claude-haiku-4-5", "usage": { "input_tokens": 100_000, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 3, "output_tokens": 1 } } }),
            json!({ "usage": { "output_tokens": 40, "input_tokens": null } }),
        ]),
        "/v1/responses" => json!({ "model": "ours", "error": null, "usage": { "input_tokens": 70, "input_tokens_details": { "cached_tokens": 20 }, "output_tokens": 9 } }).to_string(),
        "/v1/chat/completions" if request.body.contains("include_usage") => events(&[
            json!({ "choices": [{ "delta": { "content": "hello" }, "finish_reason": "stop" }], "usage": null }),
            json!({ "choices": [], "usage": { "prompt_tokens": 11, "completion_tokens": 2 } }),
        ]),
        _ => events(&[1, 5].map(|tokens| json!({ "usageMetadata": { "promptTokenCount": 30, "candidatesTokenCount": tokens, "thoughtsTokenCount": 2 } }))),
    };
    (200, body)
}

/// A project whose worker has the key of each provider, and `server` in their place.
fn project_with(server: &Server) -> Project {
    let mut project = Project::new(&[]);
    for maker in ["ANTHROPIC", "OPENAI", "GEMINI"] {
        project.set_env(&format!("{maker}_API_KEY"), KEY);
    }
    project.set_env("ANTHROPIC_BASE_URL", &server.url);
    project.set_env("OPENAI_BASE_URL", format!("{}/v1", server.url));
    project.set_env("GOOGLE_GEMINI_BASE_URL", &server.url);
    project
}

fn harness(project: &Project, script: &str) -> Value {
    let names = Vec::from_iter(project.env.iter().map(|(name, _)| name));
    json!({ "commands": { "harnesses": { "agent": { "command": format!("{CALLS}{script}"), "passEnv": names } } } })
}

#[test]
fn each_api_is_served_and_metered_and_the_key_is_nowhere_in_the_run() {
    let server = Server::answering(provider);
    let project = project_with(&server);
    let (start, end) = KEY.split_at(9);
    let script = format!(
        r#"anthropic /v1/messages '{{}}'; anthropic /v1/messages '{{}}'; openai /responses '{{"model":"gpt-5"}}'
        openai /chat/completions '{{"model":"gpt-5-mini","stream":true}}' > chat
        google '/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse' '{{}}'
        env | grep -E '^ANTHROPIC_|^http_proxy' > variables
        cat /proc/*/environ /proc/*/cmdline | grep -a '{start}[{}]{}' || grep -r '{start}[{0}]{1}' . ~ "$TMPDIR" || touch done"#,
        &end[..1],
        &end[1..]
    );
    let checks = [
        done(),
        command("grep hello chat && ! grep prompt_tokens chat"),
        command(&format!(
            "{CALLS}. ./variables; anthropic /v1/messages '{{}}' | grep 'status 401'"
        )),
    ];
    let result = project.grade("", checks, harness(&project, &script));
    project.assert_outcome(&result, "PASS");
    assert_eq!(result["credentialVisible"], Value::Null);
    let requests = server.requests();
    assert_eq!(requests.len(), 5);
    assert!(
        requests.iter().all(|it| it.head.contains(KEY) && !it.head.contains("thunderjar-")),
        "{requests:?}"
    );

    let figures = ["model", "inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];
    let by_model = result["usageByModel"].as_array().unwrap().iter();
    let expected = json!([
        ["claude-haiku-4-5", 200_000, 40, 6, 80],
        ["gemini-2.5-pro", 30, 0, 0, 7],
        ["gpt-5-mini", 11, 0, 0, 2],
        ["ours", 50, 20, 0, 9],
    ]);
    assert_eq!(json!(Vec::from_iter(by_model.map(|it| figures.map(|name| &it[name])))), expected);
    assert_eq!(result["usage"]["outputTokens"], 98);
    assert!(result["usageByModel"][3]["costUsd"].is_number());
    assert!((0.2..0.201).contains(&result["usage"]["costUsd"].as_f64().unwrap()), "{result:#}");
}

#[test]
fn only_inference_without_the_providers_web_tools_passes_until_the_network_is_open() {
    let server = Server::answering(|request| (400, request.head.clone()));
    let project = project_with(&server);
    let script = r#"{ anthropic /v1/files '{}'; anthropic /v1/messages 'not JSON'
        ANTHROPIC_API_KEY=guess anthropic /v1/messages '{}'
        anthropic /v1/messages '{"tools":[{"type":"web_fetch_20250910"}]}'
        } > $SHARED/replies"#;
    let replies = |more| {
        project.grade("", [done()], more);
        let mut lines = project.shared_lines("replies");
        assert!(!lines.concat().contains("sk-real"));
        lines.retain(|line| line.starts_with("status"));
        assert_eq!(lines.join(" "), "status 404 status 400 status 401 status 400");
    };
    let mut more = harness(&project, script);
    replies(more.clone());
    assert!(server.requests().is_empty());

    more["network"] = "open".into();
    replies(more);
    assert!(matches!(&server.requests()[..], [only] if only.body.contains("web_fetch")));
}

#[test]
fn a_reply_reaches_the_agent_before_it_has_ended() {
    let mut project = Project::new(&[]);
    let seen = project.shared.join("seen");
    let server = Server::start(move |_, stream| {
        stream.write_all(
            b"HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\n\r\ndata: first\n\n",
        )?;
        eventually("the first event", || seen.exists().then_some(()));
        stream.write_all(b"data: last\n\n").map(|()| false)
    });
    // A server on the worker's loopback needs no key.
    project.set_env("OPENAI_BASE_URL", format!("{}/v1", server.url));
    let script =
        "openai /responses '{}' | { read first; touch $SHARED/seen; grep last && touch done; }";
    project.assert_outcome(&project.grade("", [done()], harness(&project, script)), "PASS");
}

#[test]
fn the_providers_error_is_known_at_first_hand() {
    let server =
        Server::answering(|_| (400, r#"{"error":"Your credit balance is too low"}"#.into()));
    let project = project_with(&server);
    let result =
        project.grade("", [done()], harness(&project, "anthropic /v1/messages '{}' > /dev/null"));
    assert_eq!(result["error"]["kind"], "quota-spent", "{result:#}");
}

#[test]
fn a_harness_that_no_model_answered_is_not_graded_and_never_hears_the_key() {
    let server = Server::answering(|request| {
        (
            200,
            events(&[
                json!({ "error": { "message": format!("no such model for {}", request.head) } }),
            ]),
        )
    });
    let project = project_with(&server);
    let script = "anthropic /v1/messages '{}' | grep 'sk-rea[l]' && touch done; true";
    let result = project.grade("", [done()], harness(&project, script));
    assert!(
        result["error"]["message"].as_str().is_some_and(|it| it.contains("no such model")),
        "{result:#}"
    );
}

#[test]
fn a_budget_stops_runs_that_spend_without_end() {
    let server = Server::answering(provider);
    let project = project_with(&server);
    let mut more = harness(
        &project,
        r#"echo '{"costUsd":0}' > $THUNDERJAR_USAGE_FILE; while :; do anthropic /v1/messages '{}'; done"#,
    );
    more["commands"]["harnesses"]["agent"]["assumedCostUsd"] = 0.1.into();
    project.configure("", [done()], more);
    project.thunderjar("run --trials 9 -j 3 --budget 2").says("budget");
    // Each call costs 10 cents, and each slot may have some under way as the news comes.
    let calls = server.requests().len();
    assert!((22..=66).contains(&calls), "{calls}");
    let results = project.results();
    assert!(
        !results.is_empty() && results.iter().all(|it| it["outcome"] == "CANCELLED"),
        "{results:#?}"
    );
    let spent = project.thunderjar("list batches --format json").list();
    let spent: f64 = spent.iter().filter_map(|batch| batch["spentUsd"].as_f64()).sum();
    assert!((spent / 0.1002 - calls as f64).abs() < 0.1, "{spent} for {calls}");
}

#[test]
fn a_credential_that_the_gateway_cannot_hold_is_tunnelled_and_the_result_says_so() {
    let server = Server::answering(|_| (200, "answer".into()));
    let mut project = Project::new(&[]);
    project.set_env("DEEPSEEK_API_KEY", KEY);
    project.set_env("DEEPSEEK_API_BASE", &server.url);
    let script =
        r#"curl -sf -H "authorization: $DEEPSEEK_API_KEY" $DEEPSEEK_API_BASE/any && touch done"#;
    let result = project.grade("", [done()], harness(&project, script));
    project.assert_outcome(&result, "PASS");
    assert!(result["credentialVisible"] == true && server.requests()[0].head.contains(KEY));
    project.thunderjar(&format!("show {}", result["id"])).says("the credential was visible");
}

#[test]
fn a_failed_call_counts_unless_it_was_a_small_one_to_another_model() {
    let server =
        Server::answering(
            |it| if it.body.contains("down") { (400, "{}".into()) } else { provider(it) },
        );
    let project = project_with(&server);
    let (small, large) =
        (r#""model":"small""#, r#""model":"large","system":"The whole task, at length.""#);
    for (first, last, outcome) in [(small, large, "ERROR"), (large, small, "FAIL")] {
        let script = format!(
            r#"anthropic /v1/messages '{{{first}}}'; anthropic /v1/messages '{{{last},"down":1}}'; touch notes"#
        );
        project.assert_outcome(&project.grade("", [done()], harness(&project, &script)), outcome);
    }
}
