//! The keys in the PKCS#11 tokens that the micro-TPM has set up.

use ravelin_tee_client::{Code as Tee, Error, Login, Session};
use ravelin_utpm::keys::{self, LONGEST_NAME, MOST_KEYS, Token, Voucher};
use ravelin_utpm::pkcs11::attribute::*;
use ravelin_utpm::pkcs11::{self, Module, Point, Role, code};
use ravelin_utpm::{Client, Digest};

use super::User;
use crate::failure::{Code, Failure};
use crate::trusted_app::{self, Storage};

/// ECDSA's r and s.
pub type Signature = [[u8; 32]; 2];

pub struct Key {
    pub name: String,
    pub token: Token,
    pub id: Vec<u8>,
    pub point: Point,
}

impl Key {
    pub fn user(&self) -> User {
        User(self.token.user.get())
    }

    fn object(&self, class: &'static [u8]) -> [(u32, &[u8]); 4] {
        let name = self.name.as_bytes();
        [
            (CLASS, class),
            (PRIVATE, TRUE),
            (LABEL, name),
            (ID, &self.id),
        ]
    }

    fn is_foreign(&self) -> Failure {
        let name = &self.name;
        let message = format!(
            "the key {name} was not made by `ravelin key`, so it may exist outside the TEE: delete \
             it, or choose another name"
        );
        Failure::new(Code::Denied, message)
    }
}

pub struct Keyring {
    tpm: Client<Session>,
    tokens: Vec<Token>,
}

impl Keyring {
    pub fn open() -> Result<Self, Failure> {
        let session = trusted_app::open("utpm", ravelin_utpm::UUID, Login::User, Storage::Needed)?;
        let mut tpm = Client(session);
        let tokens = tpm.tokens().map_err(explain)?;
        Ok(Self { tpm, tokens })
    }

    /// The keys that this process may use: all of them, or those of one name.
    pub fn list(&self, name: Option<&str>) -> Result<Vec<Key>, Failure> {
        let mut keys = Vec::new();
        for token in &self.tokens {
            let user = User(token.user.get());
            match user.is_permitted().then(|| self.keys_in(token, name)) {
                // What one user does to its token must not keep root from the others.
                Some(Err(failure)) if matches!(failure.code, Code::Denied) => {
                    eprintln!("ravelin: warning: {}", failure.message);
                }
                found => keys.extend(found.transpose()?.into_iter().flatten()),
            }
        }
        keys.sort_by(|a, b| (a.user().0, &a.name).cmp(&(b.user().0, &b.name)));
        Ok(keys)
    }

    pub fn get(&self, name: &str, user: User) -> Result<Option<Key>, Failure> {
        user.check_permitted()?;
        match self.tokens.iter().find(|token| token.user == user.0) {
            Some(token) => Ok(self.keys_in(token, Some(name))?.pop()),
            None => Ok(None),
        }
    }

    /// The one key of this name, among those of `user`, or else all that this process may use.
    pub fn find(&self, name: &str, user: Option<User>) -> Result<Key, Failure> {
        let mut keys = match user {
            Some(user) => Vec::from_iter(self.get(name, user)?),
            None => self.list(Some(name))?,
        };
        keys.dedup_by_key(|key| key.user());
        let message = match keys.len() {
            1 => return Ok(keys.remove(0)),
            0 => format!("there is no key {name}; `ravelin key list` shows those that you may use"),
            _ => format!("several users have a key {name}; choose one with --user"),
        };
        Err(Failure::new(Code::Failed, message))
    }

    /// The key, and whether it is new.
    pub fn get_or_make(&mut self, name: &str, user: User) -> Result<(Key, bool), Failure> {
        let existing = match self.get(name, user) {
            // Making a key gives the token back to its user.
            Err(failure) if matches!(failure.code, Code::Denied) => None,
            existing => existing?,
        };
        let Some(key) = existing else {
            self.tpm.make_key(user.0, name).map_err(explain)?;
            self.tokens = self.tpm.tokens().map_err(explain)?;
            let taken = format!(
                "{user}'s token holds another kind of key named {name}; choose another name"
            );
            let key = self.get(name, user)?;
            return Ok((key.ok_or(Failure::new(Code::Failed, taken))?, true));
        };
        match self.with_private(&key, |session, private| session.is_confined(private))? {
            true => Ok((key, false)),
            false => Err(key.is_foreign()),
        }
    }

    pub fn sign(&self, key: &Key, digest: &Digest) -> Result<Signature, Failure> {
        self.with_private(key, |session, private| session.sign(private, digest))
    }

    pub fn quote(&mut self, nonce: &[u8], key: &Key) -> Result<Vec<u8>, Failure> {
        (self.tpm.quote_key(nonce, &key.point, &key.id)).map_err(|error| match error {
            Error::App(Tee::MAC_INVALID) => key.is_foreign(),
            error => error.into(),
        })
    }

