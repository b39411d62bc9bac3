//! The sessions of one command: authorization, parameter encryption and audit.

use alloc::boxed::Box;
use alloc::vec::Vec;

use zeroize::Zeroizing;

use crate::Secret;
use crate::code::{Code, Result, require};
use crate::commands::{Command, Traits, cc};
use crate::entity::{Entity, Role};
use crate::handle::{Handles, PASSWORD, slot};
use crate::hash::{Hash, same};
use crate::index::{Flags, Type};
use crate::platform::Direction;
use crate::session::{Cipher, Demand, Guard, Proof, Purpose, Session};
use crate::tpm::Tpm;
use crate::wire::{MAX_DIGEST, Reader, Writer};
use crate::wrap::random;

const MOST_SESSIONS: usize = 3;
/// The bytes of a response that acknowledge a password.
const SMALLEST_ANSWER: usize = 5;

bitflags::bitflags! {
    /// `TPMA_SESSION`.
    #[derive(Clone, Copy)]
    struct Uses: u8 {
        const CONTINUE = 1;
        const AUDIT_EXCLUSIVE = 1 << 1;
        const AUDIT_RESET = 1 << 2;
        const DECRYPT = 1 << 5;
        const ENCRYPT = 1 << 6;
        const AUDIT = 1 << 7;
    }
}

/// One session, as the command gave it.
struct Entry<'a> {
    handle: u32,
    nonce: &'a [u8],
    uses: Uses,
    /// An HMAC or a password.
    proof: &'a [u8],
    /// A copy of the session, which replaces it if the command succeeds. A password has none.
    session: Option<Box<Session>>,
    /// Whether the entity's password is part of the proof.
    includes_auth: bool,
}

pub(crate) struct Authorization<'a> {
    command: &'static Command,
    handles: &'a [u32],
    names: Vec<u8>,
    parameters: &'a [u8],
    entries: Vec<Entry<'a>>,
    /// The hash of command audit, if the owner has listed this command.
    audit_hash: Option<Hash>,
}

impl<'a> Authorization<'a> {
    /// Reads the session area, and checks that it authorizes the command.
    pub fn check(
        tpm: &mut Tpm,
        command: &'static Command,
        handles: &'a [u32],
        area: &'a [u8],
        parameters: &'a [u8],
    ) -> Result<Self> {
        let mut this = Self {
            command,
            handles,
            names: Vec::new(),
            parameters,
            entries: Vec::new(),
            audit_hash: tpm.audit_hash(command.code),
        };
        let mut reader = Reader(area);
        while !reader.0.is_empty() {
            let number = this.entries.len() + 1;
            let entry = this.read_entry(tpm, &mut reader);
            this.entries
                .push(entry.map_err(|code| code.session(number))?);
        }
        require(
            this.entries.len() >= command.roles.len(),
            Code::AUTH_MISSING,
        )?;
        let has_session = this.entries.iter().any(|entry| entry.session.is_some());
        if has_session || this.audit_hash.is_some() {
            let names = handles.iter().flat_map(|&handle| tpm.entity(handle).name());
            this.names = names.collect();
        }
        for at in 0..this.entries.len() {
            (this.check_entry(tpm, at)).map_err(|code| code.session(at + 1))?;
        }
        if this.audit_hash.is_some() {
            tpm.before_audited(command.code)?;
        }
        Ok(this)
    }

