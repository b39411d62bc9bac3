//! Whatever a handle names, as authorization sees it.

use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::Secret;
use crate::handle::{ENDORSEMENT, LOCKOUT, NULL, OWNER, PLATFORM};
use crate::hash::Hash;
use crate::index::{Flags, Index};
use crate::object::Object;
use crate::public::Attributes;
use crate::session::Guard;
use crate::state::Access;
use crate::tpm::{Loaded, Tpm};

/// What a command does with a handle that it must be authorized for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    User,
    /// As `User`, but an index is written and not read.
    Writer,
    Admin,
    Duplicate,
}

pub(crate) enum Entity {
    Object(Arc<Object>),
    Index(Arc<Index>),
    /// With its password.
    Sequence(Secret),
    /// A hierarchy, a PCR or a session, which its handle names.
    Fixed(u32, Access),
}

impl Tpm {
    pub(crate) fn entity(&self, handle: u32) -> Entity {
        if let Some(Loaded::Sequence(sequence)) = self.loaded(handle) {
            return Entity::Sequence(sequence.auth.clone());
        }
        let access = match handle {
            OWNER => self.state.owner.clone(),
            ENDORSEMENT => self.state.endorsement.clone(),
            LOCKOUT => self.state.lockout_access.clone(),
            PLATFORM => self.platform_access.clone(),
            _ => Access::default(),
        };
        (self.object(handle).map(Entity::Object))
            .or_else(|| self.index(handle).ok().map(Entity::Index))
            .unwrap_or(Entity::Fixed(handle, access))
    }
}

impl Entity {
    pub fn name(&self) -> Vec<u8> {
        match self {
            Self::Object(object) => object.name.clone(),
            Self::Index(index) => index.name(),
            Self::Sequence(_) => Vec::new(),
            Self::Fixed(handle, _) => handle.to_be_bytes().into(),
        }
    }

    pub fn auth(&self) -> &[u8] {
        match self {
            Self::Object(object) => object.auth(),
            Self::Index(index) => &index.auth,
            Self::Sequence(auth) | Self::Fixed(_, Access { auth, .. }) => auth,
        }
    }

    /// Tells it from another entity that has the same name, or from itself with a new password.
    pub fn binding(&self) -> Secret {
        Hash::Sha256.hmac(self.auth(), &[&self.name()]).into()
    }

    pub fn hierarchy(&self) -> u32 {
        match self {
            Self::Object(object) => object.hierarchy,
            Self::Index(index) if index.is(Flags::PLATFORM_CREATE) => PLATFORM,
            Self::Fixed(handle @ (PLATFORM | ENDORSEMENT), _) => *handle,
            Self::Sequence(_) => NULL,
            _ => OWNER,
        }
    }

    pub fn guard(&self) -> Guard {
        let counter = match self {
            Self::Object(object) => !object.public.is(Attributes::NO_DA),
            Self::Index(index) => !index.is(Flags::NO_DA),
            _ => false,
        };
        let lockout = matches!(self, Self::Fixed(LOCKOUT, _));
        Guard {
            counter,
            lockout,
            is_secret: (counter || lockout) && !self.auth().is_empty(),
        }
    }

    pub fn needs_policy(&self, role: Role) -> bool {
        match (role, self) {
            (Role::User | Role::Writer, _) | (Role::Admin, Self::Sequence(_)) => false,
            (Role::Admin, Self::Object(key)) => key.public.is(Attributes::ADMIN_WITH_POLICY),
            _ => true,
        }
    }

    /// Whether its password alone gives a role that needs no policy.
    pub fn takes_password(&self, role: Role) -> bool {
        match self {
            Self::Object(object) => {
                let is_allowed =
                    role == Role::Admin || object.public.is(Attributes::USER_WITH_AUTH);
                is_allowed && object.sensitive.is_some()
            }
            Self::Index(index) if role == Role::Writer => index.is(Flags::AUTH_WRITE),
            Self::Index(index) if index.is_pin() => self.has_tries_left(),
            Self::Index(index) => index.is(Flags::AUTH_READ),
            _ => true,
        }
    }

    /// False for a PIN index that is unwritten or has reached its limit.
    pub fn has_tries_left(&self) -> bool {
        match self {
            Self::Index(index) if index.is_pin() => {
                index.pin().is_some_and(|(count, limit)| count < limit)
            }
            _ => true,
        }
    }

    /// The policy that gives `role`, if a policy can.
    pub fn policy(&self, role: Role) -> Option<(Option<Hash>, &[u8])> {
        match self {
            Self::Object(object) if object.sensitive.is_some() => {
                Some((object.public.hash, &object.public.policy))
            }
            Self::Index(index) if !index.policy.is_empty() => {
                let is_allowed = match role {
                    Role::User => index.is(Flags::POLICY_READ),
                    Role::Writer => index.is(Flags::POLICY_WRITE),
                    _ => true,
                };
                is_allowed.then_some((Some(index.hash), &index.policy))
            }
            Self::Fixed(_, access) if !access.policy.is_empty() => {
                Some((access.hash, &access.policy))
            }
            _ => None,
        }
    }
}
