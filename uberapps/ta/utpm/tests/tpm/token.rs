//! A model of the PKCS#11 TA's tokens, whose power can fail at any write. Its client is the TPM.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use ravelin_ta::{Error, Result};
use ravelin_utpm::pkcs11::attribute::*;
use ravelin_utpm::pkcs11::{Port, code};
use zerocopy::IntoBytes;

/// The TPM's own login.
pub const TPM: &str = "";

pub type Object = BTreeMap<u32, Vec<u8>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Token {
    pub label: String,
    pub officer: Option<String>,
    pub has_pin: bool,
    pub user: Option<String>,
    pub objects: BTreeMap<u32, Object>,
}

#[derive(Default)]
pub struct State {
    pub slots: [Token; 3],
    pub writes_left: Option<usize>,
    /// An attribute that new private keys lack.
    pub lacking: Option<u32>,
    handles: u32,
}

#[derive(Clone, Default)]
pub struct Tokens(pub Rc<RefCell<State>>);

impl Tokens {
    pub fn connect(&self) -> Box<dyn Port<Error = Error>> {
        Box::new(Client {
            tokens: self.clone(),
            ..Client::default()
        })
    }
}

#[derive(Default)]
struct Client {
    tokens: Tokens,
    slot: usize,
    role: Option<u32>,
    objects: BTreeMap<u32, Object>,
    found: Vec<u32>,
}

fn word(bytes: &mut &[u8]) -> u32 {
    u32::from_le_bytes(bytes.split_off(..4).unwrap().try_into().unwrap())
}

fn template(bytes: &mut &[u8]) -> Object {
    let (_, count) = (word(bytes), word(bytes));
    let attribute = |_| {
        let (attribute, size) = (word(bytes), word(bytes) as usize);
        (attribute, bytes.split_off(..size).unwrap().to_vec())
    };
    (0..count).map(attribute).collect()
}

impl Client {
    fn serve(&mut self, command: u32, mut rest: &[u8]) -> Result<Vec<u8>> {
        const WRITES: [u32; 4] = [10, 11, 16, 40];
        let (state, rest) = (&mut *self.tokens.0.borrow_mut(), &mut rest);
        let first = word(rest);
        if let 3 | 6 | 10 = command {
            self.slot = first as usize;
        }
        if let Some(left) = state
            .writes_left
            .as_mut()
            .filter(|_| WRITES.contains(&command))
        {
            *left = left.checked_sub(1).ok_or(Error::TARGET_DEAD)?;
        }
        state.handles += 2;
        let (token, handle) = (state.slots.get_mut(self.slot), state.handles);
        let token = token.ok_or(code::SLOT_ID_INVALID)?;
        let is_tpm = |login: &Option<String>| login.as_deref() == Some(TPM);
        assert!(command == 3 || !token.has_pin, "it could lock that token");
        assert!(command <= 13 || self.role == Some(1));
        match command {
            3 => {
                let flags = u32::from(token.officer.is_some()) << 10
                    | u32::from(token.officer.is_some() && !token.has_pin) << 8
                    | u32::from(token.user.is_some()) << 3;
                let names = format!("{:96}", token.label);
                return Ok([names.as_bytes(), flags.as_bytes(), &[0; 60]].concat());
            }
            10 => {
                assert!(token.officer.is_none() || is_tpm(&token.officer));
                *token = Token {
                    label: str::from_utf8(&rest[4..]).unwrap().trim_end().into(),
                    officer: Some(TPM.into()),
                    ..Token::default()
                };
            }
            11 => {
                assert_eq!(self.role, Some(0));
                token.user = Some(str::from_utf8(&rest[4..]).unwrap().into());
            }
            13 => match word(rest) {
                role if is_tpm([&token.officer, &token.user][role as usize]) => {
                    self.role = Some(role);
                }
                _ => return Err(code::PIN_INCORRECT),
            },
            16 => _ = token.objects.remove(&word(rest)).unwrap(),
            34 => {
                let wanted = template(rest);
                let matches = |it: &Object| wanted.iter().all(|(key, to)| it.get(key) == Some(to));
                let found = token.objects.iter().filter(|(_, object)| matches(object));
                self.found = found.map(|(handle, _)| *handle).collect();
            }
            35 => return Ok(self.found.as_bytes().to_vec()),
            38 => {
                let object = &self.objects[&word(rest)];
                let (attribute, room) = template(rest).pop_first().unwrap();
                let value = &object[&attribute];
                let heads = [0, 1, attribute, value.len() as u32];
                return Ok([heads.as_bytes(), &value[..room.len()]].concat());
            }
            40 => {
                let mut copy = self.objects[&word(rest)].clone();
                copy.extend(template(rest));
                token.objects.insert(handle, copy);
            }
            50 => {
                *rest = &rest[8..];
                let (mut public, mut private) = (template(rest), template(rest));
                let point = [&[4, 65, 4][..], [handle; 16].as_bytes()].concat();
                public.extend([(CLASS, PUBLIC_KEY.into()), (EC_POINT, point)]);
                private.insert(CLASS, PRIVATE_KEY.into());
                let flag = |attribute| (attribute, vec![(state.lacking != Some(attribute)).into()]);
                private.extend([LOCAL, ALWAYS_SENSITIVE, NEVER_EXTRACTABLE].map(flag));
                self.objects
                    .extend([(handle, public), (handle + 1, private)]);
                return Ok([handle, handle + 1].as_bytes().to_vec());
            }
            _ => assert!(matches!(command, 6 | 36)),
        }
        Ok(Vec::new())
    }
}

impl Port for Client {
    type Error = Error;

    fn call(
        &mut self,
        command: u32,
        control: &mut [u8],
        _: &[u8],
        out: &mut [u8],
    ) -> Result<usize> {
        let result = self.serve(command, control);
        let answer = result.clone().unwrap_or_default();
        control[..4].copy_from_slice(Error::code_of(result.map(drop)).as_bytes());
        out[..answer.len()].copy_from_slice(&answer);
        Ok(answer.len())
    }
}
