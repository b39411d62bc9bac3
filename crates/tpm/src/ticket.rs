//! Tickets: HMACs by which the TPM later recognises what it has checked or made.

use alloc::vec::Vec;

use crate::code::{Code, Result, require};
use crate::handle::{self, NULL};
use crate::hash::{Hash, same};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};

pub(crate) const CREATION: u16 = 0x8021;
pub(crate) const VERIFIED: u16 = 0x8022;
pub(crate) const AUTH_SECRET: u16 = 0x8023;
pub(crate) const HASH_CHECK: u16 = 0x8024;
pub(crate) const AUTH_SIGNED: u16 = 0x8025;

pub(crate) struct Ticket<'a> {
    pub tag: u16,
    hierarchy: u32,
    pub hmac: &'a [u8],
}

impl<'a> Ticket<'a> {
    pub fn read(reader: &mut Reader<'a>, tags: &[u16]) -> Result<Self> {
        let tag = reader.u16()?;
        require(tags.contains(&tag), Code::TAG)?;
        Ok(Self {
            tag,
            hierarchy: handle::read_hierarchy(reader)?,
            hmac: reader.digest()?,
        })
    }

    /// Writes a ticket that proves nothing.
    pub fn write_null(tag: u16, out: &mut Vec<u8>) {
        out.u16(tag).u32(NULL).u16(0);
    }
}

impl Tpm {
    /// Each part has its size before it, so that no bytes can move from one to the next.
    fn ticket_hmac(&self, tag: u16, hierarchy: u32, parts: &[&[u8]]) -> Vec<u8> {
        let mut message = crate::Secret::default();
        message.u16(tag);
        parts.iter().for_each(|part| _ = message.sized(part));
        Hash::Sha256.hmac(&self.seeds(hierarchy).proof, &[&message])
    }

    pub(crate) fn write_ticket(
        &self,
        tag: u16,
        hierarchy: u32,
        parts: &[&[u8]],
        out: &mut Vec<u8>,
    ) {
        out.u16(tag).u32(hierarchy);
        out.sized(&self.ticket_hmac(tag, hierarchy, parts));
    }

    pub(crate) fn is_valid(&self, ticket: &Ticket, parts: &[&[u8]]) -> bool {
        same(
            ticket.hmac,
            &self.ticket_hmac(ticket.tag, ticket.hierarchy, parts),
        )
    }
}
