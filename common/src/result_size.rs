//! Cuts the texts of a result until it can be delivered, stored and imported again. Its outcome,
//! marks and figures always stay.

use std::io;

use serde::Serialize;

use crate::{
    limits::RESULT_BYTES,
    result::{Execution, Flag, Measured, RunError, RunResult},
    words::clip,
};

/// Leaves room for what is added to a result after it is cut.
const MOST_BYTES: usize = RESULT_BYTES - 16 * 1024;
/// Details keep this much for as long as anything else can give way.
const USEFUL_DETAIL_BYTES: usize = 256;

/// The most bytes that one text, or one list of names, may keep.
#[derive(Clone, Copy)]
struct Allowance {
    /// For what is there to be read by people.
    details: usize,
    /// For definitions, and the names that `mine` learns from.
    data: usize,
}

impl Allowance {
    /// From the mildest to the most severe.
    fn steps() -> impl Iterator<Item = Self> {
        let halves = || (0..=RESULT_BYTES.ilog2()).rev().map(|power| 1 << power);
        let details = halves().take_while(|&bytes| bytes > USEFUL_DETAIL_BYTES);
        let data = halves().map(|data| Self { details: data.min(USEFUL_DETAIL_BYTES), data });
        details.map(|details| Self { details, data: usize::MAX }).chain(data)
    }

    fn cut(self, measurements: &mut [Measured], flags: &mut [Flag]) {
        flags.iter_mut().for_each(|flag| cut_text(&mut flag.detail, self.details));
        for Measured { measurement, detail, tests, .. } in measurements {
            detail.iter_mut().for_each(|detail| cut_text(detail, self.details));
            if let Some(tests) = tests {
                cut_list(&mut tests.failed_names, self.details);
                cut_list(&mut tests.passed_names, self.data);
            }
            for text in measurement.run.iter_mut().chain(&mut measurement.pattern) {
                cut_text(text, self.data);
            }
            if let Some(names) = &mut measurement.known_failures
                && cut_list(names, self.data)
            {
                names.push("…".to_owned());
            }
        }
    }

    fn cut_remarks(self, error: &mut Option<RunError>, others: [&mut Option<String>; 2]) {
        let message = error.iter_mut().map(|error| &mut error.message);
        message.chain(others.into_iter().flatten()).for_each(|text| cut_text(text, self.details));
    }
}

fn cut_text(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        *text = clip(text, bytes);
    }
}

/// Names stay whole, since they are compared. Returns whether any was dropped.
fn cut_list(names: &mut Vec<String>, bytes: usize) -> bool {
    let mut used = 0;
    let first_dropped = names.iter().position(|name| {
        used += name.len() + r#""","#.len();
        used > bytes
    });
    first_dropped.inspect(|&at| names.truncate(at)).is_some()
}

/// Takes bytes until there is no room for more.
struct Room(usize);

impl io::Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// JSON is measured, since it is the larger of a result's two forms.
fn cut_to_fit<T: Serialize>(value: &mut T, cut: impl Fn(&mut T, Allowance)) {
    for allowance in Allowance::steps() {
        if serde_json::to_writer(Room(MOST_BYTES), value).is_ok() {
            return;
        }
        cut(value, allowance);
    }
}

impl Execution {
    pub fn cut_to_fit(&mut self) {
        cut_to_fit(self, |it, allowance| {
            allowance.cut(&mut it.measurements, &mut it.flags);
            allowance
                .cut_remarks(&mut it.error, [&mut it.harness_version, &mut it.answering_model]);
        });
    }
}

impl RunResult {
    pub fn cut_to_fit(&mut self) {
        cut_to_fit(self, |it, allowance| {
            allowance.cut(&mut it.measurements, &mut it.flags);
            allowance
                .cut_remarks(&mut it.error, [&mut it.harness_version, &mut it.answering_model]);
            for grade in &mut it.earlier_grades {
                allowance.cut(&mut grade.measurements, &mut grade.flags);
            }
        });
    }
}
