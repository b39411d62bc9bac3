//! A TPM client that keeps sessions, and panics at a response that is malformed or not authentic.

mod bytes;
mod names;
mod session;

use std::collections::HashMap;

use ravelin_tpm::{Direction, MAX_MESSAGE_SIZE, Platform, Tpm};

pub use self::bytes::{Bytes, Fields};
pub use self::names::{alg, cc, rh, uses};
pub use self::session::Start;
use self::session::{NONCE, Session, hmac, kdfa};

/// `TPM_RC_RETRY`.
const RETRY: u32 = 0x922;

/// A response's handle, if it has one, and its parameters; or else its code.
pub type Answer = Result<Vec<u8>, u32>;

/// A way to a TPM.
pub trait Transport {
    /// Sends a command, and gives the response.
    fn transmit(&mut self, command: &[u8]) -> Vec<u8>;
}

impl<P: Platform + 'static> Transport for Tpm<P> {
    fn transmit(&mut self, command: &[u8]) -> Vec<u8> {
        self.execute(command).to_vec()
    }
}

/// How a session shows its entity's password.
#[derive(Clone, Copy, PartialEq)]
pub enum Shows {
    /// In the key of its HMAC, unless it is bound to that entity.
    InHmac,
    /// As it is.
    Plainly,
    /// Not at all.
    Nothing,
}

/// One entry of a command's session area.
#[derive(Clone)]
pub struct Auth {
    /// A session, or [`rh::PASSWORD`].
    pub handle: u32,
    /// `TPMA_SESSION`.
    pub uses: u8,
    /// The password of the entity that it authorizes.
    pub password: Vec<u8>,
    /// How that is shown.
    pub shows: Shows,
}

impl Auth {
    /// A plain password.
    pub fn password(password: &[u8]) -> Self {
        Self::session(rh::PASSWORD, password, Shows::Plainly)
    }

    /// A session that goes on after the command.
    pub fn session(handle: u32, password: &[u8], shows: Shows) -> Self {
        Self {
            handle,
            uses: uses::CONTINUE,
            password: password.to_vec(),
            shows,
        }
    }
}

/// A client of one TPM.
pub struct Client<T: ?Sized = dyn Transport> {
    sessions: HashMap<u32, Session>,
    /// If it is set, the next command with sessions has this bit of its last byte changed in transit.
    pub tamper: Option<u8>,
    /// The TPM.
    pub tpm: T,
}

impl<T: Transport> Client<T> {
    /// With no sessions.
    pub fn new(tpm: T) -> Self {
        Self {
            sessions: HashMap::new(),
            tamper: None,
            tpm,
        }
    }
}

impl<T: Transport + ?Sized> Client<T> {
    /// Sends any bytes. Gives what follows the response's header.
    pub fn send(&mut self, command: &[u8]) -> Answer {
        let response = self.tpm.transmit(command);
        let mut fields = Fields(&response[2..]);
        assert!(fields.u32() as usize == response.len() && response.len() <= MAX_MESSAGE_SIZE);
        match fields.u32() {
            0 => Ok(fields.0.to_vec()),
            RETRY => self.send(command),
            code => {
                assert!(fields.0.is_empty());
                Err(code)
            }
        }
    }

    /// An entity's name, as the TPM gives it.
    pub fn name(&mut self, handle: u32) -> Vec<u8> {
        let code = match handle >> 24 {
            0x01 => cc::NV_READ_PUBLIC,
            0x80 | 0x81 => cc::READ_PUBLIC,
            _ => return handle.to_be_bytes().to_vec(),
        };
        let name = self.call(code, &[handle], &[], &[]).map(|public| {
            let mut fields = Fields(&public);
            fields.sized();
            fields.sized().to_vec()
        });
        name.unwrap_or_default()
    }

    /// Starts a session, and gives its handle.
    pub fn start(&mut self, start: Start) -> Result<u32, u32> {
        let (bind, auth) = start.bind.clone().unwrap_or((rh::NULL, Vec::new()));
        let (key, (salt, encrypted)) = (start.salt.map_or(rh::NULL, |(key, _)| key), start.salt());
        let parameters = Bytes::new().sized(NONCE).sized(&encrypted).u8(start.kind);
        let parameters = parameters.words(&start.cipher).u16(start.hash as u16);
        let answer = self.call(cc::START_AUTH_SESSION, &[key, bind], &[], &parameters)?;
        let mut fields = Fields(&answer);
        let (handle, nonce) = (fields.u32(), fields.sized().to_vec());
        let size = if [key, bind] == [rh::NULL; 2] {
            0
        } else {
            start.hash.size()
        };
        let session = Session {
            key: kdfa(
                start.hash,
                &[auth, salt].concat(),
                "ATH",
                [&nonce, NONCE],
                size,
            ),
            bound_name: (start.bind.is_some() && start.kind == 0).then(|| self.name(bind)),
            start,
            nonce,
        };
        self.sessions.insert(handle, session);
        Ok(handle)
    }

    /// A session's latest nonce.
    pub fn nonce(&self, session: u32) -> Vec<u8> {
        self.sessions[&session].nonce.clone()
    }

