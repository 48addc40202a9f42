//! Finds what in a request would have the provider fetch from the web.
//!
//! The JSON is walked once and not built, so a repeated key hides nothing, and a long
//! conversation costs little.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};
use thunderjar_common::words::clip;

use super::{Api, Endpoint};

/// The kinds of tool that reach nothing outside the conversation, or that the client runs. Anthropic's
/// have a date behind them.
const HARMLESS_TOOLS: &[&str] = &[
    "apply_patch",
    "bash",
    "computer",
    "computer_use_preview",
    "custom",
    "function",
    "local_shell",
    "memory",
    "namespace",
    "shell",
    "text_editor",
    "tool_search",
    "tool_search_tool_bm25",
    "tool_search_tool_regex",
];

#[derive(Default)]
pub struct ModelRequest {
    pub model: Option<String>,
    /// The first part of it that could reach the web.
    pub reaches_web: Option<String>,
    is_stream: bool,
    asks_for_usage: bool,
}

impl ModelRequest {
    pub fn read(endpoint: &Endpoint, body: &[u8]) -> serde_json::Result<Self> {
        let mut request = Self { model: endpoint.model.clone(), ..Self::default() };
        let mut json = serde_json::Deserializer::from_slice(body);
        Walk { place: Place::Request, api: endpoint.api, request: &mut request }
            .deserialize(&mut json)?;
        json.end().map(|()| request)
    }

    /// The body to send in its place, if the reply would otherwise not count its tokens.
    pub fn asking_for_usage(&self, api: Api, body: &[u8]) -> Option<Vec<u8>> {
        if api != Api::ChatCompletions || !self.is_stream || self.asks_for_usage {
            return None;
        }
        let mut request: serde_json::Map<String, Value> = serde_json::from_slice(body).ok()?;
        request.insert("stream_options".into(), json!({ "include_usage": true }));
        serde_json::to_vec(&request).ok()
    }
}

/// What a value means, by where it stands. The items of a list stand where the list does.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Request,
    Model,
    Stream,
    StreamOptions,
    IncludeUsage,
    Tool,
    ToolKind,
    Conversation,
    /// What a message shows: an address, or an object that has one.
    Attachment,
    /// Anything here but null, false or an empty list could reach the web.
    Forbidden,
}

impl Place {
    /// `None` for what is only text to the provider. `key` is in lower case, with no `_`.
    fn below(self, key: &str, api: Api) -> Option<Self> {
        use Place::*;
        Some(match (self, key) {
            (Request, "model" | "models") => Model,
            (Request, "stream") => Stream,
            (Request, "streamoptions") => StreamOptions,
            (StreamOptions, "includeusage") => IncludeUsage,
            (Request, "generatecontentrequest") => Request,
            (Request | Conversation | Tool, "tools") => Tool,
            (Request, "messages" | "input" | "contents" | "system" | "systeminstruction") => {
                Conversation
            }
            (Request, "mcpservers" | "container" | "plugins" | "cachedcontent" | "background") => {
                Forbidden
            }
            (Request, "prompt") if api == Api::Responses => Forbidden,
            (Request, _) if key.contains("search") => Forbidden,
            (Tool, "functiondeclarations") => return None,
            (Tool, _) if api == Api::Gemini => Forbidden,
            (Tool, "type") => ToolKind,
            (Tool, "environment") => Forbidden,
            (Conversation, "content" | "parts" | "output" | "functionresponse") => Conversation,
            (Conversation, "source" | "file" | "filedata") => Conversation,
            (Conversation | Attachment, _) if key.ends_with("url") || key == "fileuri" => {
                Attachment
            }
            _ => return None,
        })
    }
}

struct Walk<'a> {
    place: Place,
    api: Api,
    request: &'a mut ModelRequest,
}

