#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod ring;

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_uberapp_api::SystemRegister::{self, ContextId, Ttbr0, Ttbr1};
use ravelin_uberapp_api::abi::call::{self, CallError};
use ravelin_uberapp_api::abi::ctxtrace::{self, BATCH, Record};
use ravelin_uberapp_api::{Call, Error, Hypervisor, Reply, Setup, Uberapp};

use ring::Ring;

/// The tracer. It keeps the last `SLOTS - 1` records of each core, at 32 bytes a slot.
pub struct Ctxtrace<const CORES: usize, const SLOTS: usize> {
    rings: [Ring<SLOTS>; CORES],
    recording: AtomicBool,
}

impl<const CORES: usize, const SLOTS: usize> Ctxtrace<CORES, SLOTS> {
    /// A tracer that is stopped and empty.
    pub const fn new() -> Self {
        Self {
            rings: [const { Ring::new() }; CORES],
            recording: AtomicBool::new(false),
        }
    }

    fn set_recording(&self, hypervisor: &dyn Hypervisor, recording: bool) -> Reply {
        self.recording.store(recording, Relaxed);
        for register in [Ttbr0, Ttbr1, ContextId] {
            hypervisor.trap_system_register(register, recording);
        }
        Ok([0; 3])
    }

    fn read(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        let [_, length, core, from, ..] = call.arguments;
        let ring = usize::try_from(core)
            .ok()
            .and_then(|core| self.rings.get(core));
        let ring = ring.ok_or(CallError::INVALID_ARGUMENT)?;
        let mut space = [Record::default(); BATCH];
        let room = (length / size_of::<Record>() as u64).clamp(1, BATCH as u64);
        let (first, records, total) = ring.read(from, &mut space[..room as usize]);
        call.copy_out(hypervisor, records)?;
        Ok([first, records.len() as u64, total])
    }
}

impl<const CORES: usize, const SLOTS: usize> Default for Ctxtrace<CORES, SLOTS> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const CORES: usize, const SLOTS: usize> Uberapp for Ctxtrace<CORES, SLOTS> {
    fn name(&self) -> &'static str {
        "ctxtrace"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        setup.answer_calls(call::service(ctxtrace::SERVICE))
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        match call.function {
            ctxtrace::STATUS => Ok([self.recording.load(Relaxed).into(), CORES as u64, 0]),
            ctxtrace::START => {
                self.rings.iter().for_each(Ring::clear);
                self.set_recording(hypervisor, true)
            }
            ctxtrace::STOP => self.set_recording(hypervisor, false),
            ctxtrace::READ => self.read(hypervisor, call),
            _ => Err(CallError::NOT_SUPPORTED),
        }
    }

    fn write_system_register(
        &self,
        hypervisor: &dyn Hypervisor,
        register: SystemRegister,
        value: u64,
    ) -> Option<u64> {
        // After a stop, other cores keep trapping until their next tick.
        if self.recording.load(Relaxed)
            && let Some(ring) = self.rings.get(hypervisor.core())
        {
            let now = hypervisor.now().as_micros() as u64;
            let current = |register| hypervisor.system_register(register);
            match register {
                Ttbr0 => ring.push(now, [value, current(Ttbr1)], 0),
                Ttbr1 => ring.push(now, [current(Ttbr0), value], Record::WROTE_TTBR1),
                ContextId => ring.set_context_id(value as u32),
                _ => {}
            }
        }
        Some(value)
    }
}
