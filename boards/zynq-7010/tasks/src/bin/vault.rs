//! Keeps each client's secrets in the QSPI flash.

#![cfg_attr(target_os = "none", no_std, no_main)]

use ravelin_tz_sdk::{Capability, Error, task};
use ravelin_zynq_tasks::map_device;
use ravelin_zynq_tasks::qspi::Qspi;
use ravelin_zynq_tasks::vault::{self, FlashVault, Keys, Status, TABLE_SIZE};

task!(start);

fn start() -> Result<(), Error> {
    let own = Capability::look_up("self")?;
    let keys = Keys {
        device: own.secret().ok(),
        image: own.image_secret()?,
    };
    let Ok(registers) = map_device("qspi") else {
        return vault::serve(|_, _, _| Err(Status::FlashFailed));
    };
    let mut memory = [0; TABLE_SIZE];
    let mut secrets = FlashVault::new(Qspi::new(registers), keys, &mut memory);
    vault::serve(|owner, request, value| {
        if let Ok(time) = own.time() {
            secrets.set_time(time.ticks / u64::from(time.frequency));
        }
        secrets.handle(owner, request, value)
    })
}
