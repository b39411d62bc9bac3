//! `encfs-pair tee|native STORE DIR` serves an empty STORE under a key that it does not keep. One
//! program does both, so they differ only in where the cipher runs.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ravelin_encfs::protocol::{Policy, Seal, UUID, command};
use ravelin_encfs_linux::{Cipher, Directory, Mount, TrustedApp, Volume, damaged};
use ravelin_tee_client::{Context, Login};
use zerocopy::IntoBytes;

struct Native(ravelin_encfs::Cipher);

impl Cipher for Native {
    fn encrypt(&mut self, messages: &mut [u8], seals: &mut [Seal]) -> io::Result<()> {
        for (message, seal) in messages.chunks_mut(messages.len() / seals.len()).zip(seals) {
            *seal = self
                .0
                .encrypt(message)
                .or(Err(io::ErrorKind::InvalidInput))?;
        }
        Ok(())
    }

    fn decrypt(&mut self, messages: &mut [u8], seals: &[Seal]) -> io::Result<()> {
        let mut pairs = messages.chunks_mut(messages.len() / seals.len()).zip(seals);
        pairs.try_for_each(|(message, seal)| self.0.decrypt(message, seal).map_err(|_| damaged()))
    }
}

fn cipher(place: &str) -> Result<Box<dyn Cipher>, Box<dyn Error>> {
    if place == "native" {
        let mut key = [0; 32];
        File::open("/dev/urandom")?.read_exact(&mut key)?;
        return Ok(Box::new(Native(ravelin_encfs::Cipher::new(&key, [0; 16]))));
    }
    let app = TrustedApp::new(Context::open()?.session(UUID, Login::Public)?)?;
    let header = app.call(command::CREATE, [Policy::new(0, None).as_bytes(), &[]])?;
    app.call(command::OPEN, [&header, &[]])?;
    Ok(Box::new(app))
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, place, store, directory] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: encfs-pair tee|native STORE DIR".into());
    };
    let store = Directory::open(Path::new(store))?;
    let volume = Volume::open(Box::new(store.try_clone()?), cipher(place)?)?;
    Ok(Mount::new(volume, store, place, Path::new(directory))?
        .serve(|_, error| eprintln!("{error}"))?)
}
