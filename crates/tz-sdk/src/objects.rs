//! Calls on event gates, locks, memory, interrupts and the partition itself.

use crate::abi::Call;
use crate::raw::Arguments;
use crate::{Capability, Error, Handle};

/// The time since boot. Unlike a guest's own timers, no partition can set or stop it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Time {
    /// Ticks since boot.
    pub ticks: u64,
    /// Ticks in a second.
    pub frequency: u32,
}

/// How a device signals its interrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Trigger {
    /// For as long as it wants attention.
    Level = 0,
    /// With a pulse.
    Edge = 1,
}

/// On `events`.
impl Capability {
    /// Has `handler` interrupt a task with the tag of each event and this gate, or nothing if it is
    /// `None`. The handler ends with [`finish_event`](Self::finish_event). A guest gets
    /// [`EVENT_INTERRUPT`](crate::abi::EVENT_INTERRUPT) in place of any handler.
    ///
    /// # Safety
    /// The handler runs between any two instructions, like a Unix signal's.
    pub unsafe fn configure_events(
        self,
        handler: Option<extern "C" fn(tag: u32, gate: Handle) -> !>,
    ) -> Result<(), Error> {
        let address = handler.map_or(0, |handler| handler as usize as u32);
        self.invoke(Call::ConfigureEvents, address, 0).map(drop)
    }

    /// Makes `port` raise an event with `tag` when a message has to wait in it. Tag 0 ends that.
    pub fn attach(self, port: Self, tag: u32) -> Result<(), Error> {
        self.invoke(Call::Attach, port.0.0, tag).map(drop)
    }

    /// Takes an event's tag, or fails with [`Error::Empty`].
    pub fn take_event(self) -> Result<u32, Error> {
        Ok(self.invoke(Call::TakeEvent, 0, 0)?[0])
    }

    /// Resumes what the handler interrupted. Outside a handler it is a fault.
    ///
    /// # Safety
    /// The handler's stack frames are abandoned, so nothing may still depend on them.
    pub unsafe fn finish_event(self) -> ! {
        let result = self.invoke(Call::FinishEvent, 0, 0);
        crate::exit(result.map_or_else(|error| error.code().unsigned_abs(), |_| 1))
    }
}

/// On a lock.
impl Capability {
    /// Takes the lock, or fails with [`Error::Busy`].
    pub fn try_lock(self) -> Result<(), Error> {
        self.invoke(Call::TryLock, 0, 0).map(drop)
    }

    /// Takes the lock, lending our time to its holder meanwhile.
    pub fn lock(self) -> Result<(), Error> {
        self.invoke(Call::Lock, 0, 0).map(drop)
    }

    /// Releases the lock.
    pub fn unlock(self) -> Result<(), Error> {
        self.invoke(Call::Unlock, 0, 0).map(drop)
    }
}

/// On `memory`, on the objects that it creates, and on devices.
impl Capability {
    /// Makes an object of `count` of our own writable pages, to grant to tasks.
    ///
    /// # Safety
    /// Whoever is granted the right to write can change the pages at any time until it is revoked.
    pub unsafe fn create_pages(self, start: *mut u8, count: u32) -> Result<Self, Error> {
        let [handle, ..] = self.invoke(Call::CreatePages, start as u32, count)?;
        Ok(Self(Handle(handle)))
    }

    /// Makes an object of `count` of our slices of on-chip memory, which guests too can map.
    pub fn create_slices(self, first: u32, count: u32) -> Result<Self, Error> {
        Ok(Self(Handle(
            self.invoke(Call::CreateSlices, first, count)?[0],
        )))
    }

    /// Maps this object or device, until it is unmapped, closed or revoked. A guest gets the
    /// physical address, and needs the right to write.
    pub fn map(self) -> Result<*mut [u8], Error> {
        let [address, length, ..] = self.invoke(Call::Map, 0, 0)?;
        let start = core::ptr::with_exposed_provenance_mut(address as usize);
        Ok(core::ptr::slice_from_raw_parts_mut(start, length as usize))
    }

    /// Undoes [`map`](Self::map).
    pub fn unmap(self) -> Result<(), Error> {
        self.invoke(Call::Unmap, 0, 0).map(drop)
    }
}

/// On an interrupt, or on `log`.
impl Capability {
    /// Enables a task's interrupt. It arrives as a message in `port`, and then stays masked until
    /// [`complete`](Self::complete). Returns its number.
    pub fn bind(self, port: Self, trigger: Trigger) -> Result<u32, Error> {
        Ok(self.invoke(Call::Bind, port.0.0, trigger as u32)?[0])
    }

    /// Unmasks a task's interrupt. For a guest, gives back the time that a critical one won.
    pub fn complete(self) -> Result<(), Error> {
        self.invoke(Call::Complete, 0, 0).map(drop)
    }

    /// Masks a task's interrupt.
    pub fn disable(self) -> Result<(), Error> {
        self.invoke(Call::Disable, 0, 0).map(drop)
    }

    /// Sets the priority of a task's interrupt, which is 255 after [`bind`](Self::bind). Of the
    /// interrupts that wait in a port, the highest is received first. Against other partitions'
    /// interrupts it counts as no more than the task's own `priority`.
    pub fn set_priority(self, priority: u8) -> Result<(), Error> {
        self.invoke(Call::SetPriority, priority.into(), 0).map(drop)
    }

    /// Says whether a guest's interrupt may preempt other partitions.
    pub fn set_critical(self, critical: bool) -> Result<(), Error> {
        self.invoke(Call::SetCritical, critical.into(), 0).map(drop)
    }

    /// Takes text from the kernel's log, and returns its length.
    pub fn read_log(self, buffer: &mut [u8]) -> Result<usize, Error> {
        self.read(Call::ReadLog, buffer)
    }
}

/// On `self`, or on `reset`.
impl Capability {
    /// The time since boot.
    #[inline]
    pub fn time(self) -> Result<Time, Error> {
        let [low, high, frequency, _] = self.invoke(Call::Time, 0, 0)?;
        let ticks = u64::from(high) << 32 | u64::from(low);
        Ok(Time { ticks, frequency })
    }

    /// Waits for the scheduler's next cycle.
    pub fn sleep(self) -> Result<(), Error> {
        self.invoke(Call::Sleep, 0, 0).map(drop)
    }

    /// A key that depends on the device's secret and this partition's name. It fails with
    /// [`Error::NotFound`] if the loader holds no device secret.
    pub fn secret(self) -> Result<[u8; 32], Error> {
        let mut secret = [0; 32];
        self.read(Call::Secret, &mut secret).map(|_| secret)
    }

    /// A key that depends on the image's encryption key and this partition's name. Every device
    /// that can boot the image has the same one, so protect a device's own data with
    /// [`secret`](Self::secret).
    pub fn image_secret(self) -> Result<[u8; 32], Error> {
        let mut secret = [0; 32];
        self.read(Call::ImageSecret, &mut secret).map(|_| secret)
    }

    /// Resets the board, after logging `status`. It returns only if it fails.
    pub fn reset(self, status: u32) -> Result<(), Error> {
        self.invoke(Call::Reset, status, 0).map(drop)
    }

    fn read(self, call: Call, buffer: &mut [u8]) -> Result<usize, Error> {
        let arguments = Arguments {
            buffer: Some(buffer),
            ..Arguments::default()
        };
        Ok(arguments.call(call, self.0.0)?[0] as usize)
    }
}
