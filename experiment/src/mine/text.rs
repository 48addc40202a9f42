//! Words a mined task: from the linked issue or the commit's messages, without the fix.

use std::{
    process::{Command, Stdio},
    sync::LazyLock,
};

use indexmap::IndexSet;
use regex::{Captures, Regex};
use serde::Deserialize;
use thunderjar_common::{limits::TASK_TEXT_BYTES, pattern::pattern, words::clip};

use crate::checkout::Checkout;

/// Shorter lines of code, such as `} else {`, give nothing away.
const SHORTEST_TELLING_LINE: usize = 10;
const FEWEST_WORDS: usize = 3;
const CUT: &str = "[…]";

#[derive(Deserialize)]
struct Issue {
    title: String,
    body: String,
    url: String,
}

/// The issue that the messages say they fix, if `gh` is there and can read it.
fn linked_issue(checkout: &Checkout, messages: &[String]) -> Option<String> {
    static CLOSES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? +#(\d+)"));
    let found = messages.iter().find_map(|message| CLOSES.captures(message))?;
    let mut gh = Command::new("gh");
    gh.args(["issue", "view", &found[1], "--json", "title,body,url"]).current_dir(&checkout.root);
    let issue: Issue =
        serde_json::from_slice(&gh.stdin(Stdio::null()).output().ok()?.stdout).ok()?;
    // The number may be a pull request's, whose text tells how it was done.
    issue
        .url
        .contains("/issues/")
        .then(|| format!("{}\n\n{}", issue.title, issue.body.replace("\r\n", "\n")))
}

/// `None` if too little is left to work from. `fix` holds the lines of code that the solution adds.
pub fn task_text(checkout: &Checkout, messages: &[String], fix: &[&str]) -> Option<String> {
    let texts =
        linked_issue(checkout, messages).map_or_else(|| messages.to_vec(), |issue| vec![issue]);
    let cleaned: Vec<_> =
        texts.iter().map(|text| without_fix(&without_pointers(text), fix)).collect();
    // A merge's message often repeats that of its one commit.
    let paragraphs = cleaned
        .iter()
        .flat_map(|text| text.split("\n\n"))
        .map(|paragraph| paragraph.trim_matches('\n').trim_end());
    let paragraphs: IndexSet<_> = paragraphs.filter(|paragraph| !paragraph.is_empty()).collect();
    let text = Vec::from_iter(paragraphs).join("\n\n");
    let words = text.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count();
    (words >= FEWEST_WORDS).then(|| clip(&text, TASK_TEXT_BYTES / 2))
}

/// Where the network is open, a number or a link could lead an agent to the fix.
pub fn without_pointers(text: &str) -> String {
    static POINTER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?im)^(?:Merge (?:pull request|(?:remote-tracking )?branch|commit)|This reverts commit|\(cherry picked from|See merge request).*$",
            r"|^[a-z-]+-(?:by|id|on): .*$|^-{3,}$",
            r"| *\(?(?:\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|see|refs?):? +)?",
            r"(?:\B#\d+\b|\b(?:issue|pr|gh-) ?\d+\b|https?://\S+/(?:commit|pull|merge_requests|issues|compare)/[^\s)]+|\b[0-9a-f]{40}\b)\)?",
        ))
    });
    POINTER.replace_all(text, "").into_owned()
}

fn without_fix(text: &str, fix: &[&str]) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```(\w*)(.*?)```|`([^`\n]+)`"));
    let telling = fix.iter().map(|line| line.trim_end_matches([';', ',', ':', '{', ' ']));
    // A line of plain words is a comment, or the changelog's copy of this very message.
    let telling: Vec<_> =
        telling.filter(|line| line.len() >= SHORTEST_TELLING_LINE && is_expression(line)).collect();
    let text = CODE.replace_all(text, |code: &Captures| {
        let gives_away = match code.get(3).map(|span| span.as_str()) {
            Some(span) => {
                (span.contains(' ') || !span.starts_with(char::is_alphabetic))
                    && is_expression(span)
                    && fix.iter().any(|line| line.contains(span))
            }
            None => {
                ["diff", "patch", "suggestion"].contains(&&code[1])
                    || telling.iter().any(|line| code[2].contains(line))
            }
        };
        if gives_away { CUT } else { &code[0] }.to_owned()
    });
    telling.iter().fold(text.into_owned(), |text, line| text.replace(line, CUT))
}

fn is_expression(text: &str) -> bool {
    text.contains(['(', '[', '=', '<', '>', '+', '*', '/', '%', '&', '|'])
        || text.contains(" - ")
        || text.starts_with("return ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fix_and_the_ways_to_it_are_cut_and_the_request_stays() {
        let fix = ["return minutes * 60 + seconds;", "if (text === '') {", "}"];
        for (message, expected) in [
            ("fix: parse `90m` (#142)", "fix: parse `90m`"),
            ("Use `minutes * 60` in `parse(text)`", "Use […] in `parse(text)`"),
            ("Just return minutes * 60 + seconds here", "Just […] here"),
            ("Try\n```js\nif (text === '') {\n  x();\n```", "Try\n[…]"),
            ("Fails:\n```js\nparse('90m')\n```", "Fails:\n```js\nparse('90m')\n```"),
            ("So\n```diff\n-a\n+b\n```", "So\n[…]"),
            ("Parse it. See https://example.com/a/b/pull/7\nSigned-off-by: A <a@b>", "Parse it.\n"),
            ("Merge pull request #7 from a/b\n\nParse C#7", "\n\nParse C#7"),
        ] {
            assert_eq!(without_fix(&without_pointers(message), &fix), expected);
        }
    }
}
