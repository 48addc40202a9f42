//! Times as RFC 3339 in UTC, to the millisecond, for `#[serde(with)]`.

use std::time::SystemTime;

pub use humantime_serde::deserialize;

pub fn serialize<S: serde::Serializer>(
    time: &SystemTime,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(*time))
}
