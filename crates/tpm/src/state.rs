//! All that outlives a loss of power, and the record that holds it.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::Secret;
use crate::audit::Audit;
use crate::code::{Code, Result, require};
use crate::handle::Handles;
use crate::hash::Hash;
use crate::index::{Flags, Index, MAX_INDEX_SIZE, Type};
use crate::object::Object;
use crate::platform::{Crypto, Platform};
use crate::wire::{Reader, Writer};
use crate::wrap::random;

/// The record starts with these bytes, and then its version.
pub(crate) const MAGIC: &[u8] = b"RVLNTPM2";
pub(crate) const VERSION: u16 = 1;

pub(crate) const MOST_INDICES: usize = 128;
/// The most bytes of data in all indices together.
pub(crate) const MOST_INDEX_BYTES: usize = 32 << 10;
pub(crate) const MOST_PERSISTENT: usize = 32;

pub(crate) const SEED_SIZE: usize = 32;

/// A hierarchy's secrets.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Seeds {
    /// Gives its primary objects. The endorsement hierarchy's is only a salt for the platform's
    /// seed, and is empty until `ChangeEPS`.
    pub primary: Secret,
    /// Authenticates its tickets and saved contexts.
    pub proof: Secret,
}

impl Seeds {
    pub fn new(crypto: &mut dyn Crypto) -> Result<Self> {
        Ok(Self {
            primary: random(crypto, SEED_SIZE)?,
            proof: random(crypto, SEED_SIZE)?,
        })
    }
}

/// How a hierarchy's user proves who they are.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Access {
    pub auth: Secret,
    pub hash: Option<Hash>,
    pub policy: Vec<u8>,
}

/// The defence against guessed passwords.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Lockout {
    pub failures: u32,
    pub most_failures: u32,
    /// Seconds after which one failure is forgiven. Zero turns counting off.
    pub interval: u32,
    /// Seconds for which a wrong lockout password blocks that password. Zero means until a reboot.
    pub recovery: u32,
    pub is_blocked: bool,
    /// A password has been tried since the last start or shutdown, so a failure may have been lost.
    pub is_at_risk: bool,
}

impl Lockout {
    pub const DEFAULT: Self = Self {
        failures: 0,
        most_failures: 32,
        interval: 600,
        recovery: 3600,
        is_blocked: false,
        is_at_risk: false,
    };
}

#[derive(Clone, PartialEq)]
pub(crate) struct State {
    pub storage_seeds: Seeds,
    pub endorsement_seeds: Seeds,
    pub platform_seeds: Seeds,
    pub owner: Access,
    pub endorsement: Access,
    pub lockout_access: Access,
    pub lockout: Lockout,
    pub is_clear_disabled: bool,
    /// Lasts for one boot. It is stored so that a restart of the TPM does not undo it.
    pub disabled: Handles,
    /// The clock when the record was last stored.
    pub clock: u64,
    /// No later clock has ever been reported.
    pub is_clock_safe: bool,
    /// `Shutdown` has run, and the clock has not been reported since.
    pub is_orderly: bool,
    pub reset_count: u32,
    /// The highest value of any counter that was removed. New counters start above it.
    pub highest_count: u64,
    pub indices: BTreeMap<u32, Arc<Index>>,
    pub objects: BTreeMap<u32, Arc<Object>>,
    pub audit: Audit,
}

impl State {
    pub fn new(platform: &mut dyn Platform) -> Result<Self> {
        let first_seed = platform.first_seed()?;
        let mut seeds = |hierarchy: &[u8]| match &first_seed {
            Some(seed) => Ok(Seeds {
                primary: Hash::Sha256.kdfa(seed, b"FIRST SEED\0", [hierarchy, &[]], SEED_SIZE),
                proof: Hash::Sha256.kdfa(seed, b"FIRST PROOF\0", [hierarchy, &[]], SEED_SIZE),
            }),
            None => Seeds::new(platform),
        };
        Ok(Self {
            storage_seeds: seeds(b"storage")?,
            endorsement_seeds: Seeds {
                primary: Secret::default(),
                proof: seeds(b"endorsement")?.proof,
            },
            platform_seeds: seeds(b"platform")?,
            owner: Access::default(),
            endorsement: Access::default(),
            lockout_access: Access::default(),
            lockout: Lockout::DEFAULT,
            is_clear_disabled: false,
            disabled: Handles::empty(),
            clock: 0,
            is_clock_safe: true,
            is_orderly: true,
            reset_count: 0,
            highest_count: 0,
            indices: BTreeMap::new(),
            objects: BTreeMap::new(),
            audit: Audit::new(),
        })
    }

    /// Whether `next` differs only in the record of starts and shutdowns.
    pub fn is_same_but_for_starts(&self, next: &Self) -> bool {
        *next
            == Self {
                is_clock_safe: next.is_clock_safe,
                is_orderly: next.is_orderly,
                reset_count: next.reset_count,
                ..self.clone()
            }
    }

