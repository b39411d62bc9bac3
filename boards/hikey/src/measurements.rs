//! Tells the guest which image runs, and gives TEEs the shim's record of the boot and the
//! store's mark.

use ravelin_abi::call::{CallError, service};
use ravelin_abi::trusted_os::{BOOT_MANIFEST, MAX_MANIFEST_SIZE};
use ravelin_abi::update::{SERVICE, STATUS, Status};
use ravelin_store_mark::StoreMark;
use ravelin_uberapp_api::{Call, Error, Hypervisor, Reply, Setup, Tee, Uberapp};
use spin::mutex::SpinMutex;

static MANIFEST: SpinMutex<[u8; MAX_MANIFEST_SIZE]> = SpinMutex::new([0; _]);
static IMAGE: SpinMutex<[u8; size_of::<Status>()]> = SpinMutex::new([0; _]);
static STORE_MARK: StoreMark = StoreMark::new();

pub fn keep(image: &[u8; size_of::<Status>()]) {
    IMAGE.lock().copy_from_slice(image);
}

pub struct Measurements;

impl Uberapp for Measurements {
    fn name(&self) -> &'static str {
        "measurements"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        MANIFEST
            .lock()
            .copy_from_slice(&setup.boot_record().provenance.head);
        setup.answer_calls(service(SERVICE))
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        match call.function {
            STATUS => call
                .copy_out(hypervisor, &IMAGE.lock()[..])
                .map(|()| [0; 3]),
            _ => Err(CallError::NOT_SUPPORTED),
        }
    }

    fn tee_call(&self, _: &dyn Hypervisor, tee: &dyn Tee, call: &Call) -> Reply {
        match call.function {
            BOOT_MANIFEST => call
                .copy_out(tee, &MANIFEST.lock()[..])
                .map(|()| [MAX_MANIFEST_SIZE as u64, 0, 0]),
            _ => STORE_MARK.answer(tee, call),
        }
    }
}
