//! aider. It prints only text, and exits 0 whatever the provider said.

use std::sync::LazyLock;
use thunderjar_common::ids::ModelId;

use regex::Regex;
use serde_json::{Value, json};
use thunderjar_common::{pattern::pattern, process::Stream, result::ErrorKind, words::clip};

use crate::{
    AgentHome,
    output::{OutputRecord, Parser, ProviderError, Tokens},
    preset::{CostSource, Flags, Headless, Instructions, Preset},
    required::{RequiredEnv, UserSetUp},
};

pub static PRESET: Preset = Preset {
    id: "aider",
    programs: &["aider"],
    install: "python -m pip install aider-install && aider-install",
    headless: Headless::Always,
    model_flags: &["--model"],
    reads_input: "--message-file /dev/stdin",
    permission: Flags { add: "--yes-always", unless: &["--yes-always", "--yes"] },
    other_flags: &[
        Flags { add: "--no-auto-commits", unless: &["--auto-commits", "--no-auto-commits"] },
        Flags { add: "--no-gitignore", unless: &["--gitignore", "--no-gitignore"] },
        // While streaming it only guesses the tokens.
        Flags { add: "--no-stream", unless: &["--stream", "--no-stream"] },
        Flags { add: "--no-pretty", unless: &["--pretty", "--no-pretty"] },
    ],
    spell: |model| Some(model.with_provider("gemini")),
    runs: "any model",
    reports_model_id: true,
    cost: CostSource::Tokens,
    instructions: Instructions {
        file: "AGENTS.md",
        flag: Some("--read"),
        fallbacks: &[],
        follows_imports: false,
        reads: &[".aider.conf.yml", ".aider.model.*", ".aiderignore"],
        servers: (&[], ""),
    },
    tool_files: &[".aider.chat.history.md", ".aider.input.history", ".aider.tags.cache.*"],
    optional_hosts: &["raw.githubusercontent.com"],
    variables,
    login: None,
    sign_in: "set the provider's key, such as ANTHROPIC_API_KEY",
    configure,
    parser: || Box::<Text>::default(),
    sessions: None,
};

fn variables(user: &mut UserSetUp) -> RequiredEnv {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)^((?:openai|anthropic)-api-(?:key|base)|model): *["']?([^"'\s]+)"#)
    });
    const HOME: (&str, &str) = ("HOME", "");
    for text in [
        user.file(HOME, ".aider/oauth-keys.env"),
        user.file(HOME, ".env"),
        user.project_file(".env"),
    ] {
        user.read_dotenv(text, true);
    }
    let texts = [user.file(HOME, ".aider.conf.yml"), user.project_file(".aider.conf.yml")];
    for setting in texts.iter().flatten().flat_map(|text| SETTING.captures_iter(text)) {
        let name = setting[1].to_uppercase().replace('-', "_").replace("MODEL", "AIDER_MODEL");
        user.set(&name, &setting[2]);
    }
    if user.get("OLLAMA_API_BASE").is_none() {
        user.set("OLLAMA_API_BASE", "http://localhost:11434");
    }
    match user.get("AIDER_MODEL").filter(|_| user.model == ModelId::harness_default().as_str()) {
        Some(model) => RequiredEnv::of_provider(model).settings(&["AIDER_MODEL"]),
        None => RequiredEnv::of_provider(user.model),
    }
}

fn configure(run: &mut AgentHome) {
    // It reads no instructions by itself. A `read` in the repository's own settings takes the place of this.
    run.settings(".aider.conf.yml", json!({ "read": ["AGENTS.md"] }));
    // With every question answered yes, these would install updates and open pages.
    for feature in [
        "CHECK_UPDATE",
        "ANALYTICS",
        "SHOW_RELEASE_NOTES",
        "SHOW_MODEL_WARNINGS",
        "DETECT_URLS",
        "FANCY_INPUT",
    ] {
        run.set(&format!("AIDER_{feature}"), "false");
    }
    run.set("BROWSER", "true");
    // Retries must show as they happen, and no line may be wrapped.
    run.set("PYTHONUNBUFFERED", "1");
    run.set("COLUMNS", "10000");
    run.alias("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY");
    // It would take such a text for one of its own commands.
    if run.text.starts_with(['/', '!']) {
        run.text.insert(0, ' ');
        run.variables.insert("THUNDERJAR_PROMPT".into(), run.text.clone());
    }
}

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Banner,
    Conversation,
}

