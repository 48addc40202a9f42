//! Learns of the failure that a script's exit code hides. `missing | tee log` exits with 0, and
//! leaves a file behind as if it had worked.
//!
//! A script is judged as if the commands at its end that only pass output on were not there. No
//! earlier command is looked at: to take a helper's failure for the agent's would drop a fair FAIL.

use std::path::Path;

use super::{Command, Link, RedirectKind, Script, Word, quote};

const NOTE: &str = "_thunderjar_note";
/// The shell's codes for a program that it cannot execute, and for one that it cannot find.
const NOT_STARTED: [u8; 2] = [126, 127];
/// A command whose reader has left, as in `agent | head`.
const BROKEN_PIPE: u8 = 141;
/// Behind any other program, only a failure to start is seen.
const FILTERS: [&str; 11] =
    ["awk", "cat", "cut", "grep", "head", "jq", "sed", "tail", "tee", "tr", "ts"];
const MESSAGES: [&str; 5] = [":", "date", "echo", "printf", "true"];
/// The marks of a note: any failure of its command counts, or only one to start.
const ANY: &str = "any";
const START: &str = "start";

/// How the last real work of a script failed when it ran.
#[derive(Debug, Default)]
pub struct Failures {
    /// Its exit code, where that is not the script's.
    pub hidden_code: Option<u8>,
    /// The files to which its output was sent, by relative path.
    outputs: Vec<String>,
    /// Whether they were also sent its errors.
    outputs_hold_errors: bool,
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

    fn redirects_errors(&self) -> bool {
        self.redirects.iter().any(|to| to.kind == RedirectKind::OtherWrite || to.target.text == "1")
    }
}

/// The last pipeline that does more than print a message.
struct MainPipeline<'a> {
    stages: Vec<&'a Command>,
    /// The last of `stages` that is no filter.
    main: usize,
    ends_script: bool,
}

impl<'a> MainPipeline<'a> {
    fn of(script: &'a Script) -> Option<Self> {
        let commands: Vec<_> = script.top_commands().filter(|_| !script.is_uncertain).collect();
        let pipelines = commands.split_inclusive(|command| command.link != Link::Pipe);
        pipelines.rev().enumerate().find_map(|(from_end, stages)| {
            let is_filter = |stage: &&Command| stage.starts(&FILTERS);
            let main = stages[1..].iter().rposition(|it| !is_filter(it)).map_or(0, |at| at + 1);
            let writes_file =
                stages[main].redirects.iter().any(|to| to.kind != RedirectKind::NoWrite);
            let is_message = stages[main].starts(&MESSAGES) && !writes_file;
            (!is_message).then(|| Self {
                stages: stages.to_vec(),
                main,
                ends_script: from_end == 0,
            })
        })
    }

    /// The script that the main command hands to another shell.
    fn inner_script(&self) -> Option<&'a Word> {
        self.stages[self.main].inner_script().filter(|word| word.is_literal)
    }
}

impl Failures {
    /// `source`, made to write the failures of its main pipeline to the file `notes`.
    pub fn with_notes(source: &str, notes: &Path) -> String {
        let script = Script::read(source);
        let Some(pipeline) = MainPipeline::of(&script) else { return source.to_owned() };
        let end = pipeline.stages[pipeline.stages.len() - 1];
        let is_dealt_with = end.link == Link::Or && pipeline.stages.len() == 1;
        if is_dealt_with
            || end.link == Link::Background
            || pipeline.stages.iter().any(|it| it.is_condition)
        {
            return source.to_owned();
        }
        // Before `||`, `set -e` would no longer hold inside a function that these bring in.
        let may_define =
            script.top_commands().any(|it| it.starts(&[".", "source", "eval", "alias"]));
        let joint = if may_define { ";" } else { " ||" };
        let (mut text, mut has_notes) = (source.to_owned(), false);
        for (index, stage) in pipeline.stages[..=pipeline.main].iter().enumerate().rev() {
            let is_main = index == pipeline.main;
            let is_seen = pipeline.ends_script && index + 1 == pipeline.stages.len();
            let mark = if is_main && end.link != Link::Or { ANY } else { START };
            if !is_seen {
                text.insert_str(stage.span.end, &format!("{joint} {NOTE} {mark} $?; }}"));
            }
            if let Some(word) = pipeline.inner_script().filter(|_| mark == ANY) {
                text.replace_range(word.span.clone(), &quote(&Self::with_notes(&word.text, notes)));
            }
            if !is_seen {
                text.insert_str(stage.span.start, "{ ");
                has_notes = true;
            }
        }
        if !has_notes {
            return text;
        }
        let notes = quote(&notes.to_string_lossy());
        format!("{NOTE}() {{ echo \"$1 $2\" >>{notes}; return \"$2\"; }}; {text}")
    }

