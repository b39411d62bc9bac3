//! Builds and signs an image, then verifies it as a loader would.

use ravelin_signed_image::{Builder, Error, Image, Kind, NewPart, Policy, SecretKey, sign};

fn main() -> Result<(), Error> {
    // A real key's seed comes from a random source, and stays off the device.
    let key = SecretKey::from_seed(&[7; 32]);
    let mut bytes = Builder::new("my-board", 3)
        .part(NewPart::new(Kind::APPLICATION, "blink", *b"code").load_at(0x2000_0000))
        .build()?;
    sign(&mut bytes, &key)?;

    let policy = Policy {
        board: "my-board",
        keys: &[key.public()],
        lowest_version: 2,
    };
    for (part, contents) in Image::verify(&bytes, &policy)?.parts() {
        let (name, address) = (part.name(), part.load_address());
        println!("{name}: {} bytes for {address:#x}", contents.len());
    }
    Ok(())
}
