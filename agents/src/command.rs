//! Finds an agent CLI in a shell command, and gives it the flags that a headless run needs.

use thunderjar_common::shell::{Nesting, Script, Word, quote};

use super::{Preset, preset::Headless};

/// A place where a command starts one of the presets' CLIs as an agent.
pub struct Invocation {
    pub preset: &'static Preset,
    /// As the command has it: a name or a path.
    pub program: String,
    /// Whether nothing else runs after it.
    pub is_last: bool,
    pub(crate) arguments: Vec<String>,
    /// Just after the program and its subcommand. The end of a command may be a pipe or a comment.
    flags_at: usize,
}

impl Invocation {
    pub fn all_in(command: &str) -> Vec<Self> {
        let script = Script::read(command);
        // Flags that are added inside another shell's quotes could end them.
        let mut commands = Vec::from_iter(&script.commands);
        commands.retain(|command| command.nesting != Nesting::InnerShell);
        let found = commands.iter().enumerate().filter_map(|(index, command)| {
            Some(Self { is_last: index + 1 == commands.len(), ..Self::of_call(command.call())? })
        });
        found.collect()
    }

    /// The last place where `command` starts this preset's CLI.
    pub fn of(preset: &Preset, command: &str) -> Option<Self> {
        Self::all_in(command).into_iter().rfind(|found| found.preset.id == preset.id)
    }

    /// The model that it names, unless the shell has yet to fill that in.
    pub fn model(&self) -> Option<&str> {
        let mut arguments = self.arguments.iter().map(String::as_str);
        let flag = arguments
            .find(|word| word.starts_with("--model=") || self.preset.model_flags.contains(word))?;
        flag.strip_prefix("--model=").or(arguments.next()).filter(|model| !model.contains('$'))
    }

    fn of_call(call: &[Word]) -> Option<Self> {
        let (program, arguments) = call.split_first()?;
        let name = program.file_name();
        // Many a script of the user's own is called `agent`.
        if name == "agent" && name != program.text {
            return None;
        }
        let preset = Preset::all().find(|preset| preset.programs.contains(&name))?;
        let argument = |any: &[&str]| arguments.iter().find(|word| any.contains(&&*word.text));
        let last_fixed = match preset.headless {
            Headless::Flag(spellings) => argument(spellings).and(Some(program))?,
            Headless::Subcommand(spellings) => argument(spellings)?,
            Headless::Always => argument(&["--version", "--help"]).is_none().then_some(program)?,
        };
        Some(Self {
            preset,
            program: program.text.clone(),
            is_last: false,
            arguments: arguments.iter().map(|word| word.text.clone()).collect(),
            flags_at: last_fixed.span.end,
        })
    }

    /// A flag that ends in `=` stands for a setting, as in `-c sandbox_mode=…`.
    fn has(&self, flag: &str) -> bool {
        let mut rests = self.arguments.iter().filter_map(|argument| argument.strip_prefix(flag));
        rests.any(|rest| rest.is_empty() || rest.starts_with('=') || flag.ends_with('='))
    }

    fn missing_flags(&self) -> String {
        let groups = [&self.preset.permission].into_iter().chain(self.preset.other_flags);
        let missing = groups.filter(|flags| !flags.unless.iter().any(|flag| self.has(flag)));
        missing.map(|flags| format!(" {}", flags.add)).collect()
    }
}

impl Preset {
    /// The start of its own command, which takes the task's text on standard input.
    pub fn bare_command(&self, model: Option<&str>) -> String {
        let mode = match self.headless {
            Headless::Flag(spellings) | Headless::Subcommand(spellings) => spellings[0],
            Headless::Always => "",
        };
        let model = model.map(|model| format!("--model {}", quote(model))).unwrap_or_default();
        let parts = [self.program(), mode, self.reads_input, &model];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// Adds the permission and output flags, wherever `command` starts this CLI without its own.
    pub fn complete(&self, command: &str) -> String {
        self.insert(command, Invocation::missing_flags)
    }

    /// Adds what makes this CLI read the file that a prompt's `instructions` become.
    pub fn reading_instructions(&self, command: &str) -> String {
        let Some(flag) = self.instructions.flag else { return command.to_owned() };
        self.insert(command, |_| format!(" {flag} {}", self.instructions.file))
    }

    fn insert(&self, command: &str, flags: impl Fn(&Invocation) -> String) -> String {
        let mut completed = command.to_owned();
        for invocation in Invocation::all_in(command).iter().rev() {
            if invocation.preset.id == self.id {
                completed.insert_str(invocation.flags_at, &flags(invocation));
            }
        }
        completed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cli_is_found_only_where_it_is_started_as_an_agent() {
        for (command, expected) in [
            (r#"claude -p "$THUNDERJAR_PROMPT""#, Some(("claude-code", true))),
            ("cd app && A=1 timeout -k 5 10m /opt/bin/claude --print", Some(("claude-code", true))),
            (r#"cat "$F" | codex -c a=b exec 2>&1 # it's fine"#, Some(("codex", true))),
            ("claude mcp add x; opencode run; make fmt", Some(("opencode", false))),
            ("cursor-agent \\\n -p x", Some(("cursor", true))),
            ("./agent -p x", None),
            ("echo 'a; claude -p' claude -p", None),
            ("aider --version", None),
            ("sh claude.sh -p", None),
            ("bash -c 'claude -p'", None),
        ] {
            let found = Invocation::all_in(command).pop();
            assert_eq!(found.map(|found| (found.preset.id, found.is_last)), expected, "{command}");
        }
    }

    #[test]
    fn flags_go_where_the_cli_gets_them_and_leave_the_users_choices_alone() {
        let codex = Preset::named("codex").unwrap();
        assert_eq!(
            codex.complete("codex exec 'use --json' | tee log"),
            "codex exec --dangerously-bypass-approvals-and-sandbox --json --dangerously-bypass-hook-trust 'use --json' | tee log"
        );
        for chosen in ["--sandbox=read-only", "-s read-only", "-c sandbox_mode=read-only"] {
            let command = format!("codex exec --json --dangerously-bypass-hook-trust {chosen}");
            assert_eq!(codex.complete(&command), command);
        }
    }

    #[test]
    fn every_preset_recognises_its_own_command_and_completes_it_once() {
        for preset in Preset::all() {
            let command = preset.complete(&preset.bare_command(Some("a model")));
            assert!(command.contains(preset.permission_flags()), "{command}");
            assert_eq!(preset.complete(&command), command);
        }
    }
}
