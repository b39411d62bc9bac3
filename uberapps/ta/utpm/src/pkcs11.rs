//! As much of the protocol of OP-TEE's PKCS#11 TA as P-256 keys need. Its numbers are those of
//! `pkcs11_ta.h`.

use alloc::boxed::Box;
use alloc::vec::Vec;

use ravelin_ta::{Error, Link, Parameter, Parameters, Uuid};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// The TA's name.
pub const UUID: Uuid = Uuid::from_text("fd02c9da-306c-48c7-a49c-bbd827ae86ee");

/// A P-256 public key, as an uncompressed SEC 1 point.
pub type Point = [u8; 65];

/// PKCS#11's result codes, which this module gives as errors of their own numbers.
pub mod code {
    use ravelin_ta::Error;

    /// There is no such slot.
    pub const SLOT_ID_INVALID: Error = Error::new(0x3);
    /// The TA's heap is full.
    pub const DEVICE_MEMORY: Error = Error::new(0x31);
    /// The token belongs to another login.
    pub const PIN_INCORRECT: Error = Error::new(0xa0);
    /// A token cannot be initialised while it has a session.
    pub const SESSION_EXISTS: Error = Error::new(0xb6);
}

/// Attributes' numbers, and their values. Each is named as in PKCS#11.
#[allow(missing_docs)]
pub mod attribute {
    pub const CLASS: u32 = 0x0;
    pub const TOKEN: u32 = 0x1;
    pub const PRIVATE: u32 = 0x2;
    pub const LABEL: u32 = 0x3;
    pub const ID: u32 = 0x102;
    pub const SENSITIVE: u32 = 0x103;
    pub const SIGN: u32 = 0x108;
    pub const VERIFY: u32 = 0x10a;
    pub const EXTRACTABLE: u32 = 0x162;
    pub const LOCAL: u32 = 0x163;
    pub const NEVER_EXTRACTABLE: u32 = 0x164;
    pub const ALWAYS_SENSITIVE: u32 = 0x165;
    pub const MODIFIABLE: u32 = 0x170;
    pub const COPYABLE: u32 = 0x171;
    pub const EC_PARAMS: u32 = 0x180;
    pub const EC_POINT: u32 = 0x181;

    pub const TRUE: &[u8] = &[1];
    pub const FALSE: &[u8] = &[0];
    pub const PUBLIC_KEY: &[u8] = &2_u32.to_le_bytes();
    pub const PRIVATE_KEY: &[u8] = &3_u32.to_le_bytes();
    /// The curve's object identifier, in DER.
    pub const P256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
}

mod command {
    pub const TOKEN_INFO: u32 = 3;
    pub const OPEN_SESSION: u32 = 6;
    pub const INIT_TOKEN: u32 = 10;
    pub const INIT_PIN: u32 = 11;
    pub const LOGIN: u32 = 13;
    pub const DESTROY_OBJECT: u32 = 16;
    pub const SIGN_INIT: u32 = 25;
    pub const SIGN: u32 = 31;
    pub const FIND_OBJECTS_INIT: u32 = 34;
    pub const FIND_OBJECTS: u32 = 35;
    pub const FIND_OBJECTS_FINAL: u32 = 36;
    pub const GET_ATTRIBUTE_VALUE: u32 = 38;
    pub const COPY_OBJECT: u32 = 40;
    pub const GENERATE_KEY_PAIR: u32 = 50;
}

const EC_KEY_PAIR_GEN: u32 = 0x1040;
const ECDSA: u32 = 0x1041;
/// `CKF_RW_SESSION | CKF_SERIAL_SESSION`.
const READ_WRITE: u32 = 0b110;
/// The most objects that one search gives.
const MOST_FOUND: usize = 256;

