//! Times as RFC 3339 in UTC, to the millisecond, for `#[serde(with)]`.

use std::time::SystemTime;

use serde::{Deserialize, de::Error};

/// Takes any offset from UTC. humantime would drop one that follows a fraction of a second.
pub fn deserialize<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<SystemTime, D::Error> {
    let time = jiff::Timestamp::deserialize(deserializer)?;
    let time = SystemTime::try_from(time).map_err(D::Error::custom)?;
    if time < SystemTime::UNIX_EPOCH {
        Err(D::Error::custom("a time before 1970 cannot be right"))
    } else {
        Ok(time)
    }
}

pub fn serialize<S: serde::Serializer>(
    time: &SystemTime,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(*time))
}
