//! The TPM as the security officer of one PKCS#11 token for each Linux user.
//!
//! Only the TPM can give a token its own login as the officer's, so that marks a token as ours.

use alloc::format;
use alloc::vec::Vec;

use ravelin_ta::system::Identity;
use ravelin_ta::{Error, Result, Uuid};
use sha1::{Digest, Sha1};

use crate::keys::{self, LABEL_PREFIX, MOST_KEYS, MOST_SLOTS, Token, Voucher};
use crate::pkcs11::attribute::*;
use crate::pkcs11::{Module, Point, Role, Session, TokenInfo, code};
use crate::platform::Platform;

/// Linux's name for a user: the version-5 UUID that `tee_session_calc_client_uuid` gives.
fn uuid_of(user: u32) -> Uuid {
    const NAMESPACE: Uuid = Uuid::from_text("58ac9ca0-2086-4683-a1b8-ec4bc08e01b6");
    let hash = Sha1::new_with_prefix(NAMESPACE.0).chain_update(format!("uid={user:x}"));
    let mut uuid = [0; 16];
    uuid.copy_from_slice(&hash.finalize()[..16]);
    uuid[6] = uuid[6] & 0x0f | 0x50;
    uuid[8] = uuid[8] & 0x3f | 0x80;
    Uuid(uuid)
}

fn user_in(info: &TokenInfo) -> Option<u32> {
    let label = str::from_utf8(&info.label).ok()?;
    label.trim_end().strip_prefix(LABEL_PREFIX)?.parse().ok()
}

fn give_to(officer: &mut Session<Error>, user: u32) -> Result {
    officer.set_user(&format!("user:{}", uuid_of(user)))
}

pub struct Officer<'a, P>(pub &'a P);

impl<P: Platform> Officer<'_, P> {
    /// Our tokens. Any that a power cut or a failure kept from its user is given back.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        for (slot, info) in self.slots()? {
            // A token with a PIN would count a failed login.
            let Some(user) = user_in(&info).filter(|_| info.uses_logins()) else {
                continue;
            };
            let Some(mut officer) = self.try_login(slot, Role::Officer)? else {
                continue;
            };
            if !info.has_user() || self.try_login(slot, Role::User)?.is_some() {
                give_to(&mut officer, user)?;
            }
            let (slot, user) = (slot.into(), user.into());
            tokens.push(Token { slot, user });
        }
        Ok(tokens)
    }

    /// Makes a key for `user`, unless one has this name.
    pub fn make_key(
        &self,
        client: &Identity,
        user: u32,
        name: &[u8],
        vouch: impl FnOnce(&Point) -> Result<Voucher>,
    ) -> Result {
        let is_root = *client == Identity::ROOT;
        let owner = Identity {
            uuid: uuid_of(user).to_native(),
            ..Identity::ROOT
        };
        if !is_root && *client != owner {
            return Err(Error::ACCESS_DENIED);
        }
        if !keys::is_name(name) {
            return Err(Error::BAD_PARAMETERS);
        }
        let tokens = self.tokens()?;
        let slot = match tokens.iter().find(|token| token.user == user) {
            Some(token) => token.slot.get(),
            None => self.claim_slot(user, if is_root { &tokens } else { &[] })?,
        };
        let mut session = self.borrow(slot, user)?;

        // Anyone can add objects that are not private to any token.
        let named = |class| [(CLASS, class), (PRIVATE, TRUE), (LABEL, name)];
        if !session.find(&named(PRIVATE_KEY))?.is_empty() {
            return Ok(());
        }
        if session.find(&named(PRIVATE_KEY)[..2])?.len() >= MOST_KEYS {
            return Err(keys::TOO_MANY_KEYS);
        }
        for half_made in session.find(&named(PUBLIC_KEY))? {
            session.destroy(half_made)?;
        }
        // Session objects, which no other client can reach.
        let common = [(TOKEN, FALSE), (PRIVATE, TRUE), (LABEL, name)];
        let public = [(EC_PARAMS, P256), (VERIFY, TRUE)];
        let private = [(SENSITIVE, TRUE), (EXTRACTABLE, FALSE), (SIGN, TRUE)];
        let [public, private] = session.generate(
            &[&common[..], &public].concat(),
            &[&common[..], &private].concat(),
        )?;
        if !session.is_confined(private)? {
            return Err(Error::SECURITY);
        }
        let voucher = vouch(&session.point(public)?.ok_or(Error::COMMUNICATION)?)?;
        let stored = [
            (TOKEN, TRUE),
            (ID, &voucher),
            (MODIFIABLE, FALSE),
            (COPYABLE, FALSE),
        ];
        // The key exists once its private half does, so that goes last.
        session.copy(public, &stored)?;
        session.copy(private, &stored)
    }

    fn module(&self) -> Result<Module<Error>> {
        self.0.pkcs11().map(Module)
    }

    fn slots(&self) -> Result<Vec<(u32, TokenInfo)>> {
        let (mut module, mut slots) = (self.module()?, Vec::new());
        for slot in 0..MOST_SLOTS {
            match module.token_info(slot) {
                Err(code::SLOT_ID_INVALID) => break,
                info => slots.push((slot, info?)),
            }
        }
        Ok(slots)
    }

    fn try_login(&self, slot: u32, role: Role) -> Result<Option<Session<Error>>> {
        let mut session = self.module()?.open(slot)?;
        match session.login(role) {
            Err(code::PIN_INCORRECT) => Ok(None),
            result => result.map(|()| Some(session)),
        }
    }

    /// A session as the token's user. An officer sees no private object, so the TPM makes itself the
    /// user for as long as it takes to log in.
    fn borrow(&self, slot: u32, user: u32) -> Result<Session<Error>> {
        let mut officer = self.module()?.open(slot)?;
        officer.login(Role::Officer)?;
        let mut session = self.module()?.open(slot)?;
        officer.set_user("")?;
        let login = session.login(Role::User);
        give_to(&mut officer, user).and(login).map(|()| session)
    }

    /// Sets up a token in a free slot, or else in place of one of `reusable` that is empty.
    fn claim_slot(&self, user: u32, reusable: &[Token]) -> Result<u32> {
        let mut label = [b' '; 32];
        let text = keys::token_label(user);
        label[..text.len()].copy_from_slice(text.as_bytes());
        let claim = |slot| match self.module()?.init_token(slot, &label) {
            Err(code::SESSION_EXISTS) => Ok(false),
            result => result.map(|()| true),
        };
        // Other tools take the first slot.
        for (slot, info) in self.slots()?.into_iter().rev() {
            if !info.is_initialized() && claim(slot)? {
                return Ok(slot);
            }
        }
        for token in reusable {
            if self.is_empty(token)? && claim(token.slot.get())? {
                return Ok(token.slot.get());
            }
        }
        Err(keys::NO_FREE_SLOT)
    }

    /// Whether it holds nothing but what a power cut may leave of a key.
    fn is_empty(&self, token: &Token) -> Result<bool> {
        let mut session = self.borrow(token.slot.get(), token.user.get())?;
        let halves = session.find(&[(CLASS, PUBLIC_KEY), (PRIVATE, TRUE), (COPYABLE, FALSE)])?;
        Ok(session.find(&[])?.len() == halves.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_has_the_name_that_linux_gives_it() {
        assert_eq!(uuid_of(0).to_native(), Identity::ROOT.uuid);
    }
}