    fn read_entry(&self, tpm: &Tpm, reader: &mut Reader<'a>) -> Result<Entry<'a>> {
        require(self.entries.len() < MOST_SESSIONS, Code::SIZE)?;
        let mut entry = Entry {
            handle: (Handles::SESSION | Handles::PASSWORD).read(reader)?,
            nonce: reader.digest()?,
            uses: Uses::from_bits(reader.u8()?).ok_or(Code::RESERVED_BITS)?,
            proof: reader.digest()?,
            session: None,
            includes_auth: false,
        };
        let (handle, uses) = (entry.handle, entry.uses);
        if handle == PASSWORD {
            require((uses - Uses::CONTINUE).is_empty(), Code::ATTRIBUTES)?;
            return require(entry.nonce.is_empty(), Code::NONCE).map(|()| entry);
        }
        let not_loaded = Code(Code::REFERENCE_S0.0 + self.entries.len() as u32);
        let session = tpm.session(handle).or(Err(not_loaded))?;
        let is_repeated = self.entries.iter().any(|other| other.handle == handle);
        require(
            session.handle(slot(handle)) == handle && !is_repeated,
            Code::HANDLE,
        )?;
        for (purpose, needs) in [
            (Uses::DECRYPT, Traits::SIZED_INPUT),
            (Uses::ENCRYPT, Traits::SIZED_OUTPUT),
        ] {
            if uses.contains(purpose) {
                let is_possible = self.command.has(needs) && self.find(purpose).is_none();
                require(is_possible, Code::ATTRIBUTES)?;
                require(session.cipher != Cipher::None, Code::SYMMETRIC)?;
            }
        }
        if uses.contains(Uses::AUDIT) {
            let is_possible = session.purpose == Purpose::Hmac && self.find(Uses::AUDIT).is_none();
            require(is_possible, Code::ATTRIBUTES)?;
            let goes_on = session.audit.is_some() && !uses.contains(Uses::AUDIT_RESET);
            if goes_on && uses.contains(Uses::AUDIT_EXCLUSIVE) {
                require(tpm.exclusive_session == Some(handle), Code::EXCLUSIVE)?;
            }
        }
        entry.session = Some(Box::new(session.clone()));
        Ok(entry)
    }

    /// The place of the session that has this use.
    fn find(&self, uses: Uses) -> Option<usize> {
        (self.entries.iter()).position(|entry| entry.uses.contains(uses))
    }

    /// What the session at this place authorizes.
    fn entity(&self, tpm: &Tpm, at: usize) -> Option<Entity> {
        (at < self.command.roles.len()).then(|| tpm.entity(self.handles[at]))
    }

    fn command_hash(&self, hash: Hash) -> Vec<u8> {
        let code = self.command.code.to_be_bytes();
        hash.digest(&[&code, &self.names, self.parameters])
    }

    fn check_entry(&mut self, tpm: &mut Tpm, at: usize) -> Result {
        let (entity, entry) = (self.entity(tpm, at), &self.entries[at]);
        let mut guard = Guard::default();
        if let Some(session) = &entry.session {
            require(!session.is_trial(), Code::ATTRIBUTES)?;
            guard = session.guard;
            tpm.check_not_locked_out(guard)?;
        }
        let Some(entity) = entity else {
            require(entry.session.is_some(), Code::HANDLE)?;
            let has_use = (entry.uses).intersects(Uses::AUDIT | Uses::DECRYPT | Uses::ENCRYPT);
            require(has_use, Code::ATTRIBUTES)?;
            tpm.before_guess(guard)?;
            return tpm.after_guess(guard, self.has_right_hmac(at, &[]));
        };

        let includes_auth = entry
            .session
            .as_ref()
            .is_none_or(|session| match session.purpose {
                Purpose::Hmac => {
                    (session.binding.as_ref()).is_none_or(|to| !same(to, &entity.binding()))
                }
                _ => session.policy.proof.is_some(),
            });
        if includes_auth {
            let own = entity.guard();
            tpm.check_not_locked_out(own)?;
            guard.counter |= own.counter;
            guard.lockout |= own.lockout;
            guard.is_secret |= own.is_secret;
        }
        let role = self.command.roles[at];
        match &entry.session {
            Some(session) if session.purpose == Purpose::Policy => {
                self.check_policy(tpm, session, &entity, role)?;
                // With no HMAC, nothing shows that the caller knows the bound password, and what
                // its key encrypted would let them test guesses that are never counted.
                let is_unproven =
                    session.guard.is_secret && session.policy.proof == Some(Proof::Password);
                let encrypts = entry.uses.intersects(Uses::DECRYPT | Uses::ENCRYPT);
                require(!(is_unproven && encrypts), Code::ATTRIBUTES)?;
                require(
                    !includes_auth || entity.has_tries_left(),
                    Code::AUTH_UNAVAILABLE,
                )?;
            }
            _ => {
                require(!entity.needs_policy(role), Code::AUTH_TYPE)?;
                require(entity.takes_password(role), Code::AUTH_UNAVAILABLE)?;
            }
        }
        self.entries[at].includes_auth = includes_auth;

        let pin = match &entity {
            Entity::Index(index) if includes_auth => index.pin().map(|(count, _)| (index, count)),
            _ => None,
        };
        let set_count = |tpm: &mut Tpm, count: u32| {
            tpm.commit_index(self.handles[at], |index| index.put(0, &count.to_be_bytes()))
        };
        // As with the lockout password, the failure is stored first and then taken back.
        if let Some((_, count)) = pin.filter(|(index, _)| index.kind() == Type::PinFail) {
            set_count(tpm, count + 1)?;
        }
        tpm.before_guess(guard)?;
        tpm.after_guess(guard, self.is_proven(at, entity.auth()))?;
        match pin {
            Some((index, _)) if index.kind() == Type::PinFail => set_count(tpm, 0),
            Some((_, count)) => set_count(tpm, count + 1),
            None => Ok(()),
        }
    }

    /// Makes the checks that policy commands left until now.
    fn check_policy(&self, tpm: &Tpm, session: &Session, entity: &Entity, role: Role) -> Result {
        let (policy, code) = (&session.policy, self.command.code);
        let (hash, digest) = entity.policy(role).ok_or(Code::AUTH_UNAVAILABLE)?;
        require(
            code != cc::POLICY_SECRET || policy.proof.is_some(),
            Code::MODE,
        )?;
        let pcrs_stand = policy
            .pcr_updates
            .is_none_or(|then| then == tpm.pcr_updates());
        require(pcrs_stand, Code::PCR_CHANGED)?;
        require(
            hash == Some(session.hash) && digest == policy.digest,
            Code::POLICY_FAIL,
        )?;
        require(
            policy.timeout.is_none_or(|end| end >= tpm.clock.time),
            Code::EXPIRED,
        )?;
        match policy.command {
            Some(allowed) => require(allowed == code, Code::POLICY_CC)?,
            None => require(matches!(role, Role::User | Role::Writer), Code::POLICY_FAIL)?,
        }
        // Every command comes from locality 0. Values from 32 up each name one extended locality.
        let allows_zero = |localities: u8| localities < 32 && localities & 1 == 1;
        require(policy.locality.is_none_or(allows_zero), Code::LOCALITY)?;
        let demand_is_met = match &policy.demand {
            None => true,
            Some(Demand::Command(digest)) => *digest == self.command_hash(session.hash),
            Some(Demand::Names(digest)) => *digest == session.hash.digest(&[&self.names]),
            Some(Demand::Template(digest)) => (self.template())
                .is_some_and(|template| *digest == session.hash.digest(&[template])),
        };
        let writing_suits = policy.is_written.is_none_or(
            |wanted| matches!(entity, Entity::Index(index) if index.is(Flags::WRITTEN) == wanted),
        );
        require(demand_is_met && writing_suits, Code::POLICY_FAIL)
    }

    /// The template, if the command makes an object.
    fn template(&self) -> Option<&[u8]> {
        let creates = [cc::CREATE, cc::CREATE_PRIMARY, cc::CREATE_LOADED];
        let mut reader = Reader(self.parameters);
        reader.sized(usize::MAX).ok()?;
        (reader.sized(usize::MAX).ok()).filter(|_| creates.contains(&self.command.code))
    }

    fn is_proven(&self, at: usize, auth: &[u8]) -> bool {
        let entry = &self.entries[at];
        let proof = entry.session.as_ref().map(|session| session.policy.proof);
        if !matches!(proof, None | Some(Some(Proof::Password))) {
            return self.has_right_hmac(at, auth);
        }
        // Only a right guess ends here, and its answer says as much as its time.
        if entry.proof.is_empty() && auth.is_empty() {
            return true;
        }
        // Trailing zeros never count, and with them the time taken does not show the length.
        let padded = |password: &[u8]| {
            let mut padded = Zeroizing::new([0; MAX_DIGEST]);
            padded[..password.len()].copy_from_slice(password);
            padded
        };
        same(&*padded(entry.proof), &*padded(auth))
    }

    fn has_right_hmac(&self, at: usize, auth: &[u8]) -> bool {
        let entry = &self.entries[at];
        let Some(session) = &entry.session else {
            return false;
        };
        let key = session.key_with(if entry.includes_auth { auth } else { &[] });
        if key.is_empty() && entry.proof.is_empty() {
            return true;
        }
        // The first authorization also covers the sessions that encrypt, so none can be removed.
        let (decrypt, encrypt) = (self.find(Uses::DECRYPT), self.find(Uses::ENCRYPT));
        let covered = |other: Option<usize>| {
            let other =
                other.filter(|&other| at == 0 && other != 0 && !self.command.roles.is_empty());
            let session = other.and_then(|other| self.entries[other].session.as_ref());
            session.map_or(&[][..], |session| &session.nonce)
        };
        let message = [
            &self.command_hash(session.hash)[..],
            entry.nonce,
            &session.nonce,
            covered(decrypt),
            covered(encrypt.filter(|_| encrypt != decrypt)),
            &[entry.uses.bits()],
        ];
        same(entry.proof, &session.hash.hmac(&key, &message))
    }

    /// The command's parameters in the clear, if a session has encrypted them.
    pub fn decrypt(&self, tpm: &mut Tpm) -> Result<Option<Secret>> {
        let Some(at) = self.find(Uses::DECRYPT) else {
            return Ok(None);
        };
        let mut parameters = Secret::new(self.parameters.to_vec());
        (self.crypt(tpm, at, Direction::Decrypt, &mut parameters))
            .map_err(|code| code.session(at + 1))?;
        Ok(Some(parameters))
    }

    fn crypt(&self, tpm: &mut Tpm, at: usize, direction: Direction, data: &mut [u8]) -> Result {
        let (entry, entity) = (&self.entries[at], self.entity(tpm, at));
        let session = entry.session.as_ref().ok_or(Code::FAILURE)?;
        let nonces = match direction {
            Direction::Decrypt => [entry.nonce, &session.nonce],
            Direction::Encrypt => [&session.nonce, entry.nonce],
        };
        let auth = entity.as_ref().map(Entity::auth).unwrap_or_default();
        session.crypt(&mut tpm.platform, direction, auth, nonces, data)
    }

    /// Moves the sessions on after a command has succeeded. Encrypts the response's `parameters`,
    /// and gives its session area.
    pub fn respond(&mut self, tpm: &mut Tpm, parameters: &mut [u8]) -> Result<Vec<u8>> {
        for session in self.entries.iter_mut().flat_map(|entry| &mut entry.session) {
            session.nonce = random(&mut tpm.platform, session.nonce.len())?;
        }
        if let Some(at) = self.find(Uses::ENCRYPT) {
            self.crypt(tpm, at, Direction::Encrypt, parameters)?;
        }
        let code = self.command.code.to_be_bytes();
        let response_hash = |hash: Hash| hash.digest(&[&[0; 4], &code, parameters]);
        if let Some(hash) = self.audit_hash {
            tpm.after_audited(hash, &self.command_hash(hash), &response_hash(hash));
        }
        match self.find(Uses::AUDIT) {
            Some(at) => self.audit(tpm, at, response_hash)?,
            None if self.command.has(Traits::NO_SESSIONS) => {}
            None => tpm.exclusive_session = None,
        }

        let mut area = Vec::with_capacity(self.entries.len() * SMALLEST_ANSWER);
        for at in 0..self.entries.len() {
            let (entity, entry) = (self.entity(tpm, at), &mut self.entries[at]);
            let Some(mut session) = entry.session.take() else {
                area.u16(0).u8(Uses::CONTINUE.bits()).u16(0);
                continue;
            };
            // A password that the command changed is already the new one.
            let auth = entity.as_ref().filter(|_| entry.includes_auth);
            let key = session.key_with(auth.map(Entity::auth).unwrap_or_default());
            area.sized(&session.nonce).u8(entry.uses.bits());
            if session.policy.proof == Some(Proof::Password)
                || key.is_empty() && entry.proof.is_empty()
            {
                area.u16(0);
            } else {
                let (digest, uses) = (response_hash(session.hash), [entry.uses.bits()]);
                area.sized(
                    &(session.hash).hmac(&key, &[&digest, &session.nonce, entry.nonce, &uses]),
                );
            }
            if !entry.uses.contains(Uses::CONTINUE) {
                tpm.flush_session(entry.handle)?;
                continue;
            }
            if session.purpose == Purpose::Policy {
                session.restart_policy();
                session.start = tpm.clock.time;
            }
            *tpm.session_mut(entry.handle)? = *session;
        }
        Ok(area)
    }

    fn audit(
        &mut self,
        tpm: &mut Tpm,
        at: usize,
        response_hash: impl Fn(Hash) -> Vec<u8>,
    ) -> Result {
        let hash = self.entries[at].session.as_ref().ok_or(Code::FAILURE)?.hash;
        let (command_hash, entry) = (self.command_hash(hash), &mut self.entries[at]);
        let session = entry.session.as_mut().ok_or(Code::FAILURE)?;
        let old = (session.audit.take()).filter(|_| !entry.uses.contains(Uses::AUDIT_RESET));
        let is_exclusive = old.is_none() || tpm.exclusive_session == Some(entry.handle);
        let old = old.unwrap_or_else(|| alloc::vec![0; hash.size()]);
        session.audit = Some(hash.digest(&[&old, &command_hash, &response_hash(hash)]));
        session.binding = None;
        tpm.exclusive_session = is_exclusive.then_some(entry.handle);
        entry.uses.set(Uses::AUDIT_EXCLUSIVE, is_exclusive);
        Ok(())
    }
}
