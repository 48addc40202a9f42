//! Model names: one name for all harnesses, and whether two names mean the same model.

use std::sync::LazyLock;

use regex::Regex;
use thunderjar_common::pattern::pattern;

/// Each CLI takes these for a different release, which would make a comparison of harnesses a
/// comparison of models. These are the tested Claude Code's.
const ALIASES: [(&str, &str); 4] = [
    ("sonnet", "claude-sonnet-5-6"),
    ("opus", "claude-opus-5-6"),
    ("haiku", "claude-haiku-5-5"),
    ("fable", "claude-fable-5-2"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Maker {
    Anthropic,
    OpenAi,
    Google,
}

pub(super) struct Model<'a> {
    /// Without the maker's prefix. Any other, such as `openrouter/`, is part of the name.
    pub name: &'a str,
    /// Set where the maker's own API serves it.
    pub maker: Option<Maker>,
    /// Where its maker's API has no such name, the prefix is a gateway's, and stays.
    for_one_maker: &'a str,
}

impl<'a> Model<'a> {
    pub fn named(given: &'a str) -> Self {
        let (prefix, name) = given.split_once('/').unwrap_or(("", given));
        let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, id)| id);
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let maker = match prefix {
            "anthropic" => Maker::Anthropic,
            "openai" => Maker::OpenAi,
            "google" | "gemini" => Maker::Google,
            "" if starts(&["claude-"]) => Maker::Anthropic,
            "" if starts(&["gpt-", "codex-", "o1", "o3", "o4"]) => Maker::OpenAi,
            "" if starts(&["gemini-"]) => Maker::Google,
            _ => return Self { name: given, maker: None, for_one_maker: given },
        };
        static MAKERS_OWN: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(claude-|gpt-\d|codex-|o\d|gemini-)"));
        let for_one_maker = if MAKERS_OWN.is_match(name) { name } else { given };
        Self { name, maker: Some(maker), for_one_maker }
    }

    /// For a CLI that talks to one maker. A name of no known maker may be the CLI's own alias.
    pub fn only_from(&self, maker: Maker) -> Option<String> {
        let can_run = self.maker.map_or(!self.name.contains('/'), |own| own == maker);
        can_run.then(|| self.for_one_maker.to_owned())
    }

    /// As `provider/name`, where `google` is this CLI's word for Google's API.
    pub fn with_provider(&self, google: &str) -> String {
        let provider = match self.maker {
            Some(Maker::Anthropic) => "anthropic",
            Some(Maker::OpenAi) => "openai",
            Some(Maker::Google) => google,
            None => return self.name.to_owned(),
        };
        format!("{provider}/{}", self.name)
    }
}

/// A name without its provider, date or context size, and with one way of writing versions.
pub(super) fn plain_name(model: &str) -> String {
    static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^.*(/|anthropic\.)|([-@](\d{8}|\d{4}-\d\d-\d\d|latest)|-v\d+:\d+|\[\w+\])+$")
    });
    DECORATION.replace_all(&model.to_lowercase(), "").replace('.', "-")
}

pub fn is_other_model(asked: &str, answered: &str) -> bool {
    const FAMILIES: [&str; 6] = ["fable", "sonnet", "opus", "haiku", "pro", "flash"];
    let (asked, answered) = (plain_name(asked), plain_name(answered));
    if asked.contains(|c: char| c.is_ascii_digit()) {
        return asked != answered;
    }
    // A name with no version, such as `auto`, leaves the choice to the CLI.
    FAMILIES.contains(&asked.as_str()) && !answered.contains(&asked)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Preset;

    #[test]
    fn one_name_is_spelled_for_each_cli_that_can_run_it() {
        let spelled = |model| {
            let presets = ["claude-code", "opencode", "aider", "cursor", "codex", "gemini"];
            presets
                .map(|id| Preset::named(id).unwrap().spelling_of(model).unwrap_or("-".into()))
                .join(" ")
        };
        assert_eq!(spelled("sonnet").replace(ALIASES[0].1, "S"), "S anthropic/S anthropic/S S - -");
        assert_eq!(spelled("openai/o3"), "- openai/o3 openai/o3 o3 o3 -");
        assert_eq!(spelled("gemini-3").replace("gemini-3", "G"), "- google/G gemini/G G - G");
        assert_eq!(
            spelled("openai/gpt-oss").replace("gpt-oss", "G"),
            "- openai/G openai/G G openai/G -"
        );
        assert_eq!(spelled("groq/x:free"), "- groq/x:free groq/x:free - - -");
    }

    #[test]
    fn another_spelling_is_not_another_model() {
        for (asked, answered, is_other) in [
            ("anthropic/claude-sonnet-4-5", "claude-sonnet-4-5-20250929", false),
            ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4.5", false),
            ("claude-opus-4-8[1m]", "claude-opus-4-8", false),
            ("sonnet", "claude-sonnet-4-6", false),
            ("default", "gpt-5", false),
            ("opus", "claude-sonnet-4-6", true),
            ("gpt-5", "gpt-5-mini", true),
            ("claude-sonnet-4", "claude-sonnet-4-6", true),
        ] {
            assert_eq!(is_other_model(asked, answered), is_other, "{asked} {answered}");
        }
    }
}
