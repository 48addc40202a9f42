//! Which programs and scripts a command starts.

use super::{Command, Script, Word};

/// A program that only starts the rest of its arguments.
struct Launcher {
    name: &'static str,
    /// Its options that take the next word as their value.
    valued: &'static [&'static str],
    /// How many operands of its own it takes.
    operands: usize,
}

const fn launcher(name: &'static str, valued: &'static [&'static str]) -> Launcher {
    Launcher { name, valued, operands: 0 }
}

const LAUNCHERS: [Launcher; 14] = [
    launcher("command", &[]),
    launcher("env", &["-u", "--unset", "-C", "--chdir"]),
    launcher("exec", &["-a"]),
    launcher("ionice", &["-c", "-n"]),
    launcher("nice", &["-n", "--adjustment"]),
    launcher("nohup", &[]),
    launcher("setsid", &[]),
    launcher("stdbuf", &["-i", "-o", "-e"]),
    launcher("time", &["-f", "-o"]),
    launcher("xargs", &["-I", "-n", "-P", "-d", "-a"]),
    launcher("xvfb-run", &["-s", "-n", "-e"]),
    Launcher { operands: 1, ..launcher("flock", &["-w", "-E"]) },
    Launcher { operands: 1, ..launcher("taskset", &[]) },
    Launcher { operands: 1, ..launcher("timeout", &["-k", "--kill-after", "-s", "--signal"]) },
];

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const INTERPRETERS: [&str; 5] = ["node", "bun", "python", "python3", "ruby"];
/// These also take a script, or an interpreter and its script, as their first operand.
const SCRIPT_RUNNERS: [&str; 8] = ["deno", "java", "npx", "perl", "php", "poetry", "tsx", "uv"];
const CODE_ENDINGS: [&str; 9] = ["sh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "jar"];

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_interpreter(path: &str) -> bool {
    SHELLS.iter().chain(&INTERPRETERS).any(|name| *name == file_name(path))
}

pub fn is_named_as_code(path: &str) -> bool {
    file_name(path).rsplit_once('.').is_some_and(|(_, ending)| CODE_ENDINGS.contains(&ending))
}

/// Where among its `arguments` the script of `runner` is. A word after an option may be that
/// option's value, such as a file of secrets, so there it must look like a script.
fn find_script(runner: &Word, arguments: &[Word]) -> Option<usize> {
    let is_option = |word: &Word| word.text.starts_with('-');
    let mut operands = (0..arguments.len())
        .filter(|&at| !is_option(&arguments[at]) && arguments[at].text != "run")
        .peekable();
    let first = *operands.peek()?;
    let word = &arguments[first];
    let follows_option = arguments[..first].last().is_some_and(is_option);
    let is_bare_path = word.text.contains('/') && !word.file_name().contains('.');
    if !follows_option || is_bare_path && is_interpreter(&runner.text) {
        return Some(first);
    }
    operands.find(|&at| is_named_as_code(&arguments[at].text) || arguments[at].runs_script())
}

impl Word {
    /// Its last part, where it is a path.
    pub fn file_name(&self) -> &str {
        file_name(&self.text)
    }

    fn is_assignment(&self) -> bool {
        let name = self.text.split_once('=').map(|(name, _)| name);
        name.is_some_and(|name| name.parse::<crate::ids::VariableName>().is_ok())
    }

    fn runs_script(&self) -> bool {
        let name = self.file_name();
        is_interpreter(name) || SCRIPT_RUNNERS.contains(&name) || name.starts_with("python3.")
    }
}

impl Command {
    /// The launchers in front, such as `timeout`, and then the program with its arguments.
    fn split(&self) -> (Vec<&Word>, &[Word]) {
        let (mut launchers, mut rest) = (Vec::new(), &self.words[..]);
        while let Some((first, mut after)) = rest.split_first() {
            if !first.is_assignment() {
                let Some(launcher) = LAUNCHERS.iter().find(|it| it.name == first.file_name())
                else {
                    break;
                };
                while let Some(option) = after.first().filter(|word| word.text.starts_with('-')) {
                    let length = 1 + usize::from(launcher.valued.contains(&option.text.as_str()));
                    after = after.get(length..).unwrap_or_default();
                }
                after = after.get(launcher.operands..).unwrap_or_default();
                launchers.push(first);
            }
            rest = after;
        }
        (launchers, rest)
    }

    /// The program that it is there to start, and that program's arguments.
    pub fn call(&self) -> &[Word] {
        self.split().1
    }

    /// Its launchers, its program and, if that takes one, its script.
    fn started(&self) -> Vec<&Word> {
        let (mut started, mut call) = self.split();
        while let Some((program, arguments)) = call.split_first() {
            started.push(program);
            let takes_script = program.runs_script() && self.inner_script().is_none();
            let script = find_script(program, arguments).filter(|_| takes_script);
            call = script.map_or(&[], |at| &arguments[at..]);
        }
        started
    }

    /// The argument that it hands to another shell with `-c`.
    pub(super) fn inner_script(&self) -> Option<&Word> {
        let (program, arguments) = self.call().split_first()?;
        let has_c = |word: &Word| {
            word.text.starts_with('-') && !word.text.starts_with("--") && word.text.ends_with('c')
        };
        let option = arguments.iter().position(has_c)?;
        arguments.get(option + 1).filter(|_| SHELLS.contains(&program.file_name()))
    }
}

impl Script {
    /// Every program and script that it starts. A file that it only passes to one is not.
    pub fn started(&self) -> impl Iterator<Item = &Word> {
        self.commands.iter().flat_map(Command::started)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn programs_are_found_behind_launchers_and_in_every_command() {
        for (source, expected) in [
            ("timeout 60 /a/x.sh | tee /a/log", "timeout /a/x.sh tee"),
            (
                "A=1 env -u B C=/c timeout -s KILL 1m nice -n 5 '/a b/x' /y",
                "env timeout nice /a b/x",
            ),
            (
                "cd app && if true; then exec python3 -u /a/x.py /y; fi",
                "cd true exec python3 /a/x.py",
            ),
            ("flock /lock uv run python /a/x.py", "flock uv python /a/x.py"),
            ("sh -c '/a/x; cat /secret.sh'", "/a/x cat sh"),
            (r#"echo "$(/a/x)" > /a/y.sh"#, "/a/x echo"),
            ("bash -euo pipefail /a/x.sh; sh -x /a/y", "bash /a/x.sh sh /a/y"),
            ("uv run --env-file /a/.env x; . /a/keys", "uv ."),
            ("node --env-file /a/.env /a/x.js", "node /a/x.js"),
            ("timeout", "timeout"),
        ] {
            let script = Script::read(source);
            let started = Vec::from_iter(script.started().map(|word| word.text.as_str()));
            assert_eq!(started.join(" "), expected, "{source}");
        }
    }
}
