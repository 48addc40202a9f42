//! Evaluates `thunderjar.config.ts` with an embedded engine.
//!
//! That happens in a second process of this same program, under limits. Extreme nesting can
//! overflow the parser's stack, which no process survives.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    rc::Rc,
};

use anyhow::{Context as _, Result, anyhow, bail};
use rquickjs::{
    CatchResultExt, CaughtError, Context, Ctx, Function, Module, Promise, Runtime,
    loader::{ImportAttributes, Loader, Resolver},
};
use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use thunderjar_common::{limits::CONFIG_FILE_BYTES, paths::RepoPath, text_file::read_text};

use super::transpile::{Transpiled, transpile};
use crate::helpers::helper_program;

const EVALUATE_ARGUMENT: &str = "--evaluate-config";
const CPU_SECONDS: u64 = 3;
const MEMORY_MIB: usize = 256;

const API_MODULE: &str = "thunderjar";
const API: &str = "export const defineConfig = (config) => config; export default defineConfig;";

#[derive(Serialize, Deserialize)]
struct Evaluated<Json> {
    config: Json,
    imports: Vec<RepoPath>,
}

/// The config's value, and the files in the repository that it imported.
pub fn evaluate(root: &Path, file: &str) -> Result<(Value, Vec<RepoPath>)> {
    let mut command = Command::new(helper_program()?);
    let output = command
        .args([EVALUATE_ARGUMENT, file])
        .current_dir(root)
        .env_clear()
        .stdin(Stdio::null())
        .output()?;
    match output.status.signal() {
        None => {}
        Some(signal) if signal == Signal::XCPU.as_raw() => {
            bail!("{file}: stopped after {CPU_SECONDS} seconds; look for a loop that never ends")
        }
        Some(_) => bail!("{file}: it is nested too deeply to read; flatten it"),
    }
    let answer: Result<Evaluated<Value>, String> = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("cannot evaluate {file}"))?;
    answer
        .map(|evaluated| (evaluated.config, evaluated.imports))
        .map_err(|message| anyhow!(message))
}

/// In the evaluating process it does not return.
pub fn evaluate_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|argument| argument == EVALUATE_ARGUMENT) {
        let answer = evaluate_here(&arguments.next().unwrap_or_default().to_string_lossy())
            .map_err(|error| format!("{error:#}"));
        let written = serde_json::to_writer(std::io::stdout().lock(), &answer);
        std::process::exit(i32::from(written.is_err()));
    }
}

fn evaluate_here(file: &str) -> Result<Evaluated<Box<RawValue>>> {
    setrlimit(
        Resource::Cpu,
        Rlimit { current: Some(CPU_SECONDS), maximum: Some(CPU_SECONDS + 1) },
    )?;
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let modules = Modules { root: std::env::current_dir()?, state: Rc::default() };
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MEMORY_MIB << 20);
    runtime.set_loader(modules.clone(), modules.clone());
    let converter = transpile("to_json.ts", include_str!("to_json.ts"))?.code;
    let json = Context::full(&runtime)?.with(|ctx| {
        let run = || {
            let (converter, _) = Module::declare(ctx.clone(), "to_json.ts", converter)?.eval()?;
            let config: rquickjs::Value = Module::import(&ctx, format!("./{file}"))?.finish()?;
            converter
                .get::<_, Function>("toJson")?
                .call::<_, Promise>((config,))?
                .finish::<String>()
        };
        run().catch(&ctx).map_err(|error| modules.explain(file, error))
    })?;
    let imports =
        modules.state.borrow().loaded.keys().filter_map(|name| name.parse().ok()).collect();
    Ok(Evaluated { config: RawValue::from_string(json)?, imports })
}

/// Modules are named by their path from the repository's root, or in full outside it.
#[derive(Clone)]
struct Modules {
    root: PathBuf,
    state: Rc<RefCell<State>>,
}

#[derive(Default)]
struct State {
    loaded: BTreeMap<String, Option<Transpiled>>,
    /// The engine would bury our own error in one of its own.
    failure: Option<anyhow::Error>,
}

impl Modules {
    fn or_fail<T>(&self, name: &str, result: Result<T>) -> rquickjs::Result<T> {
        result.map_err(|error| {
            self.state.borrow_mut().failure = Some(error);
            rquickjs::Error::new_loading(name)
        })
    }