/// Attributes, with their values.
pub type Template<'a> = &'a [(u32, &'a [u8])];

/// A session with the TA.
pub trait Port {
    /// Why a call fails.
    type Error;

    /// Runs a command, and returns the length of its output. `control` holds its arguments, and
    /// then starts with its result code. An empty `input` or `output` is no parameter.
    fn call(
        &mut self,
        command: u32,
        control: &mut [u8],
        input: &[u8],
        output: &mut [u8],
    ) -> Result<usize, Self::Error>;
}

impl Port for Link {
    type Error = Error;

    fn call(
        &mut self,
        command: u32,
        control: &mut [u8],
        input: &[u8],
        output: &mut [u8],
    ) -> Result<usize, Error> {
        let input = match input {
            [] => Parameter::None,
            input => Parameter::Input(input),
        };
        let output = match output {
            [] => Parameter::None,
            output => Parameter::Output(output),
        };
        let mut parameters =
            Parameters::new([Parameter::InOut(control), input, output, Parameter::None]);
        self.invoke(command, &mut parameters)?;
        Ok(parameters.output(2).map_or(0, |output| output.len()))
    }
}

#[cfg(target_os = "linux")]
impl Port for ravelin_tee_client::Session {
    type Error = ravelin_tee_client::Error;

    fn call(
        &mut self,
        command: u32,
        control: &mut [u8],
        input: &[u8],
        output: &mut [u8],
    ) -> Result<usize, Self::Error> {
        use ravelin_tee_client::Parameter;
        let mut shared = self.context().allocate(control.len())?;
        shared.copy_from_slice(control);
        let input = match input {
            [] => Parameter::None,
            input => Parameter::Input(input),
        };
        let output = match output {
            [] => Parameter::None,
            output => Parameter::Output(output),
        };
        let answers = self.invoke(command, [Parameter::Shared(shared.region()), input, output])?;
        control.copy_from_slice(&shared);
        Ok(answers.length(2))
    }
}

/// `struct pkcs11_token_info`.
#[derive(Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct TokenInfo {
    /// Its label, padded with spaces.
    pub label: [u8; 32],
    _names: [u8; 64],
    flags: U32,
    _limits: [u8; 60],
}

impl TokenInfo {
    /// Whether someone has set it up.
    pub fn is_initialized(&self) -> bool {
        self.flags.get() & 1 << 10 != 0
    }

    /// Whether it knows its users by their TEE logins. It then has no PIN, and counts no failures.
    pub fn uses_logins(&self) -> bool {
        self.flags.get() & 1 << 8 != 0
    }

    /// Whether it has a user yet.
    pub fn has_user(&self) -> bool {
        self.flags.get() & 1 << 3 != 0
    }
}

/// Who logs in to a token.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// The security officer, who chooses its user, and may erase it.
    Officer = 0,
    /// The user, who alone sees its private objects.
    User = 1,
}

/// A client of the TA, with no PKCS#11 session.
pub struct Module<E>(pub Box<dyn Port<Error = E>>);

impl<E: From<Error>> Module<E> {
    /// What is in a slot.
    pub fn token_info(&mut self, slot: u32) -> Result<TokenInfo, E> {
        let mut info = TokenInfo::new_zeroed();
        self.call(command::TOKEN_INFO, words(&[slot]), &[], &mut info)?;
        Ok(info)
    }

    /// Sets up an empty token, with this client's login as its officer.
    pub fn init_token(&mut self, slot: u32, label: &[u8; 32]) -> Result<(), E> {
        let control = [&words(&[slot, 0])[..], label].concat();
        self.call(command::INIT_TOKEN, control, &[], &mut ())?;
        Ok(())
    }

    /// Opens a session with a slot's token.
    pub fn open(mut self, slot: u32) -> Result<Session<E>, E> {
        let (control, mut handle) = (words(&[slot, READ_WRITE]), 0);
        self.call(command::OPEN_SESSION, control, &[], &mut handle)?;
        Ok(Session {
            module: self,
            handle,
        })
    }

    fn call(
        &mut self,
        command: u32,
        mut control: Vec<u8>,
        input: &[u8],
        output: &mut (impl FromBytes + IntoBytes + ?Sized),
    ) -> Result<usize, E> {
        let length = (self.0).call(command, &mut control, input, output.as_mut_bytes())?;
        let (code, _) = u32::read_from_prefix(&control).or(Err(Error::COMMUNICATION))?;
        Error::check(code)?;
        Ok(length)
    }
}

/// A session with one token. Dropping it logs out, and destroys its session objects.
pub struct Session<E> {
    module: Module<E>,
    handle: u32,
}

impl<E: From<Error>> Session<E> {
    /// Logs in with no PIN, to a token that [uses logins](TokenInfo::uses_logins).
    pub fn login(&mut self, role: Role) -> Result<(), E> {
        self.call(command::LOGIN, &words(&[role as u32, 0]), &mut ())
    }

    /// As the officer, makes a login the user: `user:UUID`, or no text for this client's own.
    pub fn set_user(&mut self, login: &str) -> Result<(), E> {
        let arguments = [&words(&[login.len() as u32]), login.as_bytes()].concat();
        self.call(command::INIT_PIN, &arguments, &mut ())
    }

