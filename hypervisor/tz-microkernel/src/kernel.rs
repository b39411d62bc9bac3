//! The kernel's whole state.

use ravelin_cap_ipc::Ipc;
use ravelin_tz_platform::Console;
use ravelin_tz_platform::config::{Boot, MAX_PARTITIONS};
use ravelin_tz_sdk::abi::LOG_NOTICE;

use crate::arch::Arch;
use crate::system::System;

/// The kernel, with room for so many partitions and ports.
#[repr(C)]
pub struct Kernel<A: Arch, const PARTITIONS: usize, const PORTS: usize> {
    pub(crate) system: System<A, PARTITIONS>,
    pub(crate) ipc: A::Storage<Ipc<PARTITIONS, PORTS>>,
}

impl<A: Arch, const PARTITIONS: usize, const PORTS: usize> Kernel<A, PARTITIONS, PORTS> {
    /// A kernel for the system that `boot` describes, which must fit. `ipc` is new.
    #[inline(always)]
    pub fn new(arch: A, ipc: A::Storage<Ipc<PARTITIONS, PORTS>>, boot: &'static Boot) -> Self {
        const { assert!(PARTITIONS <= MAX_PARTITIONS) };
        Self {
            system: System::new(arch, boot),
            ipc,
        }
    }

    /// Tells the log's reader of new text. With no reader, prints what the console has room for.
    pub(crate) fn publish_log(&mut self) {
        let system = &mut self.system;
        system.log_is_unpublished = false;
        match system.log_reader {
            _ if system.log.is_empty() => {}
            Some(reader) => self.ipc.notify(reader.port, LOG_NOTICE as u8, system),
            None => {
                let console = system.arch.board();
                system.log.drain(&mut |byte| console.try_print(byte));
            }
        }
    }
}
