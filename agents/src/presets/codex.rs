//! OpenAI's Codex CLI.

use serde_json::{Value, json};
use thunderjar_common::process::Stream;

use crate::{
    AgentHome,
    credentials::RequiredEnv,
    login::{LoginCopy, LoginFile, expiry_of_jwt, withhold},
    models::Maker,
    output::{OutputRecord, Parser, ProviderError, TokenSum, Tokens, text},
    preset::{CostSource, Flags, Headless, Instructions, Preset},
};

pub static PRESET: Preset = Preset {
    id: "codex",
    programs: &["codex"],
    install: "npm install -g @openai/codex",
    headless: Headless::Subcommand(&["exec", "e"]),
    model_flags: &["--model", "-m"],
    reads_input: "",
    // Its own sandbox would stand inside ours, and blocks `git add`.
    permission: Flags {
        add: "--dangerously-bypass-approvals-and-sandbox",
        unless: &[
            "--dangerously-bypass-approvals-and-sandbox",
            "--yolo",
            "--full-auto",
            "--approve-for-me",
            "--sandbox",
            "-s",
            "sandbox_mode=",
        ],
    },
    other_flags: &[Flags { add: "--json", unless: &["--json", "--experimental-json"] }],
    spell: |model| model.only_from(Maker::OpenAi),
    runs: "OpenAI's models",
    reports_model_id: true,
    cost: CostSource::Tokens,
    instructions: Instructions {
        file: "AGENTS.md",
        flag: None,
        fallback: None,
        reads: &["**/AGENTS.md", "**/AGENTS.override.md", ".codex/**", ".agents/**"],
    },
    tool_files: &[],
    optional_hosts: &[],
    variables: |_| {
        RequiredEnv::default()
            .keys(&["CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN"])
            .settings(&["OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"])
    },
    login: Some(LoginFile {
        path: ".codex/auth.json",
        moved_by: ("CODEX_HOME", ".codex"),
        copy,
        provider: Some("openai"),
    }),
    sign_in: "set OPENAI_API_KEY, or run `codex login`",
    configure,
    parser: || Box::<Events>::default(),
    sessions: Some(".codex/sessions"),
};

fn copy(mut content: Value, _: &str) -> Option<LoginCopy> {
    withhold(&mut content, "/tokens/refresh_token");
    Some(LoginCopy { expires: expiry_of_jwt(&content["tokens"]["access_token"]), content })
}

fn configure(run: &mut AgentHome) {
    run.alias("OPENAI_API_KEY", "CODEX_API_KEY");
    let mut settings = json!({
        "analytics": { "enabled": false },
        "check_for_update_on_startup": false,
        // A login shell would replace PATH, and this HOME has no profile to put it right.
        "allow_login_shell": false,
        // These come with the user's account.
        "features": { "plugins": false, "apps": false },
        "projects": { run.work.to_string_lossy(): { "trust_level": "trusted" } },
    });
    if let Some(url) = run.variable("OPENAI_BASE_URL") {
        settings["openai_base_url"] = url.into();
    }
    run.settings(".codex/config.toml", settings);
    run.without_web(".codex/config.toml", json!({ "web_search": "disabled" }));
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let buckets =
        ["/input_tokens", "/cached_input_tokens", "/cache_write_input_tokens", "/output_tokens"];
    Tokens::at(usage, buckets).map(Tokens::less_cached)
}

/// Its events give usage only after a success, and never the model or the number of answers.
#[derive(Default)]
struct Events {
    recorded: TokenSum,
    /// The item whose call is in the transcript, and whose result is not.
    started: Option<Value>,
}

impl Events {
    fn item(&mut self, item: &Value, is_complete: bool, record: &mut OutputRecord) {
        let (id, kind) = (text(&item["id"]), text(&item["type"]));
        if kind == "error" {
            return record.transcript.note(text(&item["message"]));
        }
        record.answered();
        let transcript = &mut record.transcript;
        match kind {
            "agent_message" if is_complete => transcript.say(text(&item["text"])),
            "reasoning" if is_complete => transcript.think(text(&item["text"])),
            "agent_message" | "reasoning" => {}
            _ => {
                if self.started.take().as_ref() != Some(&item["id"]) {
                    let mut arguments = item.as_object().cloned().unwrap_or_default();
                    let other =
                        ["id", "type", "status", "aggregated_output", "exit_code", "result"];
                    arguments.retain(|name, _| !other.contains(&name.as_str()));
                    transcript.call(id, kind, &arguments.into());
                }
                if !is_complete {
                    self.started = Some(item["id"].clone());
                    return;
                }
                let output = text(item.get("aggregated_output").unwrap_or(&item["status"]));
                transcript.result(id, output);
                transcript.end_answer();
                record.was_denied |= item["status"] == "declined";
            }
        }
    }
}

impl Parser for Events {
    fn event(&mut self, event: &Value, record: &mut OutputRecord) {
        match text(&event["type"]) {
            "thread.started" => {
                record.resumed();
                record.set_session(&event["thread_id"]);
            }
            "item.started" => self.item(&event["item"], false, record),
            "item.completed" => self.item(&event["item"], true, record),
            // Only `turn.failed` is final.
            "error" => record.retry(ProviderError::new(None, text(&event["message"]))),
            "turn.failed" => {
                record.fail(ProviderError::new(None, text(&event["error"]["message"])));
                record.conclude();
            }
            "turn.completed" => {
                record.answered();
                record.add_tokens(tokens(&event["usage"]));
                record.conclude();
            }
            _ => {}
        }
    }

    fn line(&mut self, stream: Stream, line: &str, record: &mut OutputRecord) {
        record.was_denied |= stream == Stream::Error && line.contains("patch rejected: ");
    }

    fn session_entry(&mut self, entry: &Value, record: &mut OutputRecord) {
        let payload = &entry["payload"];
        match text(&entry["type"]) {
            "session_meta" => record.set_version(&payload["cli_version"]),
            "turn_context" if record.model.is_none() => {
                record.set_model(&payload["model"]);
                record.was_denied |= payload["sandbox_policy"]["type"] == "read-only";
            }
            "event_msg" if payload["type"] == "token_count" => {
                // It repeats a count when only the rate limits have changed.
                let total = payload["info"]["total_token_usage"].to_string();
                if let Some(last) = tokens(&payload["info"]["last_token_usage"]) {
                    self.recorded.note(&total, last);
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self, _: Option<u8>, record: &mut OutputRecord) {
        record.tokens = record.tokens.or(self.recorded.total());
        record.turns = Some(self.recorded.answers).filter(|&answers| answers > 0);
    }
}
