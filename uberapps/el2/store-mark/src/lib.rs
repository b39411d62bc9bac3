//! Remembers the state of the trusted OS's store on a board that has no card to record it on.
//!
//! Linux may restart that TEE, which wipes its memory. The mark is kept here so that a restart
//! does not make the TEE accept an older copy of the store. It lasts until the board resets.
#![no_std]
#![forbid(unsafe_code)]

use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::trusted_os::{READ_STORE_MARK, STORE_MARK_SIZE, WRITE_STORE_MARK};
use ravelin_uberapp_api::{Call, Reply, Tee};
use spin::mutex::SpinMutex;

/// The mark, which is all zeros until the TEE first writes it.
#[derive(Default)]
pub struct StoreMark(SpinMutex<[u8; STORE_MARK_SIZE]>);

impl StoreMark {
    /// A mark that has not been written.
    pub const fn new() -> Self {
        Self(SpinMutex::new([0; _]))
    }

    /// Answers the two calls on the mark, and any other with `NOT_SUPPORTED`.
    pub fn answer(&self, tee: &dyn Tee, call: &Call) -> Reply {
        match call.function {
            READ_STORE_MARK | WRITE_STORE_MARK if !tee.speaks_optee() => {
                return Err(CallError::DENIED);
            }
            READ_STORE_MARK => {
                let mark = *self.0.lock();
                call.copy_out(tee, &mark)?;
            }
            WRITE_STORE_MARK => {
                let mut mark = [0; STORE_MARK_SIZE];
                call.copy_in(tee, &mut mark)?;
                *self.0.lock() = mark;
            }
            _ => return Err(CallError::NOT_SUPPORTED),
        }
        Ok([0; 3])
    }
}
