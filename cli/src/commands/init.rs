//! Writes the config, and the file that describes it to an editor.

use std::{fs, io::Write};

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::{Value, json};
use thunderjar_agents::Preset;
use thunderjar_common::toolchains::Recipe;
use thunderjar_experiment::{
    Checkout,
    config::{CONFIG_FILES, SCHEMA_FILE, TYPES_FILE, json_schema, typescript_types},
};

use crate::{commands::Format, exit::Exit};

#[derive(Args)]
pub struct Init {
    /// Write thunderjar.toml in place of thunderjar.config.ts
    #[arg(long)]
    toml: bool,
    #[command(flatten)]
    format: Format,
}

impl Init {
    pub fn run(self, checkout: &Checkout) -> Result<Exit> {
        let root = &checkout.root;
        let toolchain = Recipe::of(root);
        let installed = Preset::all().filter(|preset| which::which(preset.program()).is_ok());
        let agents: Vec<_> = installed.map(|preset| preset.id).collect();
        let config = config(checkout, toolchain.as_ref(), &agents);

        let [script, toml] = CONFIG_FILES;
        let existing = CONFIG_FILES.into_iter().find(|name| root.join(name).exists());
        let mut files = if existing.map_or(self.toml, |name| name == toml) {
            let text = format!("#:schema {SCHEMA_FILE}\n{}", toml::to_string(&config)?);
            vec![(toml, text), (SCHEMA_FILE, format!("{:#}\n", json_schema()))]
        } else {
            let start = format!(
                "/// <reference path=\"./{TYPES_FILE}\" />\nimport {{ defineConfig }} from \"thunderjar\";"
            );
            let text = format!(
                "{start}\n\nexport default defineConfig({});\n",
                as_typescript(&config, "")
            );
            vec![(script, text), (TYPES_FILE, typescript_types())]
        };
        files.retain(|(name, _)| root.join(name).symlink_metadata().is_err());
        if let Some(name) = existing.filter(|_| files.is_empty()) {
            bail!("{name} exists, and stays as it is; edit it, or remove it to start again");
        }
        for (name, text) in &files {
            fs::create_dir_all(root.join(name).with_file_name(""))
                .and_then(|()| fs::File::create_new(root.join(name))?.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {name}; check its permissions"))?;
        }

        let written: Vec<_> = files.iter().map(|(name, _)| *name).collect();
        let name = toolchain.map(|toolchain| toolchain.name);
        self.format.print(
            &json!({ "written": written, "toolchain": name, "harnesses": agents }),
            |out| {
                writeln!(out, "Wrote {}.", written.join(" and "))?;
                if let Some(config) = existing {
                    return writeln!(out, "{config} stays as it is.");
                }
                let unknown = "not recognised; set `setup` and `testSuite` under `commands`";
                writeln!(out, "  Project: {}", name.as_deref().unwrap_or(unknown))?;
                let none = "none on your PATH; `thunderjar doctor` says how to install one";
                writeln!(
                    out,
                    "  Agents:  {}",
                    if agents.is_empty() { none.into() } else { agents.join(", ") }
                )?;
                writeln!(out, "Next, `thunderjar mine` turns past fixes into tasks.")
            },
        )?;
        Ok(Exit::Done)
    }
}

fn config(checkout: &Checkout, toolchain: Option<&Recipe>, agents: &[&str]) -> Value {
    let mut config = json!({ "commands": {} });
    if let Some(Recipe { setup, test_runner, test_suite, cache, variable, needs_history, .. }) =
        toolchain
    {
        config["commands"] =
            json!({ "setup": setup, "testRunner": test_runner, "testSuite": test_suite });
        if let Some(folder) = cache {
            config["cache"] = json!([folder]);
        }
        if let Some((name, value)) = *variable {
            config["env"] = json!({ name: value });
        }
        if *needs_history {
            config["history"] = "full".into();
        }
    }
    let harnesses = if agents.is_empty() {
        &Vec::from_iter(Preset::all().take(1).map(|it| it.id))
    } else {
        agents
    };
    let mut variables = json!({ "harnesses": harnesses });
    // With one agent, what is left to compare is whether the repository's instructions help it.
    let is_instructed = |preset: &Preset| {
        [preset.instructions.file]
            .iter()
            .chain(preset.instructions.fallbacks)
            .any(|name| checkout.root.join(name).exists())
    };
    if matches!(harnesses, [only] if Preset::named(only).is_some_and(is_instructed)) {
        variables["prompts"] = json!(["none", "current"]);
    }
    config["experiments"] = json!({ "agents": { "variables": variables, "trials": 3 } });
    config
}

/// Every key here is a plain name, and every list is short.
fn as_typescript(value: &Value, indent: &str) -> String {
    match value {
        Value::Object(keys) => {
            let inner = format!("{indent}  ");
            let lines = keys
                .iter()
                .map(|(key, value)| format!("{inner}{key}: {},\n", as_typescript(value, &inner)));
            format!("{{\n{}{indent}}}", lines.collect::<String>())
        }
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(Value::to_string)).join(", "))
        }
        other => other.to_string(),
    }
}
