//! Splits a stream into lines, in bounded memory.

pub struct Lines {
    pending: Vec<u8>,
    longest: usize,
}

impl Lines {
    /// A line is cut off after `longest` bytes.
    pub fn new(longest: usize) -> Self {
        Self { pending: Vec::new(), longest }
    }

    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.pending.extend(&piece[..piece.len().min(self.longest - self.pending.len())]);
            if piece.ends_with(b"\n") {
                self.finish(&mut each);
            }
        }
    }

    /// Passes on a last line that has no line end.
    pub fn finish(&mut self, mut each: impl FnMut(&str)) {
        if !self.pending.is_empty() {
            each(String::from_utf8_lossy(&self.pending).trim_end_matches(['\n', '\r']));
            self.pending.clear();
        }
    }
}
