//! One file for each built-in harness, with a static named `PRESET`.

macro_rules! presets {
    ($($file:ident,)*) => {
        $(mod $file;)*
        pub static ALL: &[&crate::Preset] = &[$(&$file::PRESET),*];
    };
}

presets! {
    claude_code,
    opencode,
    aider,
    cursor,
    codex,
    gemini,
}
