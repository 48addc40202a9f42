//! Splits a script into simple commands, and keeps the place of every word. Any text gives an
//! answer: whether it is valid is for the shell to say.

use std::ops::Range;

const DEEPEST: usize = 16;

#[derive(Debug, Default)]
pub struct Script {
    /// In the order in which they end, so a nested command comes before the one that holds it.
    pub commands: Vec<Command>,
    /// Whether it has groups, conditions or loops.
    pub is_compound: bool,
    /// Whether some of it was only guessed at, such as a `case`, a function or an open quote.
    pub is_uncertain: bool,
    /// Each place where the quoting changes.
    quoting: Vec<(usize, Quoting)>,
}

#[derive(Debug, Default)]
pub struct Command {
    /// Assignments included, and reserved words such as `then` left out.
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    pub span: Range<usize>,
    /// What follows it.
    pub link: Link,
    pub nesting: Nesting,
    /// Whether `if`, `while` or `!` looks at its exit code.
    pub is_condition: bool,
}

#[derive(Debug)]
pub struct Word {
    /// Without its quotes. Variables and substitutions stand as they were written.
    pub text: String,
    pub span: Range<usize>,
    /// Whether the shell has nothing to expand in it.
    pub is_literal: bool,
}

#[derive(Debug)]
pub struct Redirect {
    pub kind: RedirectKind,
    pub target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RedirectKind {
    /// `>`
    Output,
    /// `>>`
    AppendedOutput,
    /// Another stream is written to a file, as in `2>`.
    OtherWrite,
    /// Input, a here-document or a copy of a stream.
    NoWrite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Next,
    Pipe,
    And,
    Or,
    Background,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Nesting {
    #[default]
    Top,
    /// Inside `$(…)` or backquotes.
    Substitution,
    /// Inside the argument of another shell's `-c`.
    InnerShell,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    Bare,
    Within(char),
    Escaped,
}

impl Script {
    pub fn read(source: &str) -> Self {
        let mut script = Self::default();
        Reader { source, at: 0, depth: 0, nesting: Nesting::Top, script: &mut script }.list(None);
        script
    }

    /// The commands that are not inside another one's words.
    pub fn top_commands(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().filter(|command| command.nesting == Nesting::Top)
    }

    /// Every word and every file of a redirection.
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.commands.iter().flat_map(|command| {
            command.words.iter().chain(command.redirects.iter().map(|redirect| &redirect.target))
        })
    }

    pub(super) fn quoting_at(&self, offset: usize) -> Quoting {
        let changes = &self.quoting[..self.quoting.partition_point(|(at, _)| *at <= offset)];
        changes.last().map_or(Quoting::Bare, |&(_, quoting)| quoting)
    }
}

impl Command {
    fn is_empty(&self) -> bool {
        self.words.is_empty() && self.redirects.is_empty()
    }

    fn extend_to(&mut self, part: &Range<usize>) {
        self.span = if self.is_empty() { part.start } else { self.span.start }..part.end;
    }
}

struct Reader<'a> {
    /// It ends where the part to read does, so that offsets stay those of the whole script.
    source: &'a str,
    at: usize,
    depth: usize,
    nesting: Nesting,
    script: &'a mut Script,
}

/// What is open while a list of commands is read.
#[derive(Default)]
struct List {
    command: Command,
    /// The index of the last command that this list added.
    last: Option<usize>,
    groups: usize,
    in_condition: bool,
    /// Whether a group, a condition or a loop has just ended. A redirection may follow it.
    after_group: bool,
    /// After `for` or `case`, whose words are no command.
    in_header: bool,
    /// The words that end the here-documents which start on the next line, and whether tabs may
    /// come before each.
    delimiters: Vec<(String, bool)>,
}