#[derive(Default)]
struct Text {
    place: Place,
    /// What looks like an error. The model may have written it, so it counts only if no usage
    /// follows, as it does after every answer.
    error: Option<String>,
    /// What has been printed since the last answer's usage.
    printed: String,
}

const PRINTED_BYTES: usize = 64 * 1024;

/// From `Tokens: 1.2k sent, 50 cache write, 1.0k cache hit, 20 received.`
fn tokens_in(line: &str) -> Option<Tokens> {
    static FIGURE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([\d.]+)(k?) (sent|cache write|cache hit|received)"));
    let figures = line.strip_prefix("Tokens: ")?;
    let figure = |name: &str| {
        let found = FIGURE.captures_iter(figures).find(|found| &found[3] == name)?;
        let scale = if found[2].is_empty() { 1.0 } else { 1000.0 };
        Some((found[1].parse::<f64>().ok()? * scale).round() as u64)
    };
    let cache_write = figure("cache write").unwrap_or(0);
    let tokens = Tokens {
        // It adds the cache writes to a figure that already has them.
        input: figure("sent")?.saturating_sub(cache_write),
        cache_read: figure("cache hit").unwrap_or(0),
        cache_write,
        output: figure("received")?,
    };
    Some(tokens.less_cached())
}

impl Text {
    fn banner(&mut self, line: &str, record: &mut OutputRecord) {
        let first_word = |rest: &str| Value::from(rest.split(' ').next());
        if let Some(rest) = line.strip_prefix("Aider v") {
            record.set_version(&first_word(rest));
        } else if let Some(rest) =
            line.strip_prefix("Model: ").or(line.strip_prefix("Main model: "))
        {
            record.set_model(&first_word(rest));
        } else if line.starts_with("No LLM model was specified and no API keys") {
            // It would go on to wait for a login in a browser.
            record.fail(ProviderError::new(None, line).or(ErrorKind::Authentication));
        } else if line.is_empty() && record.version.is_some() {
            self.place = Place::Conversation;
            self.printed.clear();
        }
    }

    fn take_printed(&mut self) -> String {
        std::mem::take(&mut self.printed).trim().to_owned()
    }
}

impl Parser for Text {
    fn event(&mut self, _: &Value, _: &mut OutputRecord) {}

    fn has_events(&self) -> bool {
        false
    }

    fn line(&mut self, stream: Stream, line: &str, record: &mut OutputRecord) {
        static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^litellm\.\w*(Error|Timeout):"));
        static COST: LazyLock<Regex> = LazyLock::new(|| pattern(r"message, \$([\d.]+) session\.$"));
        if stream == Stream::Error {
            return;
        }
        if self.place == Place::Banner {
            self.banner(line, record);
        }
        let tokens = tokens_in(line);
        if tokens.is_some() {
            self.error = None;
            record.answered();
            record.add_tokens(tokens);
            record.add_turn();
            record.transcript.say(&self.take_printed());
            record.transcript.end_answer();
        }
        if tokens.is_some() || line.starts_with("Cost: $") && self.printed.is_empty() {
            let session = COST.captures(line).and_then(|found| found[1].parse().ok());
            record.cost_usd = session.or(record.cost_usd);
            return;
        }
        if line.starts_with("litellm.") && ERROR.is_match(line) {
            self.error = Some(clip(line, 1000));
        } else if let Some(error) = &mut self.error {
            let retried = line.starts_with("Retrying in ").then(|| ProviderError::new(None, error));
            // It never retries a bad key, so that would be the model's text.
            if let Some(retried) = retried.filter(|it| it.kind() != Some(ErrorKind::Authentication))
            {
                record.retry(retried);
                self.error = None;
            } else if error.len() < 1000 {
                *error += &format!(" {}", clip(line.trim(), 1000));
            }
        }
        if let Some(room) = PRINTED_BYTES.checked_sub(self.printed.len()) {
            self.printed += &clip(line, room);
            self.printed.push('\n');
        }
    }

    fn finish(&mut self, exit_code: Option<u8>, record: &mut OutputRecord) {
        let rest = self.take_printed();
        if !rest.is_empty() {
            record.transcript.note(&rest);
        }
        if let Some(error) = self.error.as_ref().filter(|_| exit_code.is_some()) {
            record.fail(ProviderError::new(None, error));
        }
    }
}
