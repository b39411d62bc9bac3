//! A TA's system calls. Its address space is current while they run.
//!
//! A bad address or handle gives an error, at which the TA's runtime panics.

mod asymmetric;
mod call;
mod objects;
mod operations;
mod peers;
mod persistent;
mod properties;
mod service;
mod time;
mod unsupported;

use ravelin_optee_abi::syscall::*;
use ravelin_optee_abi::{Error, Result};

pub use self::call::{Call, Peers, Service, SessionState};
use crate::kernel::user::{self, Buffer};
use crate::machine::{Log, Machine};

impl<M: Machine> Call<'_, M> {
    // Out of line, so that a call that makes no system calls pays nothing for them.
    #[inline(never)]
    pub fn serve(&mut self, number: u64, [a, b, c, d, e, f, g, h]: [u64; 8]) -> Result {
        match number {
            LOG => self.log(Buffer(a, b)),
            CHECK_ACCESS_RIGHTS => self.ta.program.space.check(a as u32, b, c),
            CRYP_RANDOM_NUMBER_GENERATE => {
                Buffer(a, b).fill::<M>(|_, chunk| self.context.services.random.fill(chunk))
            }

            GET_PROPERTY => self.property(a as u32, b, [c, d], [e, f], g),
            GET_PROPERTY_NAME_TO_INDEX => properties::index_of::<M>(a as u32, Buffer(b, c), d),

            OPEN_TA_SESSION => self.open_session(a, b as u32, c, d, e),
            CLOSE_TA_SESSION => self.close_session(a),
            INVOKE_TA_COMMAND => self.invoke_session(a, b as u32, c as u32, d, e),

            GET_CANCELLATION_FLAG => user::put::<M>(a, u32::from(self.is_cancelled())),
            UNMASK_CANCELLATION => self.mask_cancellation(false, a),
            MASK_CANCELLATION => self.mask_cancellation(true, a),
            WAIT => self.wait(a as u32),
            GET_TIME => self.time(a, b),
            SET_TA_TIME => self.set_time(user::get::<M, _>(a)?),

            CRYP_OBJ_ALLOC => self.allocate_object(a as u32, b as u32, c),
            CRYP_OBJ_CLOSE => self.ta.objects.remove(a).map(drop),
            CRYP_OBJ_RESET => self.transient(a).map(|key| key.reset()),
            CRYP_OBJ_GET_INFO => user::put::<M>(b, self.ta.objects.get(a)?.info()),
            CRYP_OBJ_RESTRICT_USAGE => self.restrict_usage(a, b as u32),
            CRYP_OBJ_GET_ATTR => self.attribute(a, b as u32, c, d),
            CRYP_OBJ_POPULATE => self.populate_key(a, [b, c]),
            CRYP_OBJ_GENERATE_KEY => self.generate_key(a, b as u32, [c, d]),
            CRYP_OBJ_COPY => self.copy_object(a, b),

            CRYP_STATE_ALLOC => self.allocate_operation(a as u32, b as u32, [c, d], e),
            CRYP_STATE_COPY => self.copy_operation(a, b),
            CRYP_STATE_FREE => self.free_operation(a),
            HASH_INIT => self.start_hash(a),
            HASH_UPDATE => self.update_hash(a, Buffer(b, c)),
            HASH_FINAL => self.finish_hash(a, Buffer(b, c), [d, e]),
            CIPHER_INIT => self.start_cipher(a, Buffer(b, c)),
            CIPHER_UPDATE => self.update_cipher(a, Buffer(b, c), [d, e]),
            CIPHER_FINAL => self.finish_cipher(a, Buffer(b, c), [d, e]),
            AUTHENC_INIT => self.start_authenticated(a, Buffer(b, c), d, [e, f]),
            AUTHENC_UPDATE_AAD => self.update_header(a, Buffer(b, c)),
            AUTHENC_UPDATE_PAYLOAD => self.update_payload(a, Buffer(b, c), [d, e]),
            AUTHENC_ENC_FINAL => self.seal(a, Buffer(b, c), [d, e], [f, g]),
            AUTHENC_DEC_FINAL => self.unseal(a, Buffer(b, c), [d, e], Buffer(f, g)),
            ASYMM_OPERATE => self.operate(a, [b, c], Buffer(d, e), [f, g]),
            ASYMM_VERIFY => self.verify(a, [b, c], Buffer(d, e), Buffer(f, g)),
            CRYP_DERIVE_KEY => self.derive(a, [b, c], d),

            STORAGE_OBJ_OPEN => self.open_object(a, Buffer(b, c), d, e),
            STORAGE_OBJ_CREATE => self.create_object(a, Buffer(b, c), d, e, Buffer(f, g), h),
            STORAGE_OBJ_DEL => self.delete_object(a),
            STORAGE_OBJ_RENAME => self.rename_object(a, Buffer(b, c)),
            STORAGE_OBJ_READ => self.read_object(a, Buffer(b, c), d),
            STORAGE_OBJ_WRITE => self.write_object(a, Buffer(b, c)),
            STORAGE_OBJ_TRUNC => self.truncate_object(a, b),
            STORAGE_OBJ_SEEK => self.seek_object(a, b as i32, c as u32),
            STORAGE_ENUM_ALLOC => self.allocate_listing(a),
            STORAGE_ENUM_FREE => self.ta.listings.remove(a).map(drop),
            STORAGE_ENUM_RESET => self.ta.listings.get(a).map(|listing| *listing = None),
            STORAGE_ENUM_START => self.start_listing(a, b),
            STORAGE_ENUM_NEXT => self.list_next(a, b, c, d),

            _ => Err(Error::NOT_SUPPORTED),
        }
    }

    fn log(&self, text: Buffer) -> Result {
        let text = Buffer(text.0, text.1.min(1024)).to_vec::<M>(1024)?;
        let name = u32::from_be_bytes(*self.ta.uuid.0.first_chunk().expect("there are 16"));
        // A Rust panic's message shows values that the TA never chose to publish.
        let log = match text.starts_with(b"panicked at ") {
            true => Log::Private,
            false => Log::App,
        };
        for line in alloc::string::String::from_utf8_lossy(&text).lines() {
            let line = line.trim_end_matches('\0');
            let line = &line[..line.floor_char_boundary(240)];
            M::log(log, format_args!("{name:08x}: {line}"));
        }
        Ok(())
    }
}
