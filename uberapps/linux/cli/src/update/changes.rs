//! What an update adds and drops.

use std::fmt;

use serde::Serialize;

use super::contents::{Contents, ta_name};

/// How one list differs from another.
#[derive(Default, Serialize)]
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
}

/// A key as `cargo xtask keygen` prints it.
fn fingerprint(key: &[u8; 32]) -> String {
    hex::encode(&key[..8])
}

/// A setting in the running image, and in the update.
#[derive(Serialize)]
struct Step<T> {
    from: T,
    to: T,
}

#[derive(Serialize)]
pub struct Changes {
    tees: Difference,
    /// Like `ta_keys` and `store_epoch`, this is `None` unless both bundles could be read.
    built_in_tas: Option<Difference>,
    ta_keys: Option<Difference>,
    trusted_keys: Difference,
    signer: Step<String>,
    production: Step<bool>,
    store_epoch: Option<Step<u32>>,
}

impl Changes {
    pub fn between(old: &Contents, new: &Contents) -> Self {
        let bundles = old.bundle.as_ref().zip(new.bundle.as_ref());
        Self {
            tees: Difference::of(&old.tees, &new.tees, String::clone),
            built_in_tas: bundles
                .map(|(old, new)| Difference::of(&old.tas, &new.tas, |&ta| ta_name(ta))),
            ta_keys: bundles.map(|(old, new)| {
                // `openssl rsa -modulus` starts with the same digits.
                Difference::of(&old.keys, &new.keys, |key| {
                    hex::encode(&key.modulus[..key.modulus.len().min(8)])
                })
            }),
            store_epoch: bundles.map(|(old, new)| Step {
                from: old.store_epoch,
                to: new.store_epoch,
            }),
            trusted_keys: Difference::of(&old.trusted_keys, &new.trusted_keys, fingerprint),
            signer: Step {
                from: fingerprint(&old.signer),
                to: fingerprint(&new.signer),
            },
            production: Step {
                from: old.is_production,
                to: new.is_production,
            },
        }
    }
}

/// One line for each change.
impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [
            ("TEE", Some(&self.tees)),
            ("built-in TA", self.built_in_tas.as_ref()),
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
        let Step { from: old, to: new } = &self.signer;
        if old != new {
            writeln!(f, "Changes the signer from {old} to {new}.")?;
        }
        match [self.production.from, self.production.to] {
            [false, true] => writeln!(
                f,
                "Adds the production mark, which no later image can drop."
            )?,
            [true, false] => writeln!(f, "Drops the production mark.")?,
            _ => {}
        }
        match self.store_epoch {
            Some(Step { from: old, to: new }) if new > old => writeln!(
                f,
                "Raises store-epoch from {old} to {new}, which erases secure storage."
            ),
            Some(_) => Ok(()),
            None => writeln!(f, "Its changes to the TAs and their keys are not known."),
        }
    }
}
