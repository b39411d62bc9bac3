//! The commands, from the caller's side.

use alloc::vec::Vec;

use ravelin_ta::{Error, Link, Parameter, Parameters};
use zerocopy::FromBytes;

use crate::keys::{MOST_SLOTS, Token};
use crate::pins::{Id, MOST_PINS, Pin, image_name};
use crate::pkcs11::Point;
use crate::{Digest, Pcrs};

/// The commands. Each but the last takes a value whose first number is its argument, two inputs and an output.
pub mod command {
    /// Gives every PCR.
    pub const READ: u32 = 0;
    /// Takes a PCR's number, a digest and a name, and gives the PCR.
    pub const EXTEND: u32 = 1;
    /// Gives the event log.
    pub const LOG: u32 = 2;
    /// Takes a number, and gives that many random bytes.
    pub const RANDOM: u32 = 3;
    /// Takes a mask of PCRs and data, and gives a blob.
    pub const SEAL: u32 = 4;
    /// Takes a blob, and gives its data.
    pub const UNSEAL: u32 = 5;
    /// Takes a blob and an update, and gives a blob.
    pub const RESEAL: u32 = 6;
    /// Gives the public key that signs quotes.
    pub const IDENTITY: u32 = 7;
    /// Takes a nonce, and gives a quote.
    pub const QUOTE: u32 = 8;
    /// Takes 1 to read secure storage too, or 0, and gives the pins.
    pub const PINS: u32 = 9;
    /// Takes a pin's id and a name.
    pub const NAME_PIN: u32 = 10;
    /// Takes a pin's id.
    pub const FORGET_PIN: u32 = 11;
    /// Writes the pins to secure storage.
    pub const SAVE_PINS: u32 = 12;
    /// Takes the first 8 bytes of an image's PCR 6, and saves the pins as waived for it.
    pub const WAIVE_PINS: u32 = 13;
    /// Gives the PKCS#11 tokens that the TPM has set up.
    pub const TOKENS: u32 = 14;
    /// Takes a user's id and a name, and makes a key.
    pub const MAKE_KEY: u32 = 15;
    /// Takes a nonce, and a key with its voucher, and gives a quote.
    pub const QUOTE_KEY: u32 = 16;
    /// Gives one byte: whether the TPM 2.0 has a stored record.
    pub const HAS_TPM2_RECORD: u32 = 17;
    /// For root only, and unlike the others takes just two buffers: a TPM 2.0 command, and room for
    /// [any response](crate::tpm2::LARGEST_MESSAGE).
    pub const TPM2: u32 = 18;
}

/// A session with the TA.
pub trait Transport {
    /// Why a call fails. It takes the TA's own codes.
    type Error: From<Error>;

    /// Runs a command, and returns its output, which has at most `room` bytes.
    fn call(
        &mut self,
        command: u32,
        number: u32,
        inputs: [&[u8]; 2],
        room: usize,
    ) -> Result<Vec<u8>, Self::Error>;
}

impl Transport for Link {
    type Error = Error;

    fn call(
        &mut self,
        command: u32,
        number: u32,
        [first, second]: [&[u8]; 2],
        room: usize,
    ) -> Result<Vec<u8>, Error> {
        let mut answer = Vec::new();
        answer
            .try_reserve_exact(room)
            .or(Err(Error::OUT_OF_MEMORY))?;
        answer.resize(room, 0);
        let (value, output) = (Parameter::Value(number, 0), Parameter::Output(&mut answer));
        let mut parameters = Parameters::new([
            value,
            Parameter::Input(first),
            Parameter::Input(second),
            output,
        ]);
        self.invoke(command, &mut parameters)?;
        let length = parameters.output(3)?.len();
        answer.truncate(length);
        Ok(answer)
    }
}

#[cfg(target_os = "linux")]
impl Transport for ravelin_tee_client::Session {
    type Error = ravelin_tee_client::Error;

