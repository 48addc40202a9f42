//! Learns of the failures that a script's exit code hides. `missing | tee log` exits with 0, and
//! leaves a file behind as if it had worked.

use std::path::Path;

use super::{Command, Link, RedirectKind, Script, Word, quote};

const NOTE: &str = "_thunderjar_failed";
/// The shell's codes for a program that it cannot execute, and for one that it cannot find.
const NOT_STARTED: [u8; 2] = [126, 127];
/// A command whose reader has left, as `yes` in `yes | agent`.
const BROKEN_PIPE: u8 = 141;

/// The commands of a script that failed when it ran.
#[derive(Debug, Default)]
pub struct Failures {
    /// The exit code of a command that did not start, or that a pipe kept from being the script's.
    pub hidden_code: Option<u8>,
    /// The files to which the failed commands' output was sent.
    logs: Vec<LogName>,
}

#[derive(Debug)]
enum LogName {
    Exactly(String),
    StartingWith(String),
}

impl LogName {
    fn of(word: &Word) -> Option<Self> {
        match word.file_name().split_once(['$', '`']) {
            None => Some(Self::Exactly(word.file_name().to_owned())),
            Some(("", _)) => None,
            Some((start, _)) => Some(Self::StartingWith(start.to_owned())),
        }
    }
}

impl Command {
    fn starts(&self, programs: &[&str]) -> bool {
        self.call().first().is_some_and(|program| programs.contains(&program.file_name()))
    }

    fn output_files(&self) -> impl Iterator<Item = &Word> {
        let written = self.redirects.iter().filter(|to| to.kind != RedirectKind::NoWrite);
        let copies = self.call().iter().skip(1).filter(|_| self.starts(&["tee"]));
        written.map(|redirect| &redirect.target).chain(copies)
    }
}

impl Failures {
    /// `source`, made to note each failure that it does not itself deal with in the file `notes`.
    /// It does and returns what it did before.
    pub fn noting(source: &str, notes: &Path) -> String {
        let script = Script::read(source);
        let mut commands: Vec<_> = script.top_commands().enumerate().collect();
        // The last one's code is the script's.
        commands.pop();
        commands.retain(|(_, command)| {
            // After `||`, `set -e` would no longer hold in a script that these read in.
            let is_plain = !command.starts(&[".", "source", "eval"]) && !script.is_uncertain;
            is_plain
                && !command.is_condition
                && !matches!(command.link, Link::Or | Link::Background)
        });
        if commands.is_empty() {
            return source.to_owned();
        }
        let mut text = source.to_owned();
        for (index, command) in commands.into_iter().rev() {
            text.insert_str(command.span.end, &format!(" || {NOTE} {index} $?; }}"));
            text.insert_str(command.span.start, "{ ");
        }
        let notes = quote(&notes.to_string_lossy());
        format!("{NOTE}() {{ echo \"$1 $2\" >>{notes}; return \"$2\"; }}; {text}")
    }

    /// Reads the `notes` of a run of [`Self::noting`].
    pub fn read(source: &str, notes: &str, exit_code: u8) -> Self {
        let script = Script::read(source);
        let commands: Vec<_> = script.top_commands().collect();
        let noted = notes.lines().filter_map(|line| {
            let (index, code) = line.split_once(' ')?;
            Some((index.parse::<usize>().ok()?, code.parse::<u8>().ok()?))
        });
        let last = commands.len().checked_sub(1).filter(|_| exit_code != 0);
        let mut failures = Self::default();
        for (index, code) in
            noted.filter(|(_, code)| *code != BROKEN_PIPE).chain(last.map(|last| (last, exit_code)))
        {
            let from_here = commands.get(index..).unwrap_or_default();
            let pipes = from_here.iter().take_while(|command| command.link == Link::Pipe).count();
            let Some(pipeline) = from_here.get(..=pipes) else { continue };
            let is_main = pipeline.len() == from_here.len() || pipeline[pipes].starts(&["tee"]);
            if NOT_STARTED.contains(&code) || pipes > 0 && is_main {
                failures.hidden_code.get_or_insert(code);
            }
            let files = pipeline.iter().flat_map(|command| command.output_files());
            failures.logs.extend(files.filter_map(LogName::of));
        }
        failures
    }

