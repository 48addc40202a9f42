//! Tells the provider's errors apart.

use std::sync::LazyLock;

use regex::Regex;
use thunderjar_common::{pattern::pattern, result::ErrorKind, words::clip};

const MESSAGE_BYTES: usize = 1000;

/// An error that the CLI itself reported. The agent's words never become one.
#[derive(Clone, Debug)]
pub struct ProviderError {
    /// `None` for one that may be the agent's own doing, such as a context that has overflowed.
    pub kind: Option<ErrorKind>,
    pub message: String,
}

fn in_any_case(text: &str) -> Regex {
    pattern(&format!("(?i){text}"))
}

/// Providers send these as 400, 403 or 429, so the words outrank the status.
static SPENT: LazyLock<Regex> = LazyLock::new(|| {
    in_any_case(
        "credit balance|insufficient.(quota|credit|balance|funds)|billing_error|usage.limit\
         |hit your ([a-z0-9-]+ )?limit|out of (extra usage|credits)|quota exceeded\\. check your plan\
         |(daily|weekly|monthly) (quota|limit)|TerminalQuotaError|exhausted your",
    )
});

static BY_WORDS: LazyLock<[(ErrorKind, Regex); 3]> = LazyLock::new(|| {
    let authentication = "authenticat(e|ion)|unauthori[sz]ed|not logged in|auth method|ProviderAuth\
         |(invalid|incorrect|missing)[ a-z-]{0,12}api.key|api.key.{0,12}(invalid|not valid|missing|expired)\
         |(log|sign) in again|token.{0,20}(expired|revoked|refresh)";
    let outage = "overloaded|high demand|server.?error|service.?unavailable|bad.?gateway\
         |connection.?(error|refused|reset|failed)|(unable to|cannot) connect|fetch failed\
         |stream disconnected|error sending request|timed out|litellm.Timeout\
         |ECONN(REFUSED|RESET)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT";
    [
        (ErrorKind::Authentication, in_any_case(authentication)),
        (ErrorKind::RateLimit, in_any_case("rate.?limit|too many requests|resource.exhausted")),
        (ErrorKind::ProviderOutage, in_any_case(outage)),
    ]
});

fn status_in(message: &str) -> Option<u64> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        in_any_case(r#"(?:status|code|error|http|rejected)[ :="(]{1,4}([45]\d\d)\b"#)
    });
    STATUS.captures(message)?[1].parse().ok()
}

impl ProviderError {
    /// `status` is the HTTP status, where the CLI gives it apart from the message.
    pub fn new(status: Option<u64>, message: &str) -> Self {
        let message = clip(message.trim(), MESSAGE_BYTES);
        let by_words = || BY_WORDS.iter().find(|(_, words)| words.is_match(&message));
        let kind = match status.or_else(|| status_in(&message)) {
            _ if SPENT.is_match(&message) => Some(ErrorKind::QuotaSpent),
            Some(401 | 403) => Some(ErrorKind::Authentication),
            Some(402) => Some(ErrorKind::QuotaSpent),
            Some(429) => Some(ErrorKind::RateLimit),
            Some(408 | 500..) => Some(ErrorKind::ProviderOutage),
            _ => by_words().map(|&(kind, _)| kind),
        };
        Self { kind, message }
    }

    pub(crate) fn or(self, kind: ErrorKind) -> Self {
        Self { kind: self.kind.or(Some(kind)), ..self }
    }
}

#[cfg(test)]
mod tests {
    use ErrorKind::*;

    use super::*;

    #[test]
    fn errors_are_told_apart() {
        for (status, message, kind) in [
            (None, "unexpected status 401 Unauthorized", Some(Authentication)),
            (Some(400), "API key not valid. Please pass a valid API key.", Some(Authentication)),
            (None, "Not logged in · Please run /login", Some(Authentication)),
            (Some(400), "Your credit balance is too low", Some(QuotaSpent)),
            (Some(429), "You've hit your session limit · resets 3pm", Some(QuotaSpent)),
            (None, "You've hit your usage limit.", Some(QuotaSpent)),
            (None, "exceeded retry limit, last status: 429", Some(RateLimit)),
            (Some(529), "", Some(ProviderOutage)),
            (None, "stream disconnected before completion", Some(ProviderOutage)),
            (Some(400), "prompt is too long: 429000 tokens", None),
            (None, "at main (cli.js:401:12)", None),
        ] {
            assert_eq!(ProviderError::new(status, message).kind, kind, "{message}");
        }
    }
}