    /// Reads the `notes` of a run of [`Self::with_notes`].
    pub fn read(source: &str, notes: &str, exit_code: u8) -> Self {
        let hidden_code = notes.lines().find_map(|line| {
            let (mark, code) = line.split_once(' ')?;
            let code = code.parse().ok().filter(|code| ![0, BROKEN_PIPE].contains(code))?;
            (mark == ANY || NOT_STARTED.contains(&code)).then_some(code)
        });
        let code = hidden_code.unwrap_or(exit_code);
        let outputs_hold_errors = NOT_STARTED.contains(&code);
        let mut failures = Self { hidden_code, outputs: Vec::new(), outputs_hold_errors };
        if code != 0 {
            failures.add_outputs(source);
        }
        failures
    }

    fn add_outputs(&mut self, source: &str) {
        let script = Script::read(source);
        let Some(pipeline) = MainPipeline::of(&script) else { return };
        let is_bare_exec = |it: &&Command| matches!(&it.words[..], [word] if word.text == "exec");
        for command in script.top_commands().filter(is_bare_exec).chain(pipeline.stages.clone()) {
            self.outputs_hold_errors |= command.redirects_errors();
            let files = command.output_files().map(|word| word.text.trim_start_matches("./"));
            let in_worktree = files.filter(|file| !file.starts_with(['/', '~', '$', '`']));
            self.outputs.extend(in_worktree.map(str::to_owned));
        }
        pipeline.inner_script().into_iter().for_each(|word| self.add_outputs(&word.text));
    }

    /// Whether this file holds only the complaints of the failed command. Its plain output may be
    /// the very work that was asked for, unless it `is_empty`.
    pub fn is_log(&self, path: &Path, is_empty: bool) -> bool {
        let is_named = |output: &String| match output.split_once(['$', '`']) {
            // The script may have changed its folder first.
            None => path.ends_with(output),
            Some((start, _)) => {
                format!("/{}", path.display()).contains(&format!("/{start}"))
                    && path.extension() == Path::new(output).extension()
            }
        };
        (self.outputs_hold_errors || is_empty) && self.outputs.iter().any(is_named)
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
            ("timeout 60 /no/agent 2>&1 | grep -v '^$' | tee -a app/log | cat", Some(127), true),
            ("(cd . && /no/agent) > /dev/null; echo done", Some(127), false),
            ("set -e; /no/agent | wc -l > log", Some(127), true),
            ("sh -c '/no/agent | tee log'", Some(127), true),
            ("/no/agent | tee log || true", Some(127), true),
            ("/no/agent > log", None, true),
            ("exec > log 2>&1; /no/agent", None, true),
            ("sh -c 'exit 3' 2>&1 | tee lo$$; echo done", Some(3), true),
            ("sh -c 'exit 3' 2>&1 | cat > log; echo done", Some(3), true),
            ("sh -c 'exit 3' 2> log", None, true),
            // Its output may be its answer, and a file elsewhere is not the worktree's.
            ("sh -c 'exit 3' | tee log", Some(3), false),
            ("sh -c 'exit 3' > \"$PWD/log\" 2>&1", None, false),
            // These failures are a helper's, or the script deals with them.
            ("command -v no-such && no-such; sh -c :; echo tried", None, false),
            ("cat no-such-file | sh -c cat", None, false),
            ("sh -c :; ls | grep no-such-file | head", None, false),
            ("sh -c 'exit 3' | cat || true", None, false),
            ("/no/agent || echo fix > log", None, false),
            ("yes | head -1 | tee log", None, false),
            ("echo fix > log; exit 3", None, false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let notes = folder.path().join("the notes");
            let code = run(&Failures::with_notes(source, &notes), folder.path()).0.unwrap();
            let notes = std::fs::read_to_string(notes).unwrap_or_default();
            let failures = Failures::read(source, &notes, code as u8);
            let found = (failures.hidden_code, failures.is_log(Path::new("app/log"), false));
            assert_eq!(found, (hidden_code, log_is_no_work), "{source}");
        }
    }

    fn any_script(rng: &mut StdRng, depth: u32) -> String {
        const SIMPLE: [&str; 17] = [
            "eval 'g() { false; echo g; }'; g",
            "for i\nin 1 2\ndo echo $i; done",
            "cat <<E\n\tE\nfalse\nE\n:",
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
    fn notes_change_nothing_that_a_script_does() {
        let folder = tempfile::tempdir().unwrap();
        let mut changed = 0;
        for seed in crate::testing::seeds(200) {
            let source = any_script(&mut StdRng::seed_from_u64(seed), 1 + seed as u32 % 3);
            let noted = Failures::with_notes(&source, &folder.path().join("notes"));
            changed += u32::from(noted != source);
            assert_eq!(run(&noted, folder.path()), run(&source, folder.path()), "{noted}");
        }
        assert!(changed > 0);
    }
}
