//! Strips the types from one TypeScript module.

use std::{collections::HashSet, path::Path};

use anyhow::{Result, anyhow};
use oxc::{
    allocator::Allocator,
    ast::ast::{ObjectExpression, ObjectPropertyKind},
    ast_visit::Visit,
    codegen::{Codegen, CodegenOptions},
    diagnostics::Diagnostics,
    parser::Parser,
    semantic::SemanticBuilder,
    span::SourceType,
    transformer::{TransformOptions, Transformer},
};

pub struct Transpiled {
    pub code: String,
    /// Pairs of a line and column in `code` and the line in the source, all from 0, in order.
    lines: Vec<((u32, u32), u32)>,
}

impl Transpiled {
    /// Takes and gives positions that count from 1.
    pub fn source_line(&self, line: u32, column: u32) -> u32 {
        let position = (line.saturating_sub(1), column);
        let before = self.lines.partition_point(|(at, _)| *at < position);
        let on_line =
            |index: usize| self.lines.get(index).filter(|((line, _), _)| *line == position.0);
        on_line(before.saturating_sub(1)).or(on_line(before)).map_or(line, |(_, source)| source + 1)
    }
}

/// `name` is what errors call the file.
pub fn transpile(name: &str, source: &str) -> Result<Transpiled> {
    let problem = |offset: u32, message: &dyn std::fmt::Display| {
        anyhow!(
            "{name}:{}: {message}",
            source.bytes().take(offset as usize).filter(|&byte| byte == b'\n').count() + 1
        )
    };
    let check = |diagnostics: &Diagnostics| match diagnostics
        .iter()
        .find(|found| found.severity == oxc::diagnostics::Severity::Error)
    {
        Some(error) => {
            Err(problem(error.labels.first().map_or(0, |label| label.offset()), &error.message))
        }
        None => Ok(()),
    };
    let allocator = Allocator::default();
    let mut parsed = Parser::new(&allocator, source, SourceType::ts().with_module(true)).parse();
    check(&parsed.diagnostics)?;
    let mut keys = DuplicateKeys::default();
    keys.visit_program(&parsed.program);
    if let Some((offset, path)) = keys.first {
        return Err(problem(
            offset,
            &format_args!(
                "{path}: this key stands twice, and the second would silently win; rename or remove one"
            ),
        ));
    }
    let semantic = SemanticBuilder::new()
        .with_enum_eval(true)
        .with_check_syntax_error(true)
        .build(&parsed.program);
    check(&semantic.diagnostics)?;
    let scoping = semantic.semantic.into_scoping();
    let transformer = Transformer::new(&allocator, Path::new(name), &TransformOptions::default());
    check(&transformer.build_with_scoping(scoping, &mut parsed.program).diagnostics)?;
    let options =
        CodegenOptions { source_map_path: Some(name.into()), ..CodegenOptions::default() };
    let output = Codegen::new().with_options(options).build(&parsed.program);
    let tokens = output.map.iter().flat_map(|map| map.get_tokens());
    let lines = tokens
        .map(|token| ((token.get_dst_line(), token.get_dst_col()), token.get_src_line()))
        .collect();
    Ok(Transpiled { code: output.code, lines })
}

#[derive(Default)]
struct DuplicateKeys {
    path: Vec<String>,
    first: Option<(u32, String)>,
}

impl<'a> Visit<'a> for DuplicateKeys {
    fn visit_object_expression(&mut self, object: &ObjectExpression<'a>) {
        let mut seen = HashSet::new();
        for member in &object.properties {
            let named = match member {
                ObjectPropertyKind::ObjectProperty(property) => {
                    let name = property.key.static_name();
                    name.and_then(|name| Some((name.as_str()?.to_owned(), property.span.start)))
                }
                _ => None,
            };
            let depth = self.path.len();
            if let Some((name, offset)) = named {
                self.path.push(name.clone());
                if !seen.insert(name) {
                    self.first.get_or_insert((offset, self.path.join(".")));
                }
            }
            self.visit_object_property_kind(member);
            self.path.truncate(depth);
        }
    }
}
