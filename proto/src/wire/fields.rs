//! The fields of a message: required, optional, repeated or a map.

use std::collections::{BTreeMap, BTreeSet};

use prost::encoding::{WireType, check_wire_type, decode_key, encode_key};

use super::{Read, Schema, Value, WireError, delimited, schema::Label, take_delimited};

pub trait Field: Sized {
    /// What has arrived of it so far.
    type Parts: Default;

    fn describe(schema: &mut Schema) -> (Label, &'static str);

    fn write(&self, number: u32, out: &mut Vec<u8>);

    fn merge(parts: &mut Self::Parts, kind: WireType, input: &mut &[u8]) -> Read<()>;

    fn finish(parts: Self::Parts) -> Read<Self>;
}

/// `read` gets each field's number and kind, and takes its value from the input.
pub fn each_field<'a>(
    mut input: &'a [u8],
    mut read: impl FnMut(u32, WireType, &mut &'a [u8]) -> Read<()>,
) -> Read<()> {
    while !input.is_empty() {
        let (number, kind) = decode_key(&mut input)?;
        read(number, kind, &mut input)?;
    }
    Ok(())
}

pub fn write_field<T: Value>(value: &T, number: u32, out: &mut Vec<u8>) {
    encode_key(number, T::KIND, out);
    value.write(out);
}

pub fn read_field<T: Value>(kind: WireType, input: &mut &[u8]) -> Read<T> {
    check_wire_type(T::KIND, kind)?;
    T::read(input)
}

pub fn write_message(number: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    encode_key(number, WireType::LengthDelimited, out);
    delimited(out, write);
}

pub fn read_message<'a>(kind: WireType, input: &mut &'a [u8]) -> Read<&'a [u8]> {
    check_wire_type(WireType::LengthDelimited, kind)?;
    take_delimited(input)
}

/// A message of two fields, as a map's entry is.
pub(super) fn write_pair(first: &impl Value, second: &impl Value, out: &mut Vec<u8>) {
    delimited(out, |out| {
        write_field(first, 1, out);
        write_field(second, 2, out);
    });
}

pub(super) fn read_pair<A: Value, B: Value>(bytes: &[u8]) -> Read<(A, B)> {
    let (mut first, mut second) = (None, None);
    each_field(bytes, |number, kind, input| match number {
        1 => A::merge(&mut first, kind, input),
        2 => B::merge(&mut second, kind, input),
        _ => Err(WireError::unknown_field(number)),
    })?;
    Ok((A::finish(first)?, B::finish(second)?))
}

impl<T: Value> Field for T {
    type Parts = Option<T>;

    fn describe(schema: &mut Schema) -> (Label, &'static str) {
        (Label::Plain, <T as Value>::describe(schema))
    }

    fn write(&self, number: u32, out: &mut Vec<u8>) {
        if !self.is_zero() {
            write_field(self, number, out);
        }
    }

    fn merge(parts: &mut Option<T>, kind: WireType, input: &mut &[u8]) -> Read<()> {
        read_field(kind, input).map(|value| *parts = Some(value))
    }

    fn finish(parts: Option<T>) -> Read<Self> {
        parts.map_or_else(T::absent, Ok)
    }
}

impl<T: Value> Field for Option<T> {
    type Parts = Self;

    fn describe(schema: &mut Schema) -> (Label, &'static str) {
        (Label::Optional, <T as Value>::describe(schema))
    }

    fn write(&self, number: u32, out: &mut Vec<u8>) {
        self.iter().for_each(|value| write_field(value, number, out));
    }

    fn merge(parts: &mut Self, kind: WireType, input: &mut &[u8]) -> Read<()> {
        T::merge(parts, kind, input)
    }

    fn finish(parts: Self) -> Read<Self> {
        Ok(parts)
    }
}

macro_rules! repeated {
    ($list:ident $(, $bound:ident)?) => {
        impl<T: Value $(+ $bound)?> Field for $list<T> {
            type Parts = Self;

            fn describe(schema: &mut Schema) -> (Label, &'static str) {
                (Label::Repeated, <T as Value>::describe(schema))
            }

            fn write(&self, number: u32, out: &mut Vec<u8>) {
                self.iter().for_each(|value| write_field(value, number, out));
            }

            fn merge(parts: &mut Self, kind: WireType, input: &mut &[u8]) -> Read<()> {
                if kind == T::KIND {
                    return T::read(input).map(|value| parts.extend([value]));
                }
                // Numbers may come packed.
                let mut packed = read_message(kind, input)?;
                while !packed.is_empty() {
                    parts.extend([T::read(&mut packed)?]);
                }
                Ok(())
            }

            fn finish(parts: Self) -> Read<Self> {
                Ok(parts)
            }
        }
    };
}

repeated!(Vec);
repeated!(BTreeSet, Ord);

/// An empty list arrives as none.
impl<T: Value> Field for Option<Vec<T>> {
    type Parts = Vec<T>;

    fn describe(schema: &mut Schema) -> (Label, &'static str) {
        Vec::<T>::describe(schema)
    }

    fn write(&self, number: u32, out: &mut Vec<u8>) {
        self.iter().for_each(|list| list.write(number, out));
    }

    fn merge(parts: &mut Vec<T>, kind: WireType, input: &mut &[u8]) -> Read<()> {
        Vec::<T>::merge(parts, kind, input)
    }

    fn finish(parts: Vec<T>) -> Read<Self> {
        Ok(Some(parts).filter(|list| !list.is_empty()))
    }
}

impl<K: Value + Ord, V: Value> Field for BTreeMap<K, V> {
    type Parts = Self;

    fn describe(schema: &mut Schema) -> (Label, &'static str) {
        (Label::MapFrom(<K as Value>::describe(schema)), <V as Value>::describe(schema))
    }

    fn write(&self, number: u32, out: &mut Vec<u8>) {
        for (key, value) in self {
            encode_key(number, WireType::LengthDelimited, out);
            write_pair(key, value, out);
        }
    }

    fn merge(parts: &mut Self, kind: WireType, input: &mut &[u8]) -> Read<()> {
        read_pair(read_message(kind, input)?).map(|entry| parts.extend([entry]))
    }

    fn finish(parts: Self) -> Read<Self> {
        Ok(parts)
    }
}
