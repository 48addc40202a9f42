//! Describes messages: as a .proto file, and as the list of their parts.

use std::{collections::BTreeSet, fmt};

use heck::{ToShoutySnakeCase, ToSnakeCase};
use prost::encoding::{DecodeContext, skip_field};

use super::{Field, Read, Value, each_field, read_field, read_message};

type Comment = &'static [&'static str];

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    Plain,
    Optional,
    Repeated,
    /// With keys of this type.
    MapFrom(&'static str),
    /// In a `oneof`.
    Choice,
}

/// A message's field, or an enum's value.
pub struct FieldShape {
    name: String,
    comment: Comment,
    label: Label,
    type_name: &'static str,
}

impl FieldShape {
    pub fn choice(variant: &str, comment: Comment, type_name: &'static str) -> Self {
        Self { name: variant.to_snake_case(), comment, label: Label::Choice, type_name }
    }
}

struct Shape {
    name: &'static str,
    comment: Comment,
    is_enum: bool,
    /// Numbered from 1.
    fields: Vec<FieldShape>,
}

impl Shape {
    fn part(&self, number: u32) -> Option<(String, &FieldShape)> {
        let field = self.fields.get((number as usize).checked_sub(1)?)?;
        Some((format!("{}.{}={number}", self.name, field.name), field))
    }
}

/// Each type comes before those that it is the first to use.
#[derive(Default)]
pub struct Schema(Vec<Shape>);

impl Schema {
    pub fn with<T: Value>(mut self) -> Self {
        T::describe(&mut self);
        self
    }

    fn shape(&self, name: &str) -> Option<&Shape> {
        self.0.iter().find(|shape| shape.name == name)
    }

    pub fn message(
        &mut self,
        name: &'static str,
        comment: Comment,
        fields: impl FnOnce(&mut Self) -> Vec<FieldShape>,
    ) -> &'static str {
        self.add(Shape { name, comment, is_enum: false, fields: Vec::new() }, fields)
    }

    pub fn enumeration(
        &mut self,
        name: &'static str,
        comment: Comment,
        variants: &[(&str, Comment)],
    ) -> &'static str {
        let value = |&(variant, comment): &(&str, Comment)| FieldShape {
            name: format!("{name}{variant}").to_shouty_snake_case(),
            comment,
            label: Label::Plain,
            type_name: "",
        };
        let shape = Shape { name, comment, is_enum: true, fields: Vec::new() };
        self.add(shape, |_| variants.iter().map(value).collect())
    }

    fn add(
        &mut self,
        shape: Shape,
        fields: impl FnOnce(&mut Self) -> Vec<FieldShape>,
    ) -> &'static str {
        let (name, index) = (shape.name, self.0.len());
        if self.shape(name).is_none() {
            self.0.push(shape);
            self.0[index].fields = fields(self);
        }
        name
    }

    pub fn field<T: Field>(&mut self, name: &str, comment: Comment) -> FieldShape {
        let (label, type_name) = T::describe(self);
        FieldShape { name: name.to_owned(), comment, label, type_name }
    }

    /// Every field and every enum's value, each like `Task.timeout=4`.
    pub fn parts(&self) -> BTreeSet<String> {
        let parts = self.0.iter().flat_map(|shape| (1..).map_while(|number| shape.part(number)));
        parts.map(|(part, _)| part).collect()
    }

    /// Those that are in `bytes`, a message of the schema's first type.
    pub fn parts_in(&self, bytes: &[u8]) -> Read<BTreeSet<String>> {
        let mut parts = BTreeSet::new();
        self.0.iter().take(1).try_for_each(|root| self.collect(root, bytes, &mut parts))?;
        Ok(parts)
    }

    fn collect(&self, message: &Shape, bytes: &[u8], parts: &mut BTreeSet<String>) -> Read<()> {
        each_field(bytes, |number, kind, input| {
            let (part, field) =
                message.part(number).ok_or_else(|| super::WireError::unknown_field(number))?;
            parts.insert(part);
            let mut value = |type_name, kind, input: &mut &[u8]| match self.shape(type_name) {
                Some(shape) if shape.is_enum => {
                    read_field(kind, input).map(|it| parts.extend(shape.part(it).map(|it| it.0)))
                }
                Some(shape) => self.collect(shape, read_message(kind, input)?, parts),
                None => Ok(skip_field(kind, number, input, DecodeContext::default())?),
            };
            let Label::MapFrom(key) = field.label else {
                return value(field.type_name, kind, input);
            };
            each_field(read_message(kind, input)?, |place, kind, input| {
                value(if place == 1 { key } else { field.type_name }, kind, input)
            })
        })
    }
}

/// The definitions, in the syntax of proto3.
impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Shape { name, comment, is_enum, fields } in &self.0 {
            writeln!(f)?;
            comment.iter().try_for_each(|line| writeln!(f, "//{line}"))?;
            let is_choice = fields.iter().any(|field| field.label == Label::Choice);
            let (indent, end) = if is_choice { ("    ", "  }\n}") } else { ("  ", "}") };
            match (is_enum, is_choice) {
                (true, _) => writeln!(
                    f,
                    "enum {name} {{\n  {}_UNSPECIFIED = 0;",
                    name.to_shouty_snake_case()
                )?,
                (_, true) => writeln!(f, "message {name} {{\n  oneof kind {{")?,
                _ => writeln!(f, "message {name} {{")?,
            }
            for (FieldShape { name, comment, label, type_name }, number) in fields.iter().zip(1..) {
                comment.iter().try_for_each(|line| writeln!(f, "{indent}//{line}"))?;
                let start = match label {
                    _ if *is_enum => String::new(),
                    Label::Plain | Label::Choice => format!("{type_name} "),
                    Label::Optional => format!("optional {type_name} "),
                    Label::Repeated => format!("repeated {type_name} "),
                    Label::MapFrom(key) => format!("map<{key}, {type_name}> "),
                };
                writeln!(f, "{indent}{start}{name} = {number};")?;
            }
            writeln!(f, "{end}")?;
        }
        Ok(())
    }
}