    fn find(&self, importer: &str, name: &str) -> Result<String> {
        if name == API_MODULE
            || name.trim_end_matches(".ts").trim_end_matches(".js").ends_with("defineConfig")
        {
            return Ok(API_MODULE.to_owned());
        }
        if !name.starts_with(['.', '/']) {
            bail!(
                "{importer}: cannot import {name:?}: a config runs without Node, so import only \"thunderjar\" and files by relative path"
            );
        }
        let path = self.root.join(Path::new(importer).with_file_name("")).join(name);
        let with_ending = ["", ".ts", ".js", "/index.ts"]
            .map(|ending| PathBuf::from(format!("{}{ending}", path.display())));
        let as_typescript = name.ends_with(".js").then(|| path.with_extension("ts"));
        let found =
            with_ending.into_iter().chain(as_typescript).find(|candidate| candidate.is_file());
        let found = found
            .with_context(|| format!("{importer}: cannot import {name:?}: there is no such file"))?
            .canonicalize()?;
        Ok(found.strip_prefix(&self.root).unwrap_or(&found).to_string_lossy().into_owned())
    }

    fn code(&self, name: &str) -> Result<String> {
        if name == API_MODULE {
            return Ok(API.to_owned());
        }
        let source = read_text(Path::new(name), CONFIG_FILE_BYTES)?;
        let (code, transpiled) =
            match Path::new(name).extension().and_then(|ending| ending.to_str()) {
                Some("ts" | "mts" | "js" | "mjs") => {
                    transpile(name, &source).map(|module| (module.code.clone(), Some(module)))?
                }
                Some("json") => {
                    serde_json::from_str::<Value>(&source)
                        .with_context(|| format!("{name} is not valid JSON"))?;
                    (transpile(name, &format!("export default {source};"))?.code, None)
                }
                _ => (format!("export default {};", Value::from(source)), None),
            };
        self.state.borrow_mut().loaded.insert(name.to_owned(), transpiled);
        Ok(code)
    }

    fn explain(&self, file: &str, error: CaughtError) -> anyhow::Error {
        if let Some(failure) = self.state.borrow_mut().failure.take() {
            return failure;
        }
        let out_of_memory = || {
            anyhow!(
                "{file}: stopped at {MEMORY_MIB} MiB of memory; look for a loop that never ends"
            )
        };
        match error {
            CaughtError::Exception(exception) => match exception.message().unwrap_or_default() {
                message if message.contains("out of memory") => out_of_memory(),
                message => {
                    let place = exception
                        .stack()
                        .and_then(|stack| stack.lines().find_map(|frame| self.place_of(frame)));
                    let lacks_host = ["process", "require", "Bun", "console"]
                        .iter()
                        .any(|name| message == format!("{name} is not defined"));
                    let hint = if lacks_host {
                        "; a config runs without Node, and `passEnv` lets variables through to runs"
                    } else {
                        ""
                    };
                    anyhow!("{}: {message}{hint}", place.as_deref().unwrap_or(file))
                }
            },
            CaughtError::Value(value) => {
                match value.as_string().and_then(|text| text.to_string().ok()) {
                    Some(text) => anyhow!("{file}: {text}"),
                    // Out of memory, the engine cannot even make an error to throw.
                    None if value.is_null() => out_of_memory(),
                    None => anyhow!("{file}: it threw {value:?}"),
                }
            }
            CaughtError::Error(rquickjs::Error::WouldBlock) => {
                anyhow!("{file}: it awaits something that never happens")
            }
            CaughtError::Error(error) => anyhow!("{file}: {error}"),
        }
    }

    /// A stack frame reads `at name (file:line:column)`.
    fn place_of(&self, frame: &str) -> Option<String> {
        let state = self.state.borrow();
        let mut parts = frame.trim_end_matches(')').rsplitn(3, ':');
        let (column, line, start) =
            (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?);
        let (name, module) = state
            .loaded
            .iter()
            .filter(|(name, _)| start.ends_with(*name))
            .max_by_key(|(name, _)| name.len())?;
        Some(format!("{name}:{}", module.as_ref()?.source_line(line, column)))
    }
}

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        self.or_fail(name, self.find(base, name))
    }
}

impl Loader for Modules {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        Module::declare(ctx.clone(), name, self.or_fail(name, self.code(name))?)
    }
}