    fn call(
        &mut self,
        command: u32,
        number: u32,
        inputs: [&[u8]; 2],
        room: usize,
    ) -> Result<Vec<u8>, Self::Error> {
        use ravelin_tee_client::Parameter::{Input, Output, Value};
        let (mut answer, [first, second]) = (alloc::vec![0; room], inputs.map(Input));
        let answers = self.invoke(
            command,
            [Value(number, 0), first, second, Output(&mut answer)],
        )?;
        answer.truncate(answers.length(3));
        Ok(answer)
    }
}

/// The micro-TPM, over a session with [`UUID`](crate::UUID).
#[derive(Debug)]
pub struct Client<T>(pub T);

impl<T: Transport> Client<T> {
    /// Every PCR.
    pub fn read(&mut self) -> Result<Pcrs, T::Error> {
        self.fixed(command::READ, 0, [&[]; 2])
    }

    /// Extends a PCR that is not the boot's, and returns its new value. The name is for the log.
    pub fn extend(&mut self, pcr: u32, digest: &Digest, name: &str) -> Result<Digest, T::Error> {
        self.fixed(command::EXTEND, pcr, [digest, name.as_bytes()])
    }

    /// The event log, for [`Events`](crate::Events).
    pub fn log(&mut self) -> Result<Vec<u8>, T::Error> {
        self.0.call(command::LOG, 0, [&[]; 2], crate::LARGEST_LOG)
    }

    /// This many random bytes.
    pub fn random(&mut self, count: u32) -> Result<Vec<u8>, T::Error> {
        let room = crate::LARGEST_DATA.min(count as usize);
        self.0.call(command::RANDOM, count, [&[]; 2], room)
    }

    /// A blob that opens only on this device, for this client's login, and as `mask` says. That is
    /// usually [`SIGNER`](crate::SIGNER). Any PCRs in it must keep their present values, and boot PCRs
    /// make a [pin](crate::pins). Once the TEE has been restarted, it gives `BAD_STATE` for any PCR
    /// that is not the boot's.
    pub fn seal(&mut self, mask: u32, data: &[u8]) -> Result<Vec<u8>, T::Error> {
        let room = data.len() + crate::sealed::OVERHEAD;
        self.0.call(command::SEAL, mask, [data, &[]], room)
    }

    /// A blob's data. It gives `BAD_FORMAT` for what is no blob, `MAC_INVALID` for one that is
    /// damaged or another's, and `ACCESS_DENIED` if the PCRs differ or its binding
    /// refuses this image.
    pub fn unseal(&mut self, blob: &[u8]) -> Result<Vec<u8>, T::Error> {
        self.0.call(command::UNSEAL, 0, [blob, &[]], blob.len())
    }

    /// A blob that opens under this boot and under `update`, from one that opens now. The
    /// original's pin passes to it.
    ///
    /// `update` is the first [`HEAD_SIZE`](crate::HEAD_SIZE) bytes of a signed image. The card's
    /// trusted keys must follow, or with no card the running image's key list, if it has one.
    /// It gives the errors of [`Self::unseal`],
    /// `SIGNATURE_INVALID` unless a key of that list, or else the running image's signer, signed the
    /// update, and `SECURITY` if it is older, for another board, or no longer a production build.
    pub fn reseal(&mut self, blob: &[u8], update: &[u8]) -> Result<Vec<u8>, T::Error> {
        let room = blob.len() + crate::sealed::OVERHEAD;
        self.0.call(command::RESEAL, 0, [blob, update], room)
    }

    /// The Ed25519 key that checks this device's quotes.
    pub fn identity(&mut self) -> Result<[u8; 32], T::Error> {
        self.fixed(command::IDENTITY, 0, [&[]; 2])
    }

    /// A [quote](crate::quote) over the nonce.
    pub fn quote(&mut self, nonce: &[u8]) -> Result<Vec<u8>, T::Error> {
        self.0
            .call(command::QUOTE, 0, [nonce, &[]], crate::quote::LARGEST)
    }