    pub fn delete(&self, key: &Key) -> Result<(), Failure> {
        let mut session = self.login(&key.token)?;
        // A public half that a power cut leaves alone is no key.
        for class in [PRIVATE_KEY, PUBLIC_KEY] {
            for object in session.find(&key.object(class)).map_err(explain)? {
                session.destroy(object).map_err(explain)?;
            }
        }
        Ok(())
    }

    fn with_private<T>(
        &self,
        key: &Key,
        work: impl FnOnce(&mut pkcs11::Session<Error>, u32) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let mut session = self.login(&key.token)?;
        let found = session.find(&key.object(PRIVATE_KEY)).map_err(explain)?;
        let gone = || Failure::new(Code::Failed, format!("the key {} is gone", key.name));
        work(&mut session, *found.first().ok_or_else(gone)?).map_err(explain)
    }

    fn login(&self, token: &Token) -> Result<pkcs11::Session<Error>, Failure> {
        let (user, context) = (User(token.user.get()), self.tpm.0.context());
        let port = user.act(|| context.session(pkcs11::UUID, Login::User))??;
        let module = Module(Box::new(port));
        let mut session = module.open(token.slot.get()).map_err(explain)?;
        match session.login(Role::User) {
            Err(Error::App(code::PIN_INCORRECT)) => Err(Failure::new(
                Code::Denied,
                format!(
                    "{user}'s token has been given to another login; `ravelin key new` gives it back"
                ),
            )),
            result => result.map(|()| session).map_err(explain),
        }
    }

    fn keys_in(&self, token: &Token, name: Option<&str>) -> Result<Vec<Key>, Failure> {
        let mut session = self.login(token)?;
        // Anyone can add objects that are not private to any token.
        let mut template = vec![(CLASS, PRIVATE_KEY), (PRIVATE, TRUE)];
        template.extend(name.map(|name| (LABEL, name.as_bytes())));
        let found = session.find(&template).map_err(explain)?;
        let keys = (found.into_iter()).map(|private| read_key(&mut session, token, private));
        let keys: Result<_, _> = keys.filter_map(Result::transpose).collect();
        keys.map_err(explain)
    }
}

/// `None` for an object that the user made in some other way, and that has no key's shape.
fn read_key(
    session: &mut pkcs11::Session<Error>,
    token: &Token,
    private: u32,
) -> Result<Option<Key>, Error> {
    let name = session.get(private, LABEL, LONGEST_NAME)?;
    let id = session.get(private, ID, size_of::<Voucher>())?;
    let Some((name, id)) = name.filter(|name| keys::is_name(name)).zip(id) else {
        return Ok(None);
    };
    let public = [
        (CLASS, PUBLIC_KEY),
        (PRIVATE, TRUE),
        (EC_PARAMS, P256),
        (LABEL, &name),
        (ID, &id),
    ];
    let Some(&public) = session.find(&public)?.first() else {
        return Ok(None);
    };
    Ok(session.point(public)?.map(|point| Key {
        name: String::from_utf8_lossy(&name).into(),
        token: *token,
        id,
        point,
    }))
}

fn explain(error: Error) -> Failure {
    let (code, message) = match error {
        Error::App(Tee::ITEM_NOT_FOUND) => (
            Code::NotInImage,
            "this image has no PKCS#11 TA; build it with --pkcs11".into(),
        ),
        Error::App(Tee::NOT_SUPPORTED) => (
            Code::NotInImage,
            "this image's utpm is from an older release; update the image".into(),
        ),
        Error::App(keys::NO_FREE_SLOT) => (
            Code::Failed,
            "each user with keys needs one of the PKCS#11 TA's slots, and all are taken; delete \
             one user's keys and run this as root, or give the key to a user who has some"
                .into(),
        ),
        Error::App(keys::TOO_MANY_KEYS) => (
            Code::Failed,
            format!("a user may have {MOST_KEYS} keys; delete one first"),
        ),
        Error::App(code::DEVICE_MEMORY) => (
            Code::Failed,
            "the PKCS#11 TA has no room; delete keys, end some of its clients, or make room on \
             the supplicant's disk"
                .into(),
        ),
        // The TA gives these when it cannot read or write its tokens.
        Error::App(Tee::SECURITY | Tee::TARGET_DEAD) | Error::Tee(Tee::TARGET_DEAD) => {
            return crate::no_secret::explain().unwrap_or_else(|| {
                let message = "the PKCS#11 TA cannot use secure storage: `ravelin log` has the \
                               reason, and `ravelin tee mount` mounts its disk";
                Failure::new(Code::Failed, message)
            });
        }
        error => return error.into(),
    };
    Failure::new(code, message)
}