    /// The objects that match.
    pub fn find(&mut self, template: Template) -> Result<Vec<u32>, E> {
        self.call(command::FIND_OBJECTS_INIT, &encode(template), &mut ())?;
        let (control, mut found) = (words(&[self.handle]), alloc::vec![0; MOST_FOUND]);
        let length = (self.module).call(command::FIND_OBJECTS, control, &[], &mut found[..])?;
        found.truncate(length / size_of::<u32>());
        self.call(command::FIND_OBJECTS_FINAL, &[], &mut ())?;
        Ok(found)
    }

    /// One attribute of an object, or `None` if it has over `room` bytes.
    pub fn get(&mut self, object: u32, attribute: u32, room: usize) -> Result<Option<Vec<u8>>, E> {
        /// The template's head and the attribute's, which ends with the value's length.
        type Heads = [u32; 4];
        let mut ask = |room| -> Result<(usize, Vec<u8>), E> {
            let mut template = encode(&[(attribute, &alloc::vec![0; room])]);
            let arguments = [&words(&[object])[..], &template].concat();
            self.call(command::GET_ATTRIBUTE_VALUE, &arguments, &mut template[..])?;
            let ([.., length], value) =
                Heads::read_from_prefix(&template).or(Err(Error::COMMUNICATION))?;
            Ok((length as usize, value.to_vec()))
        };
        match ask(0)? {
            (length, _) if length > room => Ok(None),
            (length, _) => Ok(Some(ask(length)?.1)),
        }
    }

    /// A public key's point, if it is of P-256's size.
    pub fn point(&mut self, public: u32) -> Result<Option<Point>, E> {
        /// The point is in an OCTET STRING.
        const HEAD: [u8; 2] = [4, size_of::<Point>() as u8];
        let value = self.get(public, attribute::EC_POINT, HEAD.len() + size_of::<Point>())?;
        Ok(value.and_then(|value| value.strip_prefix(&HEAD)?.try_into().ok()))
    }

    /// Whether the TA made this private key, and has never been able to give it out.
    pub fn is_confined(&mut self, private: u32) -> Result<bool, E> {
        use attribute::{ALWAYS_SENSITIVE, LOCAL, NEVER_EXTRACTABLE, TRUE};
        for attribute in [LOCAL, ALWAYS_SENSITIVE, NEVER_EXTRACTABLE] {
            if self.get(private, attribute, 1)?.as_deref() != Some(TRUE) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Makes an elliptic-curve key. Returns its public object, and then its private one.
    pub fn generate(&mut self, public: Template, private: Template) -> Result<[u32; 2], E> {
        let arguments = [
            words(&[EC_KEY_PAIR_GEN, 0]),
            encode(public),
            encode(private),
        ];
        let mut pair = [0; 2];
        self.call(command::GENERATE_KEY_PAIR, &arguments.concat(), &mut pair)?;
        Ok(pair)
    }

    /// Copies an object, with these changes.
    pub fn copy(&mut self, object: u32, changes: Template) -> Result<(), E> {
        let arguments = [words(&[object]), encode(changes)].concat();
        self.call(command::COPY_OBJECT, &arguments, &mut 0_u32)
    }

    /// Destroys an object.
    pub fn destroy(&mut self, object: u32) -> Result<(), E> {
        self.call(command::DESTROY_OBJECT, &words(&[object]), &mut ())
    }

    /// A P-256 key's ECDSA signature of a digest: r, and then s.
    pub fn sign(&mut self, private: u32, digest: &[u8; 32]) -> Result<[[u8; 32]; 2], E> {
        self.call(command::SIGN_INIT, &words(&[private, ECDSA, 0]), &mut ())?;
        let (control, mut signature) = (words(&[self.handle]), [[0; 32]; 2]);
        match (self.module).call(command::SIGN, control, digest, &mut signature)? {
            64 => Ok(signature),
            _ => Err(Error::COMMUNICATION.into()),
        }
    }

    fn call(
        &mut self,
        command: u32,
        arguments: &[u8],
        output: &mut (impl FromBytes + IntoBytes + ?Sized),
    ) -> Result<(), E> {
        let control = [&words(&[self.handle]), arguments].concat();
        self.module.call(command, control, &[], output).map(drop)
    }
}

fn words(words: &[u32]) -> Vec<u8> {
    words.as_bytes().to_vec()
}

fn encode(template: Template) -> Vec<u8> {
    let mut body = Vec::new();
    for (attribute, value) in template {
        body.extend(words(&[*attribute, value.len() as u32]));
        body.extend_from_slice(value);
    }
    [words(&[body.len() as u32, template.len() as u32]), body].concat()
}
