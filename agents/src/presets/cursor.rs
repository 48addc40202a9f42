//! Cursor's CLI. This follows its documentation and has not been run.

use serde_json::{Value, json};

use crate::{
    login::{LoginCopy, LoginFile, expiry_of_jwt, withhold},
    output::{OutputRecord, Parser, ProviderError, text},
    preset::{CostSource, Flags, Headless, Instructions, Preset},
    required::RequiredEnv,
};

pub static PRESET: Preset = Preset {
    id: "cursor",
    programs: &["agent", "cursor-agent"],
    install: "curl https://cursor.com/install -fsS | bash",
    headless: Headless::Flag(&["-p", "--print"]),
    model_flags: &["--model", "-m"],
    reads_input: "",
    permission: Flags { add: "--force", unless: &["--force", "-f", "--yolo"] },
    other_flags: &[
        Flags { add: "--approve-mcps", unless: &["--approve-mcps"] },
        Flags { add: "--trust", unless: &["--trust"] },
        Flags { add: "--output-format stream-json", unless: &["--output-format"] },
    ],
    spell: |model| Some(model.name.to_owned()).filter(|name| !name.contains('/')),
    runs: "the models that `agent --list-models` lists",
    reports_model_id: false,
    cost: CostSource::Unknown,
    instructions: Instructions {
        file: "AGENTS.md",
        flag: None,
        fallbacks: &[],
        follows_imports: false,
        reads: &["**/AGENTS.md", "CLAUDE.md", "**/.cursor/**", ".cursorrules"],
        servers: (&[".cursor/mcp.json"], "mcpServers"),
    },
    tool_files: &[],
    optional_hosts: &[],
    variables: |_| RequiredEnv::default().keys(&["CURSOR_API_KEY"]),
    login: Some(LoginFile {
        path: ".config/cursor/auth.json",
        moved_by: ("XDG_CONFIG_HOME", ".config"),
        provider: Some("cursor"),
        copy: |mut content, _| {
            withhold(&mut content, "/refreshToken");
            Some(LoginCopy { expires: expiry_of_jwt(&content["accessToken"]), content })
        },
    }),
    sign_in: "set CURSOR_API_KEY, or run `agent login`",
    configure: |run| {
        run.without_web(
            ".cursor/cli-config.json",
            json!({ "permissions": { "deny": ["WebFetch(*)"] } }),
        )
    },
    parser: || Box::new(Events),
    sessions: None,
};

struct Events;

/// A call is an object such as `{ "readToolCall": { "args": …, "result": … } }`.
fn tool_call(event: &Value, record: &mut OutputRecord) {
    let mut fields = event["tool_call"].as_object().into_iter().flatten();
    let Some((kind, call)) = fields.find(|(_, call)| call.is_object()) else { return };
    let name = call["name"].as_str().unwrap_or(kind.trim_end_matches("ToolCall"));
    let id = text(&event["call_id"]);
    if event["subtype"] == "started" {
        let input = call.get("args").unwrap_or(&call["arguments"]);
        record.extensions.note_call(name, input);
        input["providerIdentifier"]
            .as_str()
            .into_iter()
            .for_each(|it| record.extensions.use_server(it));
        return record.transcript.call(id, name, input);
    }
    let has = |key| call["result"].get(key).is_some();
    record.transcript.result(
        id,
        &call["result"].to_string(),
        ["error", "failure", "rejected"].into_iter().any(has),
    );
    record.transcript.end_answer();
    if has("rejected") {
        record.deny(name, true);
    }
}

impl Parser for Events {
    fn event(&mut self, event: &Value, record: &mut OutputRecord) {
        match text(&event["type"]) {
            "system" => {
                record.set_session(&event["session_id"]);
                record.set_model(&event["model"]);
            }
            "assistant" => {
                record.answered();
                for part in event["message"]["content"].as_array().into_iter().flatten() {
                    record.transcript.say(text(&part["text"]));
                }
            }
            "tool_call" => {
                record.answered();
                tool_call(event, record);
            }
            "result" => {
                if event["is_error"] == true {
                    record.fail(ProviderError::new(None, text(&event["result"])));
                } else {
                    record.answered();
                }
                record.conclude();
            }
            _ => {}
        }
    }
}
