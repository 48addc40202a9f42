use std::{collections::HashSet, env, error::Error, fs, path::PathBuf};

use prost::Message;
use prost_types::field_descriptor_proto::Type;

const MODEL: &str = "thunderjar/v2/model.proto";
const SERVICES: [&str; 3] =
    ["thunderjar/v2/blobs.proto", "thunderjar/v2/client.proto", "thunderjar/v2/worker.proto"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=thunderjar");
    let mut descriptors = protox::compile(SERVICES, ["."])?;
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;

    // The model's messages have their Rust types already. On the wire a nested message and `bytes`
    // are the same, so requests hand them over unread, for `Wire::from_wire`.
    let model = descriptors.file.iter().filter(|file| file.name() == MODEL);
    let messages = model.flat_map(|file| &file.message_type);
    let names: HashSet<_> = messages.map(|it| format!(".thunderjar.v2.{}", it.name())).collect();
    descriptors.file.retain(|file| SERVICES.contains(&file.name()));
    let messages = descriptors.file.iter_mut().flat_map(|file| &mut file.message_type);
    for field in messages.flat_map(|message| &mut message.field) {
        if field.type_name.take_if(|name| names.contains(name)).is_some() {
            field.set_type(Type::Bytes);
        }
    }
    tonic_prost_build::configure().bytes(".").compile_fds(descriptors)?;
    Ok(())
}
