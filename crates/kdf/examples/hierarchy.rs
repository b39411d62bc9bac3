//! One secret gives each service a key, from which the service derives its own.

use ravelin_kdf::{derive_sha256, derive_sha512};

fn main() {
    let device_secret = [7; 32];
    let service_key = |name: &[u8]| derive_sha512::<32>(&device_secret, b"service\0", &[name]);
    let [vault, logger] = [service_key(b"vault"), service_key(b"logger")];

    let file_key = |service: &[u8; 32]| derive_sha256(service, b"file", &[&1_u32.to_le_bytes()]);
    assert_ne!(file_key(&vault), file_key(&logger));
}
