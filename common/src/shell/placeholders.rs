//! Puts values into a command.

use super::{Script, read::Quoting};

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
    let script = Script::read(command);
    let (mut text, mut copied) = (String::new(), 0);
    for (at, _) in command.char_indices() {
        let found = values.iter().find(|(name, _)| command[at..].starts_with(name));
        // `${model}` is the shell's own syntax.
        let Some((name, value)) = found.filter(|_| at >= copied && !command[..at].ends_with('$'))
        else {
            continue;
        };
        let word = match script.quoting_at(at) {
            Quoting::Escaped => continue,
            Quoting::Within(mark) if !value.chars().all(is_plain) => {
                format!("{mark}{}{mark}", quote(value))
            }
            _ => quote(value),
        };
        text.extend([&command[copied..at], &word]);
        copied = at + name.len();
    }
    text + &command[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_arrives_as_one_unchanged_word_in_any_quoting() {
        for value in ["openrouter/qwen/x:free", "a b", "it's", "\"$(echo no)\" `x` \\ *", "{m}"] {
            let command = r#"# it's a comment
                printf '%s\n' {m} "<{m}>" '<{m}>' \"{m} "$(printf %s {m})""#;
            let command = substitute(command, &[("{m}", value)]);
            let output = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
            let expected = format!("{value}\n<{value}>\n<{value}>\n\"{value}\n{value}\n");
            assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
        }
    }
}
