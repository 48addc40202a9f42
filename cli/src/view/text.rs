//! Makes text safe for a terminal, and figures readable.

use std::{borrow::Cow, time::Duration};

use console::{StyledObject, style};
use thunderjar_common::result::Outcome;

fn is_unsafe(c: char) -> bool {
    // The first two ranges reorder or hide the text around them. XML cannot hold the last.
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}'..='\u{ffff}')
}

/// Shows every control character but line ends and tabs as an escape.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect::<String>()
        .into()
}

/// The same JSON value, with nothing in its text that a terminal would act on.
pub fn safe_json(json: &str) -> Cow<'_, str> {
    // JSON already escapes the ASCII control characters that matter.
    if json.is_ascii() {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unsafe(c) && !c.is_ascii() {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// Takes the terminal's colours out of our own text, for a page or a file.
pub fn uncoloured(text: &str) -> String {
    console::strip_ansi_codes(text).into_owned()
}

/// For a program's output, where colour codes and carriage returns are only noise.
pub fn safe_output(text: &str) -> String {
    safe(&console::strip_ansi_codes(text).replace("\r\n", "\n").replace('\r', "\n")).into_owned()
}

/// Safe text on one line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    console::truncate_str(&safe(&joined), width, "…").into_owned()
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.995 => format!("{seconds:.2}s"),
        ..9.95 => format!("{seconds:.1}s"),
        _ => humantime::format_duration(Duration::from_secs(seconds.round() as u64)).to_string(),
    }
}

pub fn dollars(amount: f64) -> String {
    if amount != 0.0 && amount < 0.1 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

/// A cost, marked if it comes from a price table.
pub fn cost(amount: f64, estimated: bool) -> String {
    format!("{}{}", if estimated { "~" } else { "" }, dollars(amount))
}

pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

/// An interval of rates, as `40–75%`.
pub fn span([low, high]: [f64; 2]) -> String {
    format!("{:.0}–{}", low * 100.0, percent(high))
}

/// A dash for what is not known.
pub fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "—".to_owned(), show)
}

pub fn outcome(outcome: Outcome) -> StyledObject<Outcome> {
    match outcome {
        Outcome::Pass => style(outcome).green(),
        Outcome::Fail | Outcome::Timeout => style(outcome).red(),
        Outcome::Error | Outcome::Cancelled => style(outcome).yellow(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_never_reach_the_terminal() {
        assert_eq!(
            safe("a\x1b]0;title\x07\u{9b}2J\u{202e}b\n"),
            "a\\u{1b}]0;title\\u{7}\\u{9b}2J\\u{202e}b\n"
        );
        assert_eq!(safe_output("\x1b[31mred\x1b[0m\r\n"), "red\n");
    }

    #[test]
    fn durations_read_as_in_the_report() {
        assert_eq!([0.034, 4.26, 272.2].map(seconds), ["0.03s", "4.3s", "4m 32s"]);
    }
}
