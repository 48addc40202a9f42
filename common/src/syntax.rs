//! Source code as its language's parser reads it.

use std::{
    ops::{Range, RangeInclusive},
    path::Path,
};

use tree_sitter::{Language, Node, Parser, Tree};

/// Nobody writes a larger file by hand.
const LARGEST_FILE: usize = 1 << 20;

pub struct Code {
    pub(crate) text: String,
    pub(crate) tree: Tree,
    pub(crate) privacy: Privacy,
    /// In order, without comments.
    pub tokens: Vec<Token>,
}

/// How its language keeps a definition from other modules.
#[derive(Clone, Copy)]
pub(crate) enum Privacy {
    UnlessPub,
    UnlessCapital,
    IfMarked,
}

pub struct Token {
    pub kind: TokenKind,
    pub span: Range<usize>,
    /// Counted from 1.
    pub lines: RangeInclusive<usize>,
    /// Whether it lies in a test that Rust keeps in a source file.
    pub is_inline_test: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TokenKind {
    Name,
    /// What stands between quotes.
    Text,
    Other,
}

fn language_of(path: &Path) -> Option<Language> {
    Some(Language::new(match path.extension()?.to_str()? {
        "rs" => tree_sitter_rust::LANGUAGE,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "js" | "mjs" | "cjs" | "jsx" | "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "rb" => tree_sitter_ruby::LANGUAGE,
        _ => return None,
    }))
}

/// Visits the nodes in order, and those below a node only if `enter` returns true for it.
pub(crate) fn walk<'a>(top: Node<'a>, mut enter: impl FnMut(Node<'a>) -> bool) {
    let mut cursor = top.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

impl Code {
    /// `None` for a language that is not known.
    pub fn parse(path: &Path, bytes: &[u8]) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&language_of(path).filter(|_| bytes.len() <= LARGEST_FILE)?).ok()?;
        let text = String::from_utf8_lossy(bytes).into_owned();
        let privacy = match path.extension()?.to_str()? {
            "rs" => Privacy::UnlessPub,
            "go" => Privacy::UnlessCapital,
            _ => Privacy::IfMarked,
        };
        let mut code = Self { tree: parser.parse(&text, None)?, text, privacy, tokens: Vec::new() };
        code.tokens = code.read_tokens();
        Some(code)
    }

    pub fn text_of(&self, token: &Token) -> &str {
        &self.text[token.span.clone()]
    }

    fn read_tokens(&self) -> Vec<Token> {
        let (tests, mut tokens) = (self.test_spans(), Vec::new());
        walk(self.tree.root_node(), |node| {
            let has = |words: &[&str]| words.iter().any(|word| node.kind().ends_with(word));
            let is_docstring = node.kind() == "expression_statement"
                && node.child_count() == 1
                && node.child(0).is_some_and(|it| it.kind() == "string");
            let kind = match node.child_count() {
                _ if has(&["comment"]) || is_docstring => return false,
                _ if has(&["_content", "string_fragment", "regex_pattern"]) => TokenKind::Text,
                0 if has(&["identifier", "identifier_pattern", "constant", "key_symbol"]) => {
                    TokenKind::Name
                }
                0 => TokenKind::Other,
                _ => return true,
            };
            let (span, lines) =
                (node.byte_range(), node.start_position().row + 1..=node.end_position().row + 1);
            let next = tests.partition_point(|test| test.end <= span.start);
            let is_inline_test = tests.get(next).is_some_and(|test| test.contains(&span.start));
            tokens.push(Token { kind, span, lines, is_inline_test });
            false
        });
        tokens
    }

    /// The items at the top of a Rust file that are compiled only for tests, each with its attributes.
    fn test_spans(&self) -> Vec<Range<usize>> {
        let root = self.tree.root_node();
        let (mut spans, mut start, mut is_test) = (Vec::new(), None, false);
        for node in root.children(&mut root.walk()) {
            let first = *start.get_or_insert(node.start_byte());
            if node.kind() == "attribute_item" {
                let attribute: String = self.text[node.byte_range()].split_whitespace().collect();
                let name = attribute[2..].split(['(', ']']).next().unwrap_or_default();
                is_test |= name.rsplit("::").next() == Some("test")
                    || ["#[cfg(test)", "#[cfg(all(test,"]
                        .iter()
                        .any(|it| attribute.starts_with(it));
            } else if !node.kind().ends_with("comment")
                || node.child_by_field_name("inner").is_some()
            {
                spans.extend(is_test.then_some(first..node.end_byte()));
                (start, is_test) = (None, false);
            }
        }
        spans
    }

    pub fn inline_tests(&self) -> String {
        self.test_spans().into_iter().map(|span| format!("{}\n", &self.text[span])).collect()
    }

    /// The file with `tests` in the place of its own.
    pub fn with_inline_tests(&self, tests: &str) -> String {
        let mut text = self.text.clone();
        self.test_spans().into_iter().rev().for_each(|span| text.replace_range(span, ""));
        format!("{text}\n{tests}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_tests_are_found_whatever_the_strings_and_comments_say() {
        let text = "//! A crate.\n#[cfg(test)]\nuse a::b;\nconst A: &str = \"#[test] fn no() {}\";\n\
            #[cfg(not(test))]\nfn kept() {}\n/// Why.\n#[tokio::test(x)]\n// More.\nasync fn one() { \"}\"; }\n\
            #[cfg( all(test, unix) )] mod tests { #[test] fn two() {} }\nfn last() {}";
        let code = Code::parse("a.rs".as_ref(), text.as_bytes()).unwrap();
        let left: String = code.with_inline_tests("new").split_whitespace().collect();
        assert_eq!(
            left,
            "//!Acrate.constA:&str=\"#[test]fnno(){}\";#[cfg(not(test))]fnkept(){}fnlast(){}new"
        );
        assert_eq!(code.inline_tests().matches("fn ").count(), 2);
    }
}
