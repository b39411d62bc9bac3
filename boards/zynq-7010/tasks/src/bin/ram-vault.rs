//! Keeps each client's secrets in the task's own memory, until the task or the board restarts.

#![cfg_attr(target_os = "none", no_std, no_main)]

use ravelin_tz_sdk::{Error, task};
use ravelin_zynq_tasks::vault::{self, TABLE_SIZE, Table};

task!(start);

fn start() -> Result<(), Error> {
    let mut memory = [0; TABLE_SIZE];
    let mut table = Table::new(&mut memory);
    vault::serve(|owner, request, value| table.handle(owner, request, value))
}