    pub fn change_indices(&mut self, change: impl Fn(&mut Index)) {
        (self.indices.values_mut()).for_each(|index| change(Arc::make_mut(index)));
    }

    pub fn remove_indices(&mut self, is_removed: impl Fn(&Index) -> bool) {
        self.indices.retain(|_, index| {
            if is_removed(index) && index.kind() == Type::Counter {
                self.highest_count = self.highest_count.max(index.number().unwrap_or(0));
            }
            !is_removed(index)
        });
    }

    pub fn to_bytes(&self) -> Secret {
        let mut out = Secret::default();
        out.bytes(MAGIC).u16(VERSION);
        for seeds in [
            &self.storage_seeds,
            &self.endorsement_seeds,
            &self.platform_seeds,
        ] {
            out.sized(&seeds.primary).sized(&seeds.proof);
        }
        for access in [&self.owner, &self.endorsement, &self.lockout_access] {
            out.sized(&access.auth).u16(Hash::id_or_null(access.hash));
            out.sized(&access.policy);
        }
        let lockout = &self.lockout;
        out.u32(lockout.failures).u32(lockout.most_failures);
        out.u32(lockout.interval).u32(lockout.recovery);
        out.flag(lockout.is_blocked).flag(lockout.is_at_risk);
        out.flag(self.is_clear_disabled);
        for switch in SWITCHES {
            out.flag(self.disabled.contains(switch));
        }
        out.u64(self.clock).flag(self.is_clock_safe);
        out.flag(self.is_orderly).u32(self.reset_count);
        out.u64(self.highest_count).u32(self.indices.len() as u32);
        for index in self.indices.values() {
            out.sized(&index.public()).sized(&index.auth);
            out.sized(&index.data);
        }
        out.u32(self.objects.len() as u32);
        for (&handle, object) in &self.objects {
            object.write(out.u32(handle));
        }
        self.audit.write(&mut out);
        out
    }

    /// Reads what follows the version.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let state = Self {
            storage_seeds: read_seeds(reader)?,
            endorsement_seeds: read_seeds(reader)?,
            platform_seeds: read_seeds(reader)?,
            owner: read_access(reader)?,
            endorsement: read_access(reader)?,
            lockout_access: read_access(reader)?,
            lockout: Lockout {
                failures: reader.u32()?,
                most_failures: reader.u32()?,
                interval: reader.u32()?,
                recovery: reader.u32()?,
                is_blocked: reader.flag()?,
                is_at_risk: reader.flag()?,
            },
            is_clear_disabled: reader.flag()?,
            disabled: (SWITCHES.into_iter())
                .filter_map(|switch| reader.flag().map(|is| is.then_some(switch)).transpose())
                .collect::<Result<_>>()?,
            clock: reader.u64()?,
            is_clock_safe: reader.flag()?,
            is_orderly: reader.flag()?,
            reset_count: reader.u32()?,
            highest_count: reader.u64()?,
            indices: BTreeMap::from_iter(reader.list(MOST_INDICES as u32, read_index)?),
            objects: BTreeMap::from_iter(reader.list(MOST_PERSISTENT as u32, |reader| {
                let handle = Handles::PERSISTENT.read(reader)?;
                Ok((handle, Arc::new(Object::read(reader)?)))
            })?),
            audit: Audit::read(reader)?,
        };
        reader.end().map(|()| state)
    }
}

/// What `HierarchyControl` turns off, in the order of `TPMA_STARTUP_CLEAR` and of the record.
pub(crate) const SWITCHES: [Handles; 4] = [
    Handles::PLATFORM,
    Handles::OWNER,
    Handles::ENDORSEMENT,
    Handles::PLATFORM_NV,
];

fn read_seeds(reader: &mut Reader) -> Result<Seeds> {
    Ok(Seeds {
        primary: reader.digest()?.to_vec().into(),
        proof: reader.digest()?.to_vec().into(),
    })
}

fn read_access(reader: &mut Reader) -> Result<Access> {
    Ok(Access {
        auth: reader.auth()?.to_vec().into(),
        hash: Hash::read_or_null(reader)?,
        policy: reader.digest()?.to_vec(),
    })
}

fn read_index(reader: &mut Reader) -> Result<(u32, Arc<Index>)> {
    let mut index = Index::read_public(reader)?;
    index.auth = reader.auth()?.to_vec().into();
    let data = reader.sized(MAX_INDEX_SIZE)?;
    let size_suits = match index.kind() {
        Type::Ordinary => true,
        Type::Extend => data.len() == index.hash.size(),
        _ => data.len() == 8,
    };
    require(size_suits && data.len() == index.data.len(), Code::SIZE)?;
    if index.is(Flags::WRITTEN) {
        index.data.copy_from_slice(data);
    }
    Ok((index.handle, Arc::new(index)))
}
