#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod request;

use core::ops::RangeInclusive;

use ravelin_hal::{BusAddress, BusMap, GuestMemory, Register, Registers, register_bitfields};

use request::Slot;

/// The longest request, in bytes.
pub const MAX_REQUEST: u32 = 4096;

/// The bytes of shadow memory that the guard needs.
pub const SHADOW_SIZE: usize = SLOTS * MAX_REQUEST as usize;

/// As many requests as the mailbox itself can hold.
const SLOTS: usize = 8;

const READ: RangeInclusive<u32> = 0x00..=0x0C;
const PEEK: u32 = 0x10;
const READ_STATUS: Register<Status::Register> = Register::at(0x18);
const CONFIG: u32 = 0x1C;
const WRITE: RangeInclusive<u32> = 0x20..=0x2C;
const WRITE_STATUS: Register<Status::Register> = Register::at(0x38);

register_bitfields![u32,
    Status [EMPTY 30, FULL 31],
    // The other bits would throw replies away.
    Configuration [INTERRUPTS OFFSET(0) NUMBITS(3) []],
    /// The rest of a message is the address of its buffer.
    Message [CHANNEL OFFSET(0) NUMBITS(4) [Property = 8]],
];

/// A property tag that the guest may send.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tag {
    id: u32,
    size: u32,
    first_word: RangeInclusive<u32>,
}

impl Tag {
    /// Allows the tag `id` with a value buffer of `size` bytes or more.
    ///
    /// `size` must hold all that the firmware reads or writes: a reply that overran its buffer
    /// would change the tags after it, which are already checked.
    pub const fn new(id: u32, size: u32) -> Self {
        Self {
            id,
            size,
            first_word: 0..=u32::MAX,
        }
    }

    /// Allows it only if its first word, which names a pin, a clock or a domain, is in `range`.
    pub const fn only_for(mut self, range: RangeInclusive<u32>) -> Self {
        self.first_word = range;
        self
    }
}

/// What the board knows of its firmware, and what it lets the guest ask.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Config {
    /// The firmware's view of memory.
    pub bus: BusMap,
    /// The allow-list.
    pub tags: &'static [Tag],
    /// Where the firmware finds the shadow memory: 16-byte aligned, [`SHADOW_SIZE`] bytes long, and
    /// out of the guest's reach.
    pub shadow: BusAddress,
}

/// Why a write did not reach the firmware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Refusal {
    /// The guest may not write this register.
    Register,
    /// The message is for this channel, not the property channel.
    Channel(u32),
    /// Eight replies are still unread, or the mailbox is full.
    Full,
    /// The request at this address is not all RAM that the guest may read and write.
    Buffer(BusAddress),
    /// The request is longer than [`MAX_REQUEST`], or its tags do not end inside it.
    Malformed,
    /// This tag is not allowed, or not with this buffer size or first word.
    Tag(u32),
}

/// A message whose reply the guest has yet to read.
#[derive(Clone, Copy)]
struct Outstanding {
    message: u32,
    /// The bytes to copy back, or `None` if the request was refused.
    length: Option<u32>,
}

/// Stands between a guest and the mailbox `M`, with shadow memory `S`.
///
/// Offsets count from the mailbox's read register. Every guest write must go through the guard,
/// and every read while it [awaits a reply](Self::awaits_reply), one at a time. The firmware must
/// see each write to `S` before any later write to `M`, and likewise for reads the other way.
pub struct MailboxGuard<M, S> {
    config: Config,
    mailbox: M,
    shadow: S,
    slots: [Option<Outstanding>; SLOTS],
}

impl<M: Registers, S: Registers> MailboxGuard<M, S> {
    /// A guard for a mailbox with no request in flight.
    pub fn new(config: Config, mailbox: M, shadow: S) -> Self {
        Self {
            config,
            mailbox,
            shadow,
            slots: [None; SLOTS],
        }
    }

    /// Whether the guest's reads must come here. A write can make this true, and the reply can
    /// arrive before that write returns.
    pub fn awaits_reply(&self) -> bool {
        self.slots.iter().any(Option::is_some)
    }

    /// Carries out the guest's write.
    ///
    /// A refused property request is still answered, with the firmware's own error code.
    pub fn write(
        &mut self,
        memory: &(impl GuestMemory + ?Sized),
        offset: u32,
        value: u32,
    ) -> Result<(), Refusal> {
        match offset {
            CONFIG => {
                self.mailbox
                    .write(CONFIG, value & Configuration::INTERRUPTS::SET.mask());
                Ok(())
            }
            _ if WRITE.contains(&offset) => self.post(memory, value),
            _ => Err(Refusal::Register),
        }
    }

    /// Answers the guest's read. A reply is copied to the guest's buffer before it hears of it.
    pub fn read(&mut self, memory: &(impl GuestMemory + ?Sized), offset: u32) -> u32 {
        // An empty mailbox can repeat an old message, whose slot may be in use again.
        let is_message = (READ.contains(&offset) || offset == PEEK)
            && !READ_STATUS.read(&mut self.mailbox).is_set(Status::EMPTY);
        let value = self.mailbox.read(offset);
        let index = (0..SLOTS).find(|&index| is_message && self.message(index) == value);
        let Some((index, Some(outstanding))) = index.map(|index| (index, self.slots[index])) else {
            return value;
        };
        let buffer = buffer_of(outstanding.message);
        // If the guest has lost the buffer since, it gets the message alone.
        let _ = Slot::new(&mut self.shadow, index).copy_out(
            &self.config,
            memory,
            buffer,
            outstanding.length,
        );
        if offset != PEEK {
            self.slots[index] = None;
        }
        outstanding.message
    }

    fn post(&mut self, memory: &(impl GuestMemory + ?Sized), message: u32) -> Result<(), Refusal> {
        if !Message::CHANNEL::Property.matches_all(message) {
            return Err(Refusal::Channel(Message::CHANNEL.read(message)));
        }
        let index = self
            .slots
            .iter()
            .position(Option::is_none)
            .ok_or(Refusal::Full)?;
        if WRITE_STATUS.read(&mut self.mailbox).is_set(Status::FULL) {
            return Err(Refusal::Full);
        }
        let mut slot = Slot::new(&mut self.shadow, index);
        let copied = slot.copy_in(&self.config, memory, buffer_of(message));
        if copied.is_err() {
            // Only the firmware can raise the interrupt that the guest waits for.
            slot.make_empty();
        }
        self.slots[index] = Some(Outstanding {
            message,
            length: copied.ok(),
        });
        self.mailbox.write(*WRITE.start(), self.message(index));
        copied.map(drop)
    }

    /// What the firmware is sent for a slot, and sends back.
    fn message(&self, index: usize) -> u32 {
        Message::CHANNEL::Property.modify(self.config.shadow.0 + index as u32 * MAX_REQUEST)
    }
}

fn buffer_of(message: u32) -> BusAddress {
    BusAddress(Message::CHANNEL::CLEAR.modify(message))
}
