//! What an update adds and drops.

use std::fmt;

use super::contents::{Contents, ta_name};
use crate::json::{Json, object};

/// How one list differs from another.
#[derive(Default)]
struct Difference {
    added: Vec<String>,
    dropped: Vec<String>,
}

impl Difference {
    fn of<T: PartialEq>(old: &[T], new: &[T], name: impl Fn(&T) -> String) -> Self {
        let only_in = |list: &[T], other: &[T]| {
            let items = list.iter().filter(|item| !other.contains(item));
            items.map(&name).collect()
        };
        Self {
            added: only_in(new, old),
            dropped: only_in(old, new),
        }
    }

    fn to_json(&self) -> Json {
        let list = |names: &[String]| Json::from_iter(names.iter().map(|it| it.as_str().into()));
        object! { "added": list(&self.added), "dropped": list(&self.dropped) }
    }
}

/// A key as `cargo xtask keygen` prints it.
fn fingerprint(key: &[u8; 32]) -> String {
    hex::encode(&key[..8])
}

pub struct Changes {
    tees: Difference,
    /// These three are `None` unless both bundles could be read.
    tas: Option<Difference>,
    ta_keys: Option<Difference>,
    store_epoch: Option<[u32; 2]>,
    trusted_keys: Difference,
    signer: [String; 2],
    production: [bool; 2],
}

impl Changes {
    pub fn between(old: &Contents, new: &Contents) -> Self {
        let bundles = old.bundle.as_ref().zip(new.bundle.as_ref());
        Self {
            tees: Difference::of(&old.tees, &new.tees, String::clone),
            tas: bundles.map(|(old, new)| Difference::of(&old.tas, &new.tas, |&ta| ta_name(ta))),
            ta_keys: bundles.map(|(old, new)| {
                // `openssl rsa -modulus` starts with the same digits.
                Difference::of(&old.keys, &new.keys, |key| {
                    hex::encode(&key.modulus[..key.modulus.len().min(8)])
                })
            }),
            store_epoch: bundles.map(|(old, new)| [old.store_epoch, new.store_epoch]),
            trusted_keys: Difference::of(&old.trusted_keys, &new.trusted_keys, fingerprint),
            signer: [&old.signer, &new.signer].map(fingerprint),
            production: [old.is_production, new.is_production],
        }
    }

    pub fn to_json(&self) -> Json {
        fn step<T: Into<Json>>([from, to]: [T; 2]) -> Json {
            object! { "from": from.into(), "to": to.into() }
        }
        object! {
            "tees": self.tees.to_json(),
            "built_in_tas": self.tas.as_ref().map(Difference::to_json),
            "ta_keys": self.ta_keys.as_ref().map(Difference::to_json),
            "trusted_keys": self.trusted_keys.to_json(),
            "signer": step(self.signer.each_ref().map(String::as_str)),
            "production": step(self.production),
            "store_epoch": self.store_epoch.map(step),
        }
    }
}

/// One line for each change.
impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [
            ("TEE", Some(&self.tees)),
            ("built-in TA", self.tas.as_ref()),
            ("TA key", self.ta_keys.as_ref()),
            ("trusted signing key", Some(&self.trusted_keys)),
        ];
        for (kind, difference) in lists {
            let Some(Difference { added, dropped }) = difference else {
                continue;
            };
            for (verb, names) in [("Adds", added), ("Drops", dropped)] {
                for name in names {
                    writeln!(f, "{verb} the {kind} {name}.")?;
                }
            }
        }
        let [old, new] = &self.signer;
        if old != new {
            writeln!(f, "Changes the signer from {old} to {new}.")?;
        }
        match self.production {
            [false, true] => writeln!(
                f,
                "Adds the production mark, which no later image can drop."
            )?,
            [true, false] => writeln!(f, "Drops the production mark.")?,
            _ => {}
        }
        match self.store_epoch {
            Some([old, new]) if new > old => writeln!(
                f,
                "Raises store-epoch from {old} to {new}, which erases secure storage."
            ),
            Some(_) => Ok(()),
            None => writeln!(f, "Its changes to the TAs and their keys are not known."),
        }
    }
}