impl Reader<'_> {
    fn rest(&self) -> &str {
        &self.source[self.at..]
    }

    fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    fn bump(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn line_length(&self) -> usize {
        self.rest().find('\n').unwrap_or(self.rest().len())
    }

    fn mark(&mut self, quoting: Quoting) {
        if self.nesting != Nesting::InnerShell {
            self.script.quoting.push((self.at, quoting));
        }
    }

    /// Reads commands up to and including `closer`, or to the end.
    fn list(&mut self, closer: Option<char>) {
        const LINKS: [(&str, Link); 5] = [
            ("&&", Link::And),
            ("||", Link::Or),
            ("|", Link::Pipe),
            ("&", Link::Background),
            (";", Link::Next),
        ];
        let mut list = List::default();
        while let Some(c) = self.peek() {
            // Where `sh` is bash, this means something else. So does `$'`.
            self.script.is_uncertain |= self.rest().starts_with("&>");
            let after_digits = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
            if Some(c) == closer && (c == '`' || list.groups == 0) {
                self.finish(&mut list, Link::Next);
                self.bump();
                return;
            } else if after_digits.starts_with(['<', '>']) {
                self.redirect(&mut list, closer);
            } else if c == '#' {
                self.at += self.line_length();
            } else if let Some((_, link)) = LINKS.into_iter().find(|(text, _)| self.eat(text)) {
                self.finish(&mut list, link);
            } else if self.eat("\n") {
                self.finish(&mut list, Link::Next);
                list.delimiters.drain(..).for_each(|(word, tabs)| self.skip_document(&word, tabs));
            } else if self.eat("(") {
                self.script.is_compound = true;
                self.script.is_uncertain |= !list.command.is_empty() || self.peek() == Some('(');
                (list.command, list.groups) = (Command::default(), list.groups + 1);
            } else if self.eat(")") {
                // With no group open, it ends a pattern of a `case`.
                list.in_header |= list.groups == 0;
                self.finish(&mut list, Link::Next);
                (list.after_group, list.groups) = (list.groups > 0, list.groups.saturating_sub(1));
            } else if !(self.eat(" ") || self.eat("\t") || self.eat("\\\n")) {
                let word = self.word(closer);
                self.add_word(&mut list, word);
            }
        }
        self.script.is_uncertain |= closer.is_some() || list.groups > 0;
        self.finish(&mut list, Link::Next);
    }

    fn add_word(&mut self, list: &mut List, word: Word) {
        let written = &self.source[word.span.clone()];
        match (list.command.is_empty() && !list.in_header).then_some(written) {
            Some("if" | "elif" | "while" | "until") => list.in_condition = true,
            Some("then" | "else" | "do") => list.in_condition = false,
            Some("{") => {}
            Some("}" | "fi" | "done" | "esac") => list.after_group = true,
            Some("!") => list.command.is_condition = true,
            Some("for" | "in") => list.in_header = true,
            Some("case" | "function" | "select" | "coproc" | "[[") => {
                (list.in_header, self.script.is_uncertain) = (true, true);
            }
            _ => {
                self.script.is_uncertain |= written == "{";
                list.command.extend_to(&word.span);
                return list.command.words.push(word);
            }
        }
        self.script.is_compound = true;
    }

    fn finish(&mut self, list: &mut List, link: Link) {
        let command = std::mem::take(&mut list.command);
        let ends_group = std::mem::take(&mut list.after_group) && command.words.is_empty();
        if std::mem::take(&mut list.in_header) || command.is_empty() || ends_group {
            // What follows a group follows its last command.
            if let Some(last) = list.last.map(|last| &mut self.script.commands[last]) {
                last.link = if link == Link::Next { last.link } else { link };
                last.redirects.extend(command.redirects.into_iter().filter(|_| ends_group));
            }
            return;
        }
        if let Some(word) = command.inner_script() {
            self.read_inner_script(word);
        }
        let is_condition = command.is_condition || list.in_condition;
        list.last = Some(self.script.commands.len());
        self.script.commands.push(Command { link, nesting: self.nesting, is_condition, ..command });
    }

    /// Only where the inner shell reads the very text that stands between the quotes.
    fn read_inner_script(&mut self, word: &Word) {
        let Range { start, end } = word.span;
        let is_quoted = self.source[start..].starts_with(['\'', '"']);
        if is_quoted && self.source.get(start + 1..end - 1) == Some(&word.text) {
            let (source, depth) = (&self.source[..end - 1], self.depth + 1);
            let nesting = Nesting::InnerShell;
            Reader { source, at: start + 1, depth, nesting, script: self.script }.list(None);
        }
    }

    fn redirect(&mut self, list: &mut List, closer: Option<char>) {
        const OPERATORS: [&str; 9] = ["<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];
        let start = self.at;
        while self.peek().is_some_and(|c| c.is_ascii_digit()) {
            self.bump();
        }
        let is_output = matches!(&self.source[start..self.at], "" | "1");
        let operator = OPERATORS.into_iter().find(|operator| self.eat(operator));
        while self.eat(" ") || self.eat("\t") {}
        let target = self.word(closer);
        let kind = match operator {
            Some(">" | ">|") if is_output => RedirectKind::Output,
            Some(">>") if is_output => RedirectKind::AppendedOutput,
            Some(">" | ">|" | ">>") => RedirectKind::OtherWrite,
            _ => RedirectKind::NoWrite,
        };
        self.script.is_uncertain |= target.span.is_empty();
        if let Some(operator @ ("<<" | "<<-")) = operator {
            list.delimiters.push((target.text.clone(), operator == "<<-"));
        }
        list.command.extend_to(&(start..self.at));
        list.command.redirects.push(Redirect { kind, target });
    }

    fn skip_document(&mut self, delimiter: &str, allows_tabs: bool) {
        while !self.rest().is_empty() {
            let line = &self.rest()[..self.line_length()];
            let is_last = line.trim_start_matches(|c| c == '\t' && allows_tabs) == delimiter;
            self.at += self.line_length();
            self.eat("\n");
            if is_last {
                return;
            }
        }
    }

    fn word(&mut self, closer: Option<char>) -> Word {
        let mut word = Word { text: String::new(), span: self.at..self.at, is_literal: true };
        let mut quoting = Quoting::Bare;
        while let Some(c) = self.peek() {
            if quoting == Quoting::Bare && (" \t\n;&|<>()".contains(c) || Some(c) == closer) {
                break;
            }
            let start = self.at;
            self.bump();
            match (quoting, c) {
                (Quoting::Within(mark), _) if mark == c => quoting = Quoting::Bare,
                (Quoting::Within('\''), _) => word.text.push(c),
                (Quoting::Bare, '\'' | '"') => quoting = Quoting::Within(c),
                (_, '\\') => {
                    self.mark(Quoting::Escaped);
                    let escaped = self.bump().filter(|&next| next != '\n');
                    let stays = |next| quoting != Quoting::Bare && !"$`\"\\".contains(next);
                    word.text.extend(escaped.is_some_and(stays).then_some(c));
                    word.text.extend(escaped);
                }
                (_, '$' | '`') => {
                    self.script.is_uncertain |=
                        quoting == Quoting::Bare && self.peek() == Some('\'');
                    self.expansion(c);
                    word.text += &self.source[start..self.at];
                    word.is_literal = false;
                }
                _ => {
                    word.is_literal &= quoting != Quoting::Bare || !"*?[~".contains(c);
                    word.text.push(c);
                }
            }
            if matches!(c, '\'' | '"' | '\\' | '$' | '`') {
                self.mark(quoting);
            }
        }
        self.script.is_uncertain |= quoting != Quoting::Bare;
        word.span.end = self.at;
        word
    }

    /// Reads what follows a `$` or a backquote.
    fn expansion(&mut self, opener: char) {
        if opener == '$' && self.rest().starts_with("((") {
            self.skip_brackets('(', ')');
        } else if opener == '$' && self.peek() == Some('{') {
            self.skip_brackets('{', '}');
        } else if self.depth >= DEEPEST {
            self.script.is_uncertain = true;
        } else if opener == '`' || self.eat("(") {
            self.mark(Quoting::Bare);
            let outer = self.nesting;
            self.nesting = if outer == Nesting::Top { Nesting::Substitution } else { outer };
            self.depth += 1;
            self.list(Some(if opener == '`' { '`' } else { ')' }));
            (self.nesting, self.depth) = (outer, self.depth - 1);
        }
    }

    fn skip_brackets(&mut self, open: char, close: char) {
        let mut depth = 0;
        while let Some(c) = self.bump() {
            // A quote in here could hide the closing bracket.
            self.script.is_uncertain |= matches!(c, '\'' | '"' | '\\' | '`');
            depth += i32::from(c == open) - i32::from(c == close);
            if depth == 0 {
                return;
            }
        }
        self.script.is_uncertain = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each command's words, then what it is linked to the next one by.
    fn outline(source: &str) -> String {
        let line = |command: &Command| {
            let words = command.words.iter().map(|word| word.text.clone());
            let files = command.redirects.iter().map(|to| format!(">{}", to.target.text));
            format!("{} {:?}", Vec::from_iter(words.chain(files)).join(","), command.link)
        };
        Vec::from_iter(Script::read(source).commands.iter().map(line)).join("; ")
    }

    #[test]
    fn a_script_is_split_as_the_shell_would() {
        for (source, expected) in [
            (r#"a 'b c' "d\"e" f\ g # h; i"#, r#"a,b c,d"e,f g Next"#),
            ("a&&b||c|d&e", "a And; b Or; c Pipe; d Background; e Next"),
            ("a 2>&1 >'x y' b", "a,b,>1,>x y Next"),
            ("a \\\n b\nc", "a,b Next; c Next"),
            ("(a; b) || { c; } | d", "a Next; b Or; c Pipe; d Next"),
            ("(a) >x | b; { c; } 2>y", "a,>x Pipe; b Next; c,>y Next"),
            ("for x in a b; do if c; then d; fi; done", "c Next; d Next"),
            ("case $x in\n a) b;; *) c;; esac", "b Next; c Next"),
            ("cat <<'E' | a\nnot; this\nE\nb", "cat,>E Pipe; a Next; b Next"),
            (r#"a "$(b ")")" `c`"#, r#"b,) Next; c Next; a,$(b ")"),`c` Next"#),
            ("a $((1 << 2)) ${x:-;}\nb", "a,$((1 << 2)),${x:-;} Next; b Next"),
            ("bash -ec 'a | b'", "a Pipe; b Next; bash,-ec,a | b Next"),
        ] {
            assert_eq!(outline(source), expected, "{source}");
        }
    }

    #[test]
    fn deep_nesting_is_given_up_on() {
        assert!(Script::read(&"$(".repeat(100_000)).is_uncertain);
    }
}
