//! The TA's entry points. Each session has an instance of its own, and opens one store.

#![no_std]
#![no_main]

extern crate alloc;

mod objects;

use alloc::vec::Vec;

use ravelin_encfs::anchors::Anchors;
use ravelin_encfs::protocol::{LONGEST_MESSAGE, Policy, Seal, command};
use ravelin_encfs::{Cipher, keys};
use ravelin_ta::{Error, Link, Parameters, Result, TrustedApp, system};
use ravelin_utpm::Client;
use ravelin_utpm::sealed::Blob;
use zerocopy::IntoBytes;

/// Room for an image's head and a key list.
const LONGEST_INPUT: usize = 2 * ravelin_utpm::HEAD_SIZE;

const _: () = assert!(Policy::SIGNER == ravelin_utpm::SIGNER);

struct Tee;

fn utpm() -> Result<Client<Link>> {
    Link::open(ravelin_utpm::UUID).map(Client)
}

impl keys::Device for Tee {
    fn random(&mut self, bytes: &mut [u8]) -> Result {
        system::random(bytes)
    }

    fn unique_key(&mut self) -> Result<[u8; 32]> {
        system::unique_key(b"recovery 1")
    }

    fn seal(&mut self, pcrs: u32, data: &[u8]) -> Result<Vec<u8>> {
        utpm()?.seal(pcrs, data)
    }

    fn unseal(&mut self, blob: &[u8]) -> Result<Vec<u8>> {
        utpm()?.unseal(blob)
    }

    fn reseal(&mut self, blob: &[u8], image: &[u8]) -> Result<Vec<u8>> {
        utpm()?.reseal(blob, image)
    }

    fn forget_pin(&mut self, blob: &[u8]) {
        // A pin that stays only makes `ravelin update` ask for more than it must.
        let _ = Blob::parse(blob).and_then(|blob| utpm()?.forget_pin(&blob.id()));
    }
}

struct App {
    cipher: Option<Cipher>,
    /// A message is worked on here, where Linux cannot change it half way.
    message: Vec<u8>,
}

impl App {
    fn crypt(&mut self, command: u32, parameters: &mut Parameters) -> Result {
        let cipher = self.cipher.as_mut().ok_or(Error::BAD_STATE)?;
        let (buffer, (length, count)) = (parameters.output(0)?, parameters.value(1)?);
        let (length, count) = (length as usize, count as usize);
        let message = self.message.get_mut(..length).ok_or(Error::EXCESS_DATA)?;
        if buffer.len() != count * (length + size_of::<Seal>()) {
            return Err(Error::BAD_PARAMETERS);
        }
        for index in 0..count {
            let seal_at = count * length + index * size_of::<Seal>();
            buffer.read(index * length, message)?;
            if command == command::ENCRYPT {
                buffer.write(seal_at, cipher.encrypt(message)?.as_bytes())?;
            } else {
                let mut seal = Seal::default();
                buffer.read(seal_at, seal.as_mut_bytes())?;
                cipher.decrypt(message, &seal)?;
            }
            buffer.write(index * length, message)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn manage(&mut self, command: u32, parameters: &mut Parameters) -> Result {
        let input = |index| match parameters.input(index)? {
            buffer if buffer.len() > LONGEST_INPUT => Err(Error::EXCESS_DATA),
            buffer => buffer.to_vec(),
        };
        let (record, second) = (input(0)?, input(1)?);
        let anchors = || Anchors::new(objects::Storage, &system::client()?);
        let store = self
            .cipher
            .as_ref()
            .map(Cipher::store_id)
            .ok_or(Error::BAD_PARAMETERS);
        let answer = match command {
            command::CREATE => keys::create(&mut Tee, &record)?,
            command::OPEN => {
                self.cipher = Some(keys::open(&mut Tee, &record)?);
                Vec::new()
            }
            command::RESEAL => keys::reseal(&mut Tee, &record, &second)?,
            command::REQUEST => keys::request(&mut Tee, &record)?,
            command::RECOVER => keys::recover(&mut Tee, &record)?,
            command::DEVICE_KEY => keys::device_key(&mut Tee)?.to_vec(),
            command::HAS_STORAGE => [u8::from(system::storage()? != system::Storage::None)].into(),
            command::READ_ANCHOR => anchors()?.read(&store?)?.as_bytes().to_vec(),
            command::WRITE_ANCHOR => anchors()?
                .write(&store?, &record, &second)
                .and(Ok(Vec::new()))?,
            command::FORGET_ANCHOR => anchors()?.forget(&store?).and(Ok(Vec::new()))?,
            command::FORGET_ANCHORS => anchors()?.forget_all().and(Ok(Vec::new()))?,
            _ => return Err(Error::NOT_SUPPORTED),
        };
        parameters.reply(2, &answer)
    }
}

impl TrustedApp for App {
    type Session = ();
    const HEAP_SIZE: usize = 96 << 10;

    fn create() -> Result<Self> {
        Ok(Self {
            cipher: None,
            message: alloc::vec![0; LONGEST_MESSAGE],
        })
    }

    fn open_session(&mut self, _: &mut Parameters) -> Result {
        Ok(())
    }

    fn invoke(&mut self, _: &mut (), command: u32, parameters: &mut Parameters) -> Result {
        match command {
            command::ENCRYPT | command::DECRYPT => self.crypt(command, parameters),
            _ => self.manage(command, parameters),
        }
    }
}

ravelin_ta::trusted_app!(App, ravelin_encfs::protocol::NAME);
