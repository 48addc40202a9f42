//! How much of a machine one run may take.

use anyhow::{Result, ensure};
use bytesize::{ByteSize, MIB};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use thunderjar_proto::Wire;

const LEAST_MEMORY: u64 = 8 * MIB;
const FEWEST_PROCESSES: u32 = 4;

/// They hold for every phase after `setup`. A run that reaches one is flagged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For all its processes together, like `4GiB`. Default: any amount while the machine has some to spare,
    /// and then its share.
    #[serde(serialize_with = "write_size", deserialize_with = "read_size")]
    #[schemars(with = "Option<String>")]
    pub memory: Option<u64>,
    /// How many it may have at once. Default: 2000.
    pub processes: Option<u32>,
}

impl Limits {
    pub const USUAL_PROCESSES: u32 = 2000;

    /// With `others` where it sets none.
    pub fn or(self, others: Self) -> Self {
        Self {
            memory: self.memory.or(others.memory),
            processes: self.processes.or(others.processes),
        }
    }

    pub fn check(self) -> Result<()> {
        ensure!(
            self.memory.is_none_or(|bytes| bytes >= LEAST_MEMORY),
            "nothing runs in so little memory; give a size with its unit, such as \"4GiB\""
        );
        ensure!(
            self.processes.is_none_or(|count| count >= FEWEST_PROCESSES),
            "nothing runs with so few processes; give at least {FEWEST_PROCESSES}"
        );
        Ok(())
    }
}

fn write_size<S: Serializer>(bytes: &Option<u64>, to: S) -> Result<S::Ok, S::Error> {
    bytes.map(|bytes| bytes.to_string()).serialize(to)
}

fn read_size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    let parse = |text: String| {
        let invalid =
            |_| D::Error::custom(format!("{text:?} is not a size; write one like \"4GiB\""));
        text.parse().map(|ByteSize(bytes)| bytes).map_err(invalid)
    };
    Option::<String>::deserialize(from)?.map(parse).transpose()
}