    /// Runs a command.
    pub fn call(
        &mut self,
        code: u32,
        handles: &[u32],
        auths: &[Auth],
        parameters: &[u8],
    ) -> Answer {
        let mut body = handles
            .iter()
            .fold(Bytes::new(), |body, &handle| body.u32(handle));
        let (mut parameters, mut keys) = (parameters.to_vec(), Vec::new());
        if !auths.is_empty() {
            if let Some((auth, session)) = self.session_for(auths, uses::DECRYPT) {
                session.crypt(Direction::Encrypt, &auth.password, &mut parameters);
            }
            let area;
            (area, keys) = self.authorize(code, handles, auths, &parameters);
            body = body.u32(area.len() as u32).raw(&area);
        }
        let tag = if auths.is_empty() { 0x8001 } else { 0x8002 };
        let size = 10 + body.len() + parameters.len();
        let mut command = Bytes::new()
            .u16(tag)
            .u32(size as u32)
            .u32(code)
            .raw(&body)
            .raw(&parameters);
        if let Some(bit) = self.tamper.take_if(|_| !auths.is_empty()) {
            command.0[size - 1] ^= 1 << (bit % 8);
        }
        let answer = self.send(&command)?;
        Ok(match auths {
            [] => answer,
            _ => self.acknowledge(code, auths, &keys, &answer),
        })
    }

    fn session_for<'a>(&self, auths: &'a [Auth], uses: u8) -> Option<(&'a Auth, &Session)> {
        let auth = auths.iter().find(|auth| auth.uses & uses != 0)?;
        Some((auth, self.sessions.get(&auth.handle)?))
    }

    /// Gives the session area, and the key of each HMAC in it.
    fn authorize(
        &mut self,
        code: u32,
        handles: &[u32],
        auths: &[Auth],
        parameters: &[u8],
    ) -> (Bytes, Vec<Option<Vec<u8>>>) {
        let needs_names = auths.iter().any(|auth| auth.handle != rh::PASSWORD);
        let named = handles.iter().filter(|_| needs_names);
        let names = Vec::from_iter(named.map(|&handle| self.name(handle)));
        let (mut area, mut keys) = (Bytes::new(), Vec::new());
        for (at, auth) in auths.iter().enumerate() {
            let session = self.sessions.get(&auth.handle);
            let nonce = if session.is_some() { NONCE } else { &[] };
            area = area.u32(auth.handle).sized(nonce).u8(auth.uses);
            let Some(session) = session.filter(|_| auth.shows != Shows::Plainly) else {
                area = area.sized(&auth.password);
                keys.push(None);
                continue;
            };
            let is_bound = session.bound_name.is_some()
                && session.bound_name.as_ref() == names.get(at)
                && (session.start.bind.as_ref()).is_some_and(|(_, bound)| *bound == auth.password);
            let mut key = session.key.clone();
            if auth.shows == Shows::InHmac && !is_bound {
                key.extend(&auth.password);
            }
            let hash = session.start.hash;
            let digest = hash.digest(&[&code.to_be_bytes(), &names.concat(), parameters]);
            let mut message = Bytes::new().raw(&digest).raw(NONCE).raw(&session.nonce);
            let mut others = [uses::DECRYPT, uses::ENCRYPT]
                .map(|uses| self.session_for(auths, uses))
                .to_vec();
            others.dedup_by_key(|other| other.map(|(auth, _)| auth.handle));
            for (other, session) in others.into_iter().flatten() {
                if at == 0 && other.handle != auth.handle {
                    message = message.raw(&session.nonce);
                }
            }
            area = area.sized(&hmac(hash, &key, &message.u8(auth.uses)));
            keys.push(Some(key));
        }
        (area, keys)
    }

    /// Checks a response's sessions, and gives its handle and its parameters in the clear.
    fn acknowledge(
        &mut self,
        code: u32,
        auths: &[Auth],
        keys: &[Option<Vec<u8>>],
        answer: &[u8],
    ) -> Vec<u8> {
        let gives_handle = [
            cc::CREATE_PRIMARY,
            cc::CREATE_LOADED,
            cc::LOAD,
            cc::LOAD_EXTERNAL,
            cc::HMAC_START,
            cc::HASH_SEQUENCE_START,
        ];
        let mut fields = Fields(answer);
        let handle = fields.raw(if gives_handle.contains(&code) { 4 } else { 0 });
        let size = fields.u32();
        let mut parameters = fields.raw(size as usize).to_vec();
        for (auth, key) in auths.iter().zip(keys) {
            let (nonce, uses, proof) = (fields.sized(), fields.raw(1), fields.sized());
            let Some(session) = self.sessions.get_mut(&auth.handle) else {
                continue;
            };
            assert_ne!(session.nonce, nonce);
            session.nonce = nonce.to_vec();
            let hash = session.start.hash;
            let digest = hash.digest(&[&[0; 4], &code.to_be_bytes(), &parameters]);
            let expected = key
                .as_ref()
                .map(|key| hmac(hash, key, &[&digest, nonce, NONCE, uses].concat()));
            assert_eq!(
                proof,
                expected.unwrap_or_default(),
                "the response to {code:#x}"
            );
        }
        assert!(fields.0.is_empty());
        if let Some((auth, session)) = self.session_for(auths, uses::ENCRYPT) {
            session.crypt(Direction::Decrypt, &auth.password, &mut parameters);
        }
        [handle, &parameters].concat()
    }
}
