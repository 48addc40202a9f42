//! Tells apart the errors on which a CLI can end. Only one that is known to be the agent's own is graded.

use std::sync::LazyLock;

use regex::Regex;
use thunderjar_common::{pattern::pattern, result::ErrorKind, words::clip};

const MESSAGE_BYTES: usize = 1000;

/// An error that the provider or the CLI itself reported. The agent's words never become one.
#[derive(Clone, Debug)]
pub struct ProviderError {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Such as its limit on turns, or a context that it has filled.
    Agent,
    Outside(ErrorKind),
    Unknown,
}

fn in_any_case(text: &str) -> Regex {
    pattern(&format!("(?i){text}"))
}

static AGENTS_OWN: LazyLock<Regex> = LazyLock::new(|| {
    in_any_case(
        "(prompt|input) is too long|context.?(length|window|size|overflow)|maximum context|request.too.large\
         |exceeds the maximum number of tokens|output.?(token maximum|length)|max.output.tokens\
         |max(imum)?.(session.)?turns|error_max_|loop detected",
    )
});

/// Providers send these as 400, 403 or 429, so the words outrank the status.
static SPENT: LazyLock<Regex> = LazyLock::new(|| {
    in_any_case(
        "credit balance|insufficient.(quota|credit|balance|funds)|billing_error|usage.limit|spend cap\
         |hit your ([a-z0-9-]+ )?limit|out of (extra usage|credits)|quota exceeded\\. check your plan\
         |(daily|weekly|monthly) (quota|limit)|TerminalQuotaError|exhausted your",
    )
});

/// Whatever it is called, a limit that lifts within minutes is throttling.
static BRIEF: LazyLock<Regex> = LazyLock::new(|| {
    in_any_case(
        r"temporar(y|ily)|(reset|retry|try again)s? (after|in) (\dm ?)?[\d.]+ ?(m?s|seconds?)\b",
    )
});

static BY_WORDS: LazyLock<[(ErrorKind, Regex); 3]> = LazyLock::new(|| {
    let authentication = "authenticat(e|ion)|unauthori[sz]ed|not logged in|auth method|ProviderAuth\
         |(invalid|incorrect|missing)[ a-z-]{0,12}api.key|api.key.{0,12}(invalid|not valid|missing|expired)\
         |(log|sign) in again|token.{0,20}(expired|revoked|refresh)";
    let outage = "overloaded|at capacity|high demand|server.?error|service.?unavailable|bad.?gateway\
         |connection.?(error|refused|reset|failed)|(unable to|cannot) connect|fetch failed\
         |stream disconnected|error sending request|timed out|timeout\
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
    /// `status` is the HTTP status, where that is given apart from the message.
    pub fn new(status: Option<u64>, message: &str) -> Self {
        use Cause::*;
        use ErrorKind::*;
        let message = clip(message.trim(), MESSAGE_BYTES);
        let by_words = || BY_WORDS.iter().find(|(_, words)| words.is_match(&message));
        let cause = match status.or_else(|| status_in(&message)) {
            _ if SPENT.is_match(&message) => {
                Outside(if BRIEF.is_match(&message) { RateLimit } else { QuotaSpent })
            }
            Some(401 | 403) => Outside(Authentication),
            Some(402) => Outside(QuotaSpent),
            Some(429) => Outside(RateLimit),
            Some(413) => Agent,
            _ if AGENTS_OWN.is_match(&message) => Agent,
            Some(408 | 500..) => Outside(ProviderOutage),
            _ => by_words().map_or(Unknown, |&(kind, _)| Outside(kind)),
        };
        Self { cause, message }
    }

    pub fn outage(message: &str) -> Self {
        Self::of_kind(ErrorKind::ProviderOutage, message)
    }

    pub fn of_kind(kind: ErrorKind, message: &str) -> Self {
        Self { cause: Cause::Outside(kind), message: clip(message.trim(), MESSAGE_BYTES) }
    }

    pub(crate) fn or(self, kind: ErrorKind) -> Self {
        let cause = if self.cause == Cause::Unknown { Cause::Outside(kind) } else { self.cause };
        Self { cause, ..self }
    }

    /// What a run that ends on it is an error of. `None` if the run is graded.
    pub fn kind(&self) -> Option<ErrorKind> {
        match self.cause {
            Cause::Agent => None,
            Cause::Outside(kind) => Some(kind),
            Cause::Unknown => Some(ErrorKind::HarnessFailed),
        }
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
            (
                Some(429),
                "You have exhausted your capacity. Your quota will reset after 3h20m5s.",
                Some(QuotaSpent),
            ),
            (
                Some(429),
                "You have exhausted your capacity. Your quota will reset after 1s.",
                Some(RateLimit),
            ),
            (
                None,
                "Server is temporarily limiting requests (not your usage limit)",
                Some(RateLimit),
            ),
            (None, "exceeded retry limit, last status: 429", Some(RateLimit)),
            (Some(529), "", Some(ProviderOutage)),
            (None, "stream disconnected before completion", Some(ProviderOutage)),
            (Some(400), "prompt is too long: 429000 tokens", None),
            (Some(500), "the request exceeds the available context size", None),
            (None, "at main (cli.js:401:12)", Some(HarnessFailed)),
            (Some(400), "words that nobody has seen yet", Some(HarnessFailed)),
        ] {
            assert_eq!(ProviderError::new(status, message).kind(), kind, "{message}");
        }
    }
}
