//! What a source file offers to other code.

use std::{
    collections::BTreeSet,
    ops::{Range, RangeInclusive},
};

use tree_sitter::Node;

use crate::syntax::{Code, Privacy, Token, TokenKind, walk};

/// The kinds of nodes, in all the grammars.
const FUNCTIONS: &[&str] = &[
    "constructor_declaration",
    "function_declaration",
    "function_definition",
    "function_item",
    "function_signature_item",
    "generator_function_declaration",
    "method",
    "method_declaration",
    "method_definition",
    "method_elem",
    "method_signature",
    "singleton_method",
];
const TYPES: &[&str] = &[
    "abstract_class_declaration",
    "class",
    "class_declaration",
    "class_definition",
    "enum_declaration",
    "enum_item",
    "impl_item",
    "interface_declaration",
    "record_declaration",
    "struct_item",
    "trait_item",
    "type_alias_declaration",
    "type_item",
    "type_spec",
];
const VALUES: &[&str] = &[
    "assignment",
    "assignment_expression",
    "const_item",
    "const_spec",
    "enum_constant",
    "enum_variant",
    "field_declaration",
    "property_signature",
    "public_field_definition",
    "static_item",
    "var_spec",
    "variable_declarator",
];

#[derive(Clone)]
pub struct Definition {
    pub name: String,
    /// On one line, without its body or its value.
    pub signature: String,
    pub parameters: BTreeSet<String>,
    /// The signature of the type that it is a member of.
    pub owner: Option<String>,
    pub lines: RangeInclusive<usize>,
    pub is_private: bool,
}

/// By the convention of Python and JavaScript.
pub fn is_private_name(name: &str) -> bool {
    name.starts_with(['_', '#']) && !name.ends_with('_')
}

fn field<'a>(node: Node<'a>, names: &[&str]) -> Option<Node<'a>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

fn is_function(node: Node) -> bool {
    FUNCTIONS.contains(&node.kind())
        || ["arrow_function", "function_expression", "func_literal"].contains(&node.kind())
}

impl Code {
    /// Without local variables and inline tests.
    pub fn definitions(&self) -> Vec<Definition> {
        let (mut found, mut around) = (Vec::new(), Vec::<Node>::new());
        walk(self.tree.root_node(), |node| {
            around.retain(|outer| outer.end_byte() > node.start_byte());
            let is_listed = |kinds: &[&str]| node.is_named() && kinds.contains(&node.kind());
            if [FUNCTIONS, TYPES, VALUES].into_iter().any(is_listed) {
                found.extend(self.definition(node, &around));
            }
            around.extend((is_listed(TYPES) || is_function(node)).then_some(node));
            true
        });
        found
    }

    fn tokens_in(&self, span: Range<usize>) -> &[Token] {
        let at = |byte| self.tokens.partition_point(|token| token.span.start < byte);
        &self.tokens[at(span.start)..at(span.end)]
    }

    fn names_below(&self, node: Node) -> Vec<&str> {
        let names =
            self.tokens_in(node.byte_range()).iter().filter(|it| it.kind == TokenKind::Name);
        names.map(|token| self.text_of(token)).collect()
    }

