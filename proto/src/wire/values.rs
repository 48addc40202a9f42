//! Single values: numbers, text, times and messages.

use std::{
    fmt::Display,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use prost::{
    Message,
    encoding::{WireType, decode_varint, encode_varint},
};

use super::{Read, Schema, WireError};

pub trait Value: Sized {
    const KIND: WireType = WireType::LengthDelimited;

    /// Its type's name in a .proto file.
    fn describe(schema: &mut Schema) -> &'static str;

    fn write(&self, out: &mut Vec<u8>);

    fn read(input: &mut &[u8]) -> Read<Self>;

    /// Whether proto3 leaves it out.
    fn is_zero(&self) -> bool {
        false
    }

    /// What a field that was left out stands for.
    fn absent() -> Read<Self> {
        Err(WireError::missing())
    }
}

/// Writes something with its length in front.
pub fn delimited(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.push(0);
    write(out);
    match out.len() - start - 1 {
        short @ ..128 => out[start] = short as u8,
        long => {
            let mut length = Vec::new();
            encode_varint(long as u64, &mut length);
            out.splice(start..=start, length);
        }
    }
}

fn take<'a>(input: &mut &'a [u8], length: usize) -> Read<&'a [u8]> {
    input.split_off(..length).ok_or_else(|| WireError::new("the message ends early"))
}

pub fn take_delimited<'a>(input: &mut &'a [u8]) -> Read<&'a [u8]> {
    let length = usize::read(input)?;
    take(input, length)
}

macro_rules! integers {
    ($($rust:ty: $name:literal as $wide:ty),*) => {$(
        impl Value for $rust {
            const KIND: WireType = WireType::Varint;

            fn describe(_: &mut Schema) -> &'static str {
                $name
            }

            fn write(&self, out: &mut Vec<u8>) {
                encode_varint(*self as u64, out);
            }

            fn read(input: &mut &[u8]) -> Read<Self> {
                Self::try_from(decode_varint(input)? as $wide).map_err(WireError::new)
            }

            fn is_zero(&self) -> bool {
                *self as u64 == 0
            }

            fn absent() -> Read<Self> {
                Ok(Self::default())
            }
        }
    )*};
}

integers!(bool: "bool" as u64, u8: "uint32" as u64, u32: "uint32" as u64, i32: "int32" as i64);
integers!(u64: "uint64" as u64, usize: "uint64" as u64);

impl Value for f64 {
    const KIND: WireType = WireType::SixtyFourBit;

    fn describe(_: &mut Schema) -> &'static str {
        "double"
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    /// The store's JSON has no way to hold a number that is not finite.
    fn read(input: &mut &[u8]) -> Read<Self> {
        let number = Self::from_le_bytes(take(input, 8)?.try_into().map_err(WireError::new)?);
        if number.is_finite() {
            Ok(number)
        } else {
            Err(WireError::new("it is not a finite number"))
        }
    }

    fn is_zero(&self) -> bool {
        self.to_bits() == 0
    }

    fn absent() -> Read<Self> {
        Ok(0.0)
    }
}

/// What travels as a `string`, and is checked as it arrives.
pub trait Text: Sized {
    fn write_text(&self, out: &mut Vec<u8>);

    fn from_text(text: &str) -> Result<Self, impl Display>;

    fn is_empty(&self) -> bool {
        false
    }
}

impl<T: Text> Value for T {
    fn describe(_: &mut Schema) -> &'static str {
        "string"
    }

    fn write(&self, out: &mut Vec<u8>) {
        delimited(out, |out| self.write_text(out));
    }

    fn read(input: &mut &[u8]) -> Read<Self> {
        let text = str::from_utf8(take_delimited(input)?).map_err(WireError::new)?;
        Self::from_text(text).map_err(WireError::new)
    }

    fn is_zero(&self) -> bool {
        self.is_empty()
    }

    fn absent() -> Read<Self> {
        Self::from_text("").map_err(|_| WireError::missing())
    }
}

impl Text for String {
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend(self.as_bytes());
    }

    fn from_text(text: &str) -> Result<Self, impl Display> {
        text.parse()
    }

    fn is_empty(&self) -> bool {
        self.as_str().is_empty()
    }
}

impl Text for PathBuf {
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend(self.as_os_str().as_encoded_bytes());
    }

    fn from_text(text: &str) -> Result<Self, impl Display> {
        text.parse()
    }
}

impl Value for () {
    fn describe(_: &mut Schema) -> &'static str {
        "google.protobuf.Empty"
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(0);
    }

    fn read(input: &mut &[u8]) -> Read<Self> {
        super::each_field(take_delimited(input)?, |number, _, _| {
            Err(WireError::unknown_field(number))
        })
    }
}

impl Value for Duration {
    fn describe(_: &mut Schema) -> &'static str {
        "google.protobuf.Duration"
    }

    fn write(&self, out: &mut Vec<u8>) {
        let seconds = self.as_secs().try_into().unwrap_or(i64::MAX);
        let duration = prost_types::Duration { seconds, nanos: self.subsec_nanos() as i32 };
        delimited(out, |out| duration.encode_raw(out));
    }

    fn read(input: &mut &[u8]) -> Read<Self> {
        prost_types::Duration::decode(take_delimited(input)?)?.try_into().map_err(WireError::new)
    }
}

impl Value for SystemTime {
    fn describe(_: &mut Schema) -> &'static str {
        "google.protobuf.Timestamp"
    }

    fn write(&self, out: &mut Vec<u8>) {
        delimited(out, |out| prost_types::Timestamp::from(*self).encode_raw(out));
    }

    fn read(input: &mut &[u8]) -> Read<Self> {
        const START_OF_9999: i64 = 253_370_764_800;
        let time = prost_types::Timestamp::decode(take_delimited(input)?)?;
        if !(0..START_OF_9999).contains(&time.seconds) || time.nanos < 0 {
            return Err(WireError::new("a time must lie between 1970 and 9999"));
        }
        time.try_into().map_err(WireError::new)
    }
}

/// An interval.
impl Value for [f64; 2] {
    fn describe(schema: &mut Schema) -> &'static str {
        schema.message("Interval", &[], |schema| {
            Vec::from(["low", "high"].map(|name| schema.field::<f64>(name, &[])))
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        super::fields::write_pair(&self[0], &self[1], out);
    }

    fn read(input: &mut &[u8]) -> Read<Self> {
        super::fields::read_pair::<f64, f64>(take_delimited(input)?).map(Self::from)
    }
}