impl Walk<'_> {
    fn at(&mut self, place: Place) -> Walk<'_> {
        Walk { place, api: self.api, request: self.request }
    }

    fn found(&mut self, what: &str) {
        self.request.reaches_web.get_or_insert_with(|| clip(what, 80));
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    /// Whether there is anything in it.
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, from: D) -> Result<bool, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the provider's API has here")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<bool, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match self.place.below(&key.to_lowercase().replace('_', ""), self.api) {
                Some(place) => {
                    if map.next_value_seed(self.at(place))? && place == Place::Forbidden {
                        self.found(&key);
                    }
                }
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(true)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<bool, A::Error> {
        let mut has_any = false;
        while items.next_element_seed(self.at(self.place))?.is_some() {
            has_any = true;
        }
        Ok(has_any)
    }

    fn visit_str<E>(mut self, text: &str) -> Result<bool, E> {
        let undated = || text.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_');
        let reaches_web = match self.place {
            Place::Model => {
                self.request.model = Some(clip(text, 200));
                // These search by themselves.
                text.split(['-', ':', '/'])
                    .any(|word| ["search", "online", "sonar"].contains(&word))
            }
            Place::Tool | Place::ToolKind => !HARMLESS_TOOLS.contains(&undated()),
            Place::Attachment => !text.starts_with("data:"),
            _ => false,
        };
        if reaches_web {
            self.found(text);
        }
        Ok(true)
    }

    fn visit_bool<E>(self, value: bool) -> Result<bool, E> {
        match self.place {
            Place::Stream => self.request.is_stream = value,
            Place::IncludeUsage => self.request.asks_for_usage = value,
            _ => {}
        }
        Ok(value)
    }

    fn visit_unit<E>(self) -> Result<bool, E> {
        Ok(false)
    }

    fn visit_u64<E>(self, _: u64) -> Result<bool, E> {
        Ok(true)
    }

    fn visit_i64<E>(self, _: i64) -> Result<bool, E> {
        Ok(true)
    }

    fn visit_f64<E>(self, _: f64) -> Result<bool, E> {
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GEMINI: &str = "/v1beta/models/m:generateContent";

    fn reach(path: &str, body: &str) -> Option<String> {
        ModelRequest::read(&Endpoint::at(path).unwrap(), body.as_bytes()).unwrap().reaches_web
    }

    #[test]
    fn all_that_has_the_provider_fetch_is_found() {
        for (path, body, found) in [
            (
                "/v1/messages",
                r#"{"tools":[{"type":"web_search_20250305"}],"tools":[]}"#,
                "web_search_20250305",
            ),
            ("/v1/messages", r#"{"Tools":[{"type":"next_years_tool"}]}"#, "next_years_tool"),
            ("/v1/messages", r#"{"mcp\u005fservers":[{"url":"x"}]}"#, "mcp_servers"),
            (
                "/v1/messages",
                r#"{"messages":[{"content":[{"content":[{"source":{"url":"http://x"}}]}]}]}"#,
                "http://x",
            ),
            ("/responses", r#"{"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]}"#, "mcp"),
            ("/responses", r#"{"input":[{"tools":[{"type":"web_search"}]}]}"#, "web_search"),
            ("/responses", r#"{"input":[{"content":[{"file_url":"http://x"}]}]}"#, "http://x"),
            ("/responses", r#"{"prompt":{"id":"stored"}}"#, "prompt"),
            ("/chat/completions", r#"{"web_search_options":{}}"#, "web_search_options"),
            ("/chat/completions", r#"{"model":"gpt-4o-search-preview"}"#, "gpt-4o-search-preview"),
            (
                "/chat/completions",
                r#"{"messages":[{"content":[{"image_url":{"url":"http://x"}}]}]}"#,
                "http://x",
            ),
            (GEMINI, r#"{"tools":{"url_context":{}}}"#, "url_context"),
            (
                GEMINI,
                r#"{"contents":[{"parts":[{"fileData":{"fileUri":"http://x"}}]}]}"#,
                "http://x",
            ),
        ] {
            assert_eq!(reach(path, body).as_deref(), Some(found), "{body}");
        }
    }

    #[test]
    fn the_clients_own_tools_and_what_is_said_of_the_web_pass() {
        for (path, body) in [
            (
                "/v1/messages",
                r#"{"mcp_servers":[],"tools":[{"name":"web_search","input_schema":{"type":"object"}},{"type":"bash_20250124"}]}"#,
            ),
            (
                "/v1/messages",
                r#"{"messages":[{"content":[{"type":"tool_use","input":{"url":"http://x"}},{"text":"http://x"}]}]}"#,
            ),
            (
                "/responses",
                r#"{"background":false,"input":[{"content":[{"image_url":"data:image/png;base64,AA"}]}]}"#,
            ),
            (
                GEMINI,
                r#"{"tools":[{"functionDeclarations":[{"name":"f"}]}],"contents":[{"parts":[{"functionResponse":{"response":{"url":"http://x"}}}]}]}"#,
            ),
        ] {
            assert_eq!(reach(path, body), None, "{body}");
        }
    }

    #[test]
    fn only_inference_has_an_endpoint() {
        for path in [
            "/v1/files",
            "/v1/messages/batches",
            "/v1/messages/../files",
            "/api/pull",
            "/v1beta/models/../x:countTokens",
        ] {
            assert!(Endpoint::at(path).is_none(), "{path}");
        }
    }
}
