//! Puts values into commands that `sh -c` will read.

/// One word that the shell reads back as `text`.
pub fn quote(text: &str) -> String {
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-./:@+,".contains(c)
}

/// Replaces each placeholder, such as `{model}`, so that its value reaches the program as one
/// unchanged word whether it stands bare, in single quotes or in double quotes.
pub fn substitute(command: &str, values: &[(&str, &str)]) -> String {
    let mut filled = String::new();
    let mut open_quote = None;
    let mut rest = command;
    while let Some(next) = rest.chars().next() {
        // `${model}` is the shell's own syntax.
        let found =
            values.iter().find(|(name, _)| rest.starts_with(name) && !filled.ends_with('$'));
        if let Some((name, value)) = found {
            match open_quote.filter(|_| !value.chars().all(is_plain)) {
                Some(mark) => filled += &format!("{mark}{}{mark}", quote(value)),
                None => filled += &quote(value),
            }
            rest = &rest[name.len()..];
            continue;
        }
        let mut length = next.len_utf8();
        match (open_quote, next) {
            (None, '\'' | '"') => open_quote = Some(next),
            (Some(mark), _) if mark == next => open_quote = None,
            (None | Some('"'), '\\') => {
                length += rest[1..].chars().next().map_or(0, char::len_utf8)
            }
            _ => {}
        }
        filled += &rest[..length];
        rest = &rest[length..];
    }
    filled
}

/// The words of a command, without quotes and operators. Good for spotting names, not for running.
pub fn words(command: &str) -> Vec<String> {
    let spaced = command.replace([';', '&', '|', '<', '>', '(', ')'], " ");
    shlex::split(&spaced).unwrap_or_else(|| spaced.split_whitespace().map(str::to_owned).collect())
}

pub fn is_interpreter(path: &str) -> bool {
    const INTERPRETERS: [&str; 9] =
        ["sh", "bash", "dash", "zsh", "node", "bun", "python", "python3", "ruby"];
    path.rsplit('/').next().is_some_and(|name| INTERPRETERS.contains(&name))
}

/// The program that a command starts first and, if that is an interpreter, its script.
pub fn started_by(command: &str) -> Vec<String> {
    let is_prefix = |word: &String| {
        ["exec", "env"].contains(&word.as_str())
            || word.split('/').next().is_some_and(|start| start.contains('='))
    };
    let mut words = words(command).into_iter().skip_while(is_prefix);
    let program = words.next();
    let has_script = program.as_deref().is_some_and(is_interpreter);
    program
        .into_iter()
        .chain(words.find(|word| !word.starts_with('-')).filter(|_| has_script))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_arrives_as_one_unchanged_word_in_any_quoting() {
        for value in ["openrouter/qwen/x:free", "a b", "it's", "\"$(echo no)\" `x` \\ *", "{m}"] {
            let command =
                substitute(r#"printf '%s\n' {m} "<{m}>" '<{m}>' \"{m}"#, &[("{m}", value)]);
            let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
            let expected = format!("{value}\n<{value}>\n<{value}>\n\"{value}\n");
            assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
        }
    }
}