    /// A quote that also vouches for a key of [`Self::make_key`], whose `CKA_ID` is its voucher.
    /// Any other key gives `MAC_INVALID`.
    pub fn quote_key(
        &mut self,
        nonce: &[u8],
        key: &Point,
        voucher: &[u8],
    ) -> Result<Vec<u8>, T::Error> {
        let inputs = [nonce, &[key, voucher].concat()];
        (self.0).call(command::QUOTE_KEY, 0, inputs, crate::quote::LARGEST)
    }

    /// Has the PKCS#11 TA make a P-256 key in the token of a Linux user, unless one there has this
    /// name. The client must be that user or root. It waits for a supplicant, and gives
    /// `ITEM_NOT_FOUND` if there is no such TA, that TA's own codes, and those of [`crate::keys`].
    pub fn make_key(&mut self, user: u32, name: &str) -> Result<(), T::Error> {
        self.fixed(command::MAKE_KEY, user, [name.as_bytes(), &[]])
    }

    /// The tokens that hold those keys. It mends any whose last change was cut short, and waits for
    /// a supplicant.
    pub fn tokens(&mut self) -> Result<Vec<Token>, T::Error> {
        let room = MOST_SLOTS as usize * size_of::<Token>();
        let bytes = self.0.call(command::TOKENS, 0, [&[]; 2], room)?;
        let tokens = <[Token]>::ref_from_bytes(&bytes).or(Err(Error::COMMUNICATION))?;
        Ok(tokens.to_vec())
    }

    /// The pins that only the TA's memory holds: this client's, or for root all of them.
    pub fn unsaved_pins(&mut self) -> Result<Vec<Pin>, T::Error> {
        self.list_pins(0)
    }

    /// Those, and the ones in secure storage. It waits for a supplicant.
    pub fn pins(&mut self) -> Result<Vec<Pin>, T::Error> {
        self.list_pins(1)
    }

    /// Names the pin of a blob that was just sealed or opened, in up to
    /// [`LONGEST_NAME`](crate::LONGEST_NAME) bytes with no control characters.
    pub fn name_pin(&mut self, id: &Id, name: &str) -> Result<(), T::Error> {
        self.fixed(command::NAME_PIN, 0, [id, name.as_bytes()])
    }

    /// Drops a pin, if this client sealed its blob or is root. Opening the blob brings it back.
    pub fn forget_pin(&mut self, id: &Id) -> Result<(), T::Error> {
        self.fixed(command::FORGET_PIN, 0, [id, &[]])
    }

    /// Makes all changes to the pins outlast this boot. It waits for a supplicant.
    pub fn save_pins(&mut self) -> Result<(), T::Error> {
        self.fixed(command::SAVE_PINS, 0, [&[]; 2])
    }

    /// Saves the pins, and records that root accepts their loss under the image with these PCRs.
    pub fn waive_pins(&mut self, image: &Pcrs) -> Result<(), T::Error> {
        self.fixed(command::WAIVE_PINS, 0, [&image_name(image), &[]])
    }

    /// Whether the TPM 2.0 has ever been used for more than PCRs and random numbers. It waits for a
    /// supplicant.
    pub fn has_tpm2_record(&mut self) -> Result<bool, T::Error> {
        Ok(self.fixed::<u8>(command::HAS_TPM2_RECORD, 0, [&[]; 2])? != 0)
    }

    fn list_pins(&mut self, stored: u32) -> Result<Vec<Pin>, T::Error> {
        let room = (MOST_PINS + 1) * size_of::<Pin>();
        let bytes = self.0.call(command::PINS, stored, [&[]; 2], room)?;
        let pins = <[Pin]>::ref_from_bytes(&bytes).or(Err(Error::COMMUNICATION))?;
        Ok(pins.to_vec())
    }

    fn fixed<V: FromBytes>(
        &mut self,
        command: u32,
        number: u32,
        inputs: [&[u8]; 2],
    ) -> Result<V, T::Error> {
        let bytes = self.0.call(command, number, inputs, size_of::<V>())?;
        Ok(V::read_from_bytes(&bytes).or(Err(Error::COMMUNICATION))?)
    }
}
