//! Describes the config's model to editors: as a JSON Schema, and as TypeScript types.

use serde_json::Value;

use super::model::Config;

pub const TYPES_FILE: &str = "bench/thunderjar.d.ts";
pub const SCHEMA_FILE: &str = "bench/thunderjar.schema.json";

/// Editors' TOML plug-ins know draft 7 best.
pub fn json_schema() -> Value {
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Config>()
        .into()
}

/// A named type of the config.
struct Section {
    name: String,
    about: String,
    keys: Vec<Key>,
}

struct Key {
    name: String,
    is_required: bool,
    /// In TypeScript.
    shape: String,
    about: String,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice)
}

fn shape(schema: &Value) -> String {
    let union = |parts: Vec<String>| {
        Vec::from_iter(parts.into_iter().filter(|part| part != "null")).join(" | ")
    };
    if let Some(name) = schema["tsType"].as_str().or(schema["$ref"].as_str()) {
        return name.trim_start_matches("#/definitions/").to_owned();
    }
    if let Some(values) = schema.get("enum").or(schema.get("const")) {
        return union(items(values).iter().map(Value::to_string).collect());
    }
    if let Some(choices) = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema.get(key)) {
        return union(items(choices).iter().map(shape).collect());
    }
    let of_kind = |kind: &Value| match kind.as_str().unwrap_or("unknown") {
        "array" => format!("{}[]", shape(&schema["items"])),
        "object" => format!("Record<string, {}>", shape(&schema["additionalProperties"])),
        "integer" => "number".to_owned(),
        other => other.to_owned(),
    };
    union(items(&schema["type"]).iter().map(of_kind).collect())
}

fn sections() -> Vec<Section> {
    let root = json_schema();
    let about =
        |schema: &Value| schema["description"].as_str().unwrap_or_default().replace('\n', " ");
    let section = |(name, schema): (&str, &Value)| {
        let key = |(name, key): (&String, &Value)| Key {
            name: name.clone(),
            is_required: items(&schema["required"]).iter().any(|required| required == name),
            shape: shape(key),
            about: about(key),
        };
        let keys = schema["properties"].as_object().into_iter().flatten().map(key).collect();
        Section { name: name.to_owned(), about: about(schema), keys }
    };
    let named = root["definitions"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, schema)| (name.as_str(), schema));
    [("Config", &root)].into_iter().chain(named).map(section).collect()
}

pub fn typescript_types() -> String {
    let mut text =
        "// Written by `thunderjar init`, for your editor.\ndeclare module \"thunderjar\" {\n"
            .to_owned();
    text += "  export function defineConfig(config: Config): Config;\n";
    for Section { name, about, keys } in sections() {
        text += &format!("\n  /** {about} */\n  export interface {name} {{\n");
        for Key { name, is_required, shape, about } in keys {
            let mark = if is_required { "" } else { "?" };
            text += &format!("    /** {about} */\n    {name}{mark}: {shape};\n");
        }
        text += "  }\n";
    }
    text + "}\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `THUNDERJAR_WRITE_DOCS=1 cargo test` rewrites the page.
    #[test]
    fn the_reference_lists_every_key() {
        const MARK: &str = "<!-- Generated from the model by a test. -->\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/config.md");
        let page = std::fs::read_to_string(path).unwrap();
        let mut expected = format!("{}{MARK}", page.split_once(MARK).unwrap().0);
        for Section { name, about, keys } in sections() {
            expected += &format!(
                "\n### {name}\n\n{about}\n\n| key | type | meaning |\n| --- | --- | --- |\n"
            );
            for Key { name, is_required, shape, about } in keys {
                assert!(!about.is_empty() && !shape.contains("unknown"), "{name}");
                let required = if is_required { "Required. " } else { "" };
                expected += &format!(
                    "| `{name}` | `{}` | {required}{about} |\n",
                    shape.replace('|', "\\|")
                );
            }
        }
        if std::env::var_os("THUNDERJAR_WRITE_DOCS").is_some() {
            return std::fs::write(path, expected).unwrap();
        }
        assert!(
            page == expected,
            "docs/config.md is stale; run THUNDERJAR_WRITE_DOCS=1 cargo test"
        );
    }
}