    /// `around` has the types and functions that it lies in.
    fn definition(&self, node: Node, around: &[Node]) -> Option<Definition> {
        let target = field(node, &["name", "left"])
            .or_else(|| field(field(node, &["declarator"])?, &["name"]))?;
        let names = self.names_below(target);
        let value = field(node, &["value", "right"]).filter(|it| is_function(*it));
        // As in `self.size = 0`, and in a plug-in's `proto.add = function`.
        let is_member =
            names.len() == 2 && (value.is_some() || ["self", "exports"].contains(&names[0]));
        let is_local = around.iter().any(|outer| is_function(*outer)) && !is_member;
        // Java has one inside each field's declaration.
        let is_repeat =
            node.kind() == "variable_declarator" && node.parent()?.kind() == "field_declaration";
        if is_local || is_repeat || self.tokens_in(node.byte_range()).first()?.is_inline_test {
            return None;
        }
        let (name, signature) = (names.last()?.to_string(), self.signature(node));
        let outer = around.iter().rfind(|outer| !is_function(**outer));
        let list = field(value.unwrap_or(node), &["parameters"]);
        let parameters =
            list.into_iter().flat_map(|list| Vec::from_iter(list.named_children(&mut list.walk())));
        let parameters = parameters.filter_map(|it| {
            Some(
                self.names_below(field(it, &["name", "pattern"]).unwrap_or(it))
                    .first()?
                    .to_string(),
            )
        });
        let is_hidden_by_language = match self.privacy {
            Privacy::UnlessCapital => name.starts_with(char::is_lowercase),
            Privacy::UnlessPub => {
                let is_of_trait = outer.is_some_and(|it| {
                    ["trait_item", "enum_item"].contains(&it.kind())
                        || field(*it, &["trait"]).is_some()
                });
                !is_of_trait && !signature.starts_with("pub")
            }
            Privacy::IfMarked => signature.split(' ').any(|word| word == "private"),
        };
        Some(Definition {
            is_private: is_hidden_by_language || is_private_name(&name),
            name,
            signature,
            parameters: parameters.collect(),
            owner: outer.map(|outer| self.signature(*outer)),
            lines: node.start_position().row + 1..=node.end_position().row + 1,
        })
    }

    fn signature(&self, node: Node) -> String {
        let value = field(field(node, &["declarator"]).unwrap_or(node), &["value", "right"]);
        let rest = match value {
            Some(value) if is_function(value) => field(value, &["body"]),
            _ if node.kind() == "enum_variant" => value,
            _ if node.kind() == "type_spec" => field(node, &["type"]).and_then(|it| it.child(1)),
            _ => value.or(field(node, &["body"])),
        };
        let (mut signature, mut end) = (String::new(), node.start_byte());
        for token in self.tokens_in(end..rest.map_or(node.end_byte(), |it| it.start_byte())) {
            signature += if token.span.start > end { " " } else { "" };
            signature += self.text_of(token);
            end = token.span.end;
        }
        let signature = signature.replace("( ", "(").replace(", )", ")").replace(" )", ")");
        signature.trim_end_matches([' ', '=', ':', ';', ',']).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gives_its_signatures_and_no_local() {
        for (path, text, expected) in [
            (
                "a.py",
                "class A(B):\n  def f(self,\n    x=1,  # why\n  ):\n    y = 2\n    self._z = 3",
                "class A(B); def f(self, x=1) in class A(B); private self._z in class A(B)",
            ),
            (
                "a.rs",
                "pub struct A { pub b: u8 }\nimpl A { fn f(&self) -> u8 { 1 } }\n#[test] fn t() {}",
                "pub struct A; pub b: u8 in pub struct A; private fn f(&self) -> u8 in impl A",
            ),
            (
                "a.js",
                "export default c => { const p = c.prototype; p.add = function (n) { return n } }",
                "p.add = function (n)",
            ),
            ("a.ts", "export const f = (a: string): number => 1", "f = (a: string): number =>"),
            (
                "a.go",
                "package a\ntype T struct { N int }\nfunc (t T) sum(a int) int { return 1 }",
                "T struct; N int in T struct; private func (t T) sum(a int) int",
            ),
            (
                "A.java",
                "class A { static int N = 7; private int f(int n) { int m = n; } }",
                "class A; static int N in class A; private private int f(int n) in class A",
            ),
            (
                "a.rb",
                "class A\n  def f(x, y: 1)\n    z = 1\n  end\nend",
                "class A; def f(x, y: 1) in class A",
            ),
        ] {
            let found = Code::parse(path.as_ref(), text.as_bytes()).unwrap().definitions();
            let shown = found.iter().map(|it| {
                let owner =
                    it.owner.as_ref().map(|owner| format!(" in {owner}")).unwrap_or_default();
                format!("{}{}{owner}", if it.is_private { "private " } else { "" }, it.signature)
            });
            assert_eq!(Vec::from_iter(shown).join("; "), expected);
        }
    }
}
