//! The calls of the TEE that speaks OP-TEE's ABI. The card has one rollback record, and it is that TEE's.

use core::sync::atomic::Ordering::Relaxed;

use ravelin_store_mark::StoreMark;
use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::trusted_os::{
    BOOT_MANIFEST, READ_ROLLBACK_RECORD, ROLLBACK_RECORD_SIZE, SLOT_STATE, WRITE_ROLLBACK_RECORD,
};
use ravelin_uberapp_api::{Call, Hypervisor, Reply, Tee};

use crate::{Board, Update};

/// Stands in for the record when the board was not booted from a card's slot.
static STORE_MARK: StoreMark = StoreMark::new();

impl<B: Board> Update<B> {
    pub(crate) fn answer_tee(
        &self,
        hypervisor: &dyn Hypervisor,
        tee: &dyn Tee,
        call: &Call,
    ) -> Reply {
        let origin = self.origin.get().ok_or(CallError::NOT_SUPPORTED)?;
        match call.function {
            READ_ROLLBACK_RECORD | WRITE_ROLLBACK_RECORD if !tee.speaks_optee() => {
                return Err(CallError::DENIED);
            }
            READ_ROLLBACK_RECORD => call.copy_out(tee, &self.rollback_record(hypervisor)?)?,
            WRITE_ROLLBACK_RECORD => {
                let mut record = [0; ROLLBACK_RECORD_SIZE];
                call.copy_in(tee, &mut record)?;
                self.set_rollback_record(hypervisor, &record)?;
            }
            BOOT_MANIFEST => {
                call.copy_out(tee, &self.head.lock()[..origin.head_size])?;
                return Ok([origin.head_size as u64, 0, 0]);
            }
            SLOT_STATE => {
                let on_trial = !self.is_confirmed.load(Relaxed);
                let state = origin.slots.map_or(0, |_| if on_trial { 1 } else { 2 });
                return Ok([state, 0, 0]);
            }
            _ => return STORE_MARK.answer(tee, call),
        }
        Ok([0; 3])
    }
}