    /// Whether a file of this name holds only what a failed command printed.
    pub fn is_log(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.logs.iter().any(|log| match log {
            LogName::Exactly(log) => name == *log,
            LogName::StartingWith(start) => name.starts_with(start),
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    /// Its exit code and standard output.
    fn run(command: &str, folder: &Path) -> (Option<i32>, String) {
        let mut shell = std::process::Command::new("/bin/sh");
        let output = shell.args(["-c", command]).current_dir(folder).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn a_failure_counts_where_a_pipe_or_a_later_command_hides_it() {
        for (source, hidden_code, log_is_no_work) in [
            ("/no/agent | tee log", Some(127), true),
            ("timeout 60 /no/agent 2>&1 | tee -a out/log | cat", Some(127), true),
            ("(cd . && /no/agent) > /dev/null; echo done", Some(127), false),
            ("/no/agent > log", Some(127), true),
            ("sh -c 'exit 3' | tee lo$$; echo done", Some(3), true),
            ("sh -c 'exit 3' | cat", Some(3), false),
            ("sh -c 'exit 3' 2> log", None, true),
            ("/no/agent || echo fix > log", None, false),
            ("if /no/agent; then :; fi; false | cat; false; echo fix > log", None, false),
            ("yes | head -1 | tee log", None, false),
            ("echo fix > log; exit 3", None, false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let notes = folder.path().join("the notes");
            let code = run(&Failures::noting(source, &notes), folder.path()).0.unwrap();
            let notes = std::fs::read_to_string(notes).unwrap_or_default();
            let failures = Failures::read(source, &notes, code as u8);
            let found = (failures.hidden_code, failures.is_log(Path::new("app/log")));
            assert_eq!(found, (hidden_code, log_is_no_work), "{source}");
        }
    }

    fn any_script(rng: &mut StdRng, depth: u32) -> String {
        const SIMPLE: [&str; 14] = [
            "echo 'a; b' \"$?\"",
            "false",
            "true",
            "/no/such",
            "x=$(echo 1; false)",
            "echo \"$x\" `echo 2` # c; d\n:",
            "set -e",
            "exit 4",
            "cat <<E\n$x | y\nE\n:",
            "echo a \\\n b 2>&1",
            "sh -c 'echo $((1 << 2)); exit 5'",
            "f() { echo f; }; f",
            "case a in a) echo c;; esac",
            "echo ${x:-;} then }",
        ];
        let mut inner = || any_script(rng, depth - 1);
        let [a, b] = if depth > 0 { [inner(), inner()] } else { Default::default() };
        match if depth > 0 { rng.random_range(0..14) } else { 0 } {
            0 => SIMPLE.choose(rng).unwrap().to_string(),
            1 => format!("{a} && {b}"),
            2 => format!("{a} || {b}"),
            3 => format!("{a} | cat; {b}"),
            4 => format!("{a}\n{b}"),
            5 => format!("( {a} ) | cat && {b}"),
            6 => format!("{{ {a}; }} || {b}"),
            7 => format!("if {a}; then {b}; fi"),
            8 => format!("for i in 1 2; do {a}; done; {b}"),
            9 => format!("( {a} ) 2>&1; {b}"),
            10 => format!("{{ {a}; }} >/dev/null | cat; {b}"),
            11 => format!("while {a}; do {b}; break; done </dev/null; >/dev/null; :"),
            12 => format!("if {a}; then :; elif {b}; then false; else {{ {a}; }} fi 2>&1 && {b}"),
            _ => format!("! {{ {a}; }}; {b}"),
        }
    }

    #[test]
    fn noting_changes_nothing_that_a_script_does() {
        let folder = tempfile::tempdir().unwrap();
        let mut changed = 0;
        for seed in crate::testing::seeds(200) {
            let source = any_script(&mut StdRng::seed_from_u64(seed), 1 + seed as u32 % 3);
            let noting = Failures::noting(&source, &folder.path().join("notes"));
            changed += u32::from(noting != source);
            assert_eq!(run(&noting, folder.path()), run(&source, folder.path()), "{noting}");
        }
        assert!(changed > 0);
    }
}
