//! The providers' APIs for inference, as far as the gateway must understand them.

mod reply;
mod request;

use std::sync::LazyLock;

use regex::Regex;
use thunderjar_common::pattern::pattern;

pub use reply::ReplyReader;
pub use request::ModelRequest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Messages,
    Responses,
    ChatCompletions,
    Gemini,
}

const VERSION: &str = r"/v\d[a-z0-9]*";

/// A path that the gateway passes on.
pub struct Endpoint {
    pub api: Api,
    /// False where it only counts tokens.
    pub is_paid: bool,
    /// Where the path names it.
    pub model: Option<String>,
}

impl Endpoint {
    /// `path` is what follows a route's own.
    pub fn at(path: &str) -> Option<Self> {
        static PARTS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(
                r"^(?:{VERSION})?/(?:openai/)?(?:models/([A-Za-z0-9][A-Za-z0-9._-]*):)?(.+)$"
            ))
        });
        let parts = PARTS.captures(path)?;
        let model = parts.get(1).map(|model| model.as_str().to_owned());
        let (api, is_paid) = match (&model, &parts[2]) {
            (None, "messages") => (Api::Messages, true),
            (None, "messages/count_tokens") => (Api::Messages, false),
            (None, "responses" | "responses/compact") => (Api::Responses, true),
            (None, "responses/input_tokens") => (Api::Responses, false),
            (None, "chat/completions") => (Api::ChatCompletions, true),
            (Some(_), "generateContent" | "streamGenerateContent") => (Api::Gemini, true),
            (Some(_), "countTokens") => (Api::Gemini, false),
            _ => return None,
        };
        Some(Self { api, is_paid, model })
    }
}

impl Api {
    /// A base URL's path, less the version. Some clients want it there, and others add it.
    pub(crate) fn root_of(path: &str) -> &str {
        static END: LazyLock<Regex> =
            LazyLock::new(|| pattern(&format!("(?:{VERSION}(?:/messages)?)?/*$")));
        &path[..END.find(path).map_or(path.len(), |end| end.start())]
    }
}
