//! The files that a solution changes, each before and after, as code where its language is known.

use std::{collections::BTreeSet, path::PathBuf};

use thunderjar_common::{
    syntax::{Code, Token, TokenKind},
    toolchains::is_test_or_setting,
};

pub struct ChangedFile {
    pub path: PathBuf,
    pub before: Version,
    pub after: Version,
}

pub struct Version {
    pub text: String,
    pub code: Option<Code>,
    /// Those that the other version lacks, counted from 1.
    pub lines: BTreeSet<usize>,
}

impl Version {
    /// Without those of inline tests.
    pub fn changed_lines(&self) -> impl Iterator<Item = &str> {
        let tests = BTreeSet::from_iter(
            self.changed_tokens()
                .filter(|(it, _)| it.is_inline_test)
                .flat_map(|(it, _)| it.lines.clone()),
        );
        let lines = (1..)
            .zip(self.text.lines())
            .filter(move |(at, _)| self.lines.contains(at) && !tests.contains(at));
        lines.map(|(_, line)| line)
    }

    fn changed_tokens(&self) -> impl Iterator<Item = (&Token, &str)> {
        let all =
            self.code.iter().flat_map(|code| code.tokens.iter().map(|it| (it, code.text_of(it))));
        all.filter(|(token, _)| self.lines.range(token.lines.clone()).next().is_some())
    }

    /// The changed lines that hold code of the product, and not only a comment or a test.
    pub fn lines_of_code(&self) -> BTreeSet<usize> {
        if self.code.is_some() {
            return self
                .changed_tokens()
                .filter(|(it, _)| !it.is_inline_test)
                .flat_map(|(it, _)| self.lines.range(it.lines.clone()).copied())
                .collect();
        }
        let is_code =
            |line: &str| !line.is_empty() && !line.starts_with("# ") && !line.starts_with("//");
        let lines = (1..).zip(self.text.lines()).filter(|(_, line)| is_code(line.trim()));
        lines.map(|(number, _)| number).filter(|number| self.lines.contains(number)).collect()
    }
}

impl ChangedFile {
    /// The tokens of this kind on the lines that it adds: those of tests, or else the others.
    pub fn added(&self, kind: TokenKind, of_tests: bool) -> impl Iterator<Item = &str> {
        let is_test = is_test_or_setting(&self.path);
        let wanted = move |(it, _): &(&Token, _)| {
            it.kind == kind && (is_test || it.is_inline_test) == of_tests
        };
        self.after.changed_tokens().filter(wanted).map(|(_, text)| text)
    }

    /// The lines that it adds, likewise, without comments and without quoted sentences.
    pub fn added_code(&self, of_tests: bool) -> String {
        let is_test = is_test_or_setting(&self.path);
        if self.after.code.is_none() {
            let is_prose = self
                .path
                .extension()
                .is_none_or(|it| ["md", "mdx", "rst", "txt", "adoc"].iter().any(|end| it == *end));
            let lines = self
                .after
                .changed_lines()
                .filter(|_| is_test == of_tests && (is_test || !is_prose));
            return lines.map(|line| format!("\n{line}")).collect();
        }
        let (mut code, mut line) = (String::new(), 0);
        for (token, text) in self.after.changed_tokens() {
            let is_sentence = token.kind == TokenKind::Text && text.contains(' ');
            if !is_sentence && (is_test || token.is_inline_test) == of_tests {
                code += if std::mem::replace(&mut line, *token.lines.end()) == *token.lines.start()
                {
                    " "
                } else {
                    "\n"
                };
                code += text;
            }
        }
        code
    }

    /// The tests inside it, if it is Rust's source and the solution adds to them.
    pub fn new_inline_tests(&self) -> Option<String> {
        let has_new = !is_test_or_setting(&self.path)
            && self.after.changed_tokens().any(|(it, _)| it.is_inline_test);
        self.after.code.as_ref().filter(|_| has_new).map(Code::inline_tests)
    }
}
