//! The one set of PCRs, which the micro-TPM's commands and the TPM 2.0's share.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::{Event, LARGEST_LOG, Pcrs, boot, extend};

/// The PCRs, and the log of what extended them. Nothing resets one.
#[derive(Default)]
pub struct Bank {
    /// Boxed, because the bank moves at each command of the TPM 2.0.
    pcrs: Box<Pcrs>,
    log: Vec<u8>,
    /// Once an event is left out so are all later ones, and the log is the start of the whole.
    is_log_full: bool,
    updates: u32,
}

impl Bank {
    /// The PCRs after the events of a boot.
    pub(crate) fn new(mut log: Vec<u8>) -> Self {
        log.reserve_exact(LARGEST_LOG - log.len());
        Self {
            pcrs: Box::new(boot::replay(&log)),
            log,
            ..Self::default()
        }
    }

    /// Every PCR.
    pub fn pcrs(&self) -> &Pcrs {
        &self.pcrs
    }

    pub(crate) fn log(&self) -> &[u8] {
        &self.log
    }

    /// A count of the extensions since the boot's.
    pub fn updates(&self) -> u32 {
        self.updates
    }

    /// A full log stops no extension, or filling it would keep a secret from being locked.
    pub fn record(&mut self, event: Event) {
        extend(&mut self.pcrs[event.pcr()], event.digest());
        self.updates = self.updates.wrapping_add(1);
        self.is_log_full |= self.log.len() + event.size() > LARGEST_LOG;
        if !self.is_log_full {
            event.append_to(&mut self.log);
        }
    }
}
