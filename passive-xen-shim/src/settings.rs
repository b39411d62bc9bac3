//! What the shim knows of its board beyond the device tree. The tool writes it as the configuration
//! part of the shim's signed image, whose manifest has the board's name.

use alloc::vec::Vec;
use core::ops::Range;

use ravelin_abi::Text;
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Tells these settings from those of another kind of image that the same key signed.
const MAGIC: &[u8] = b"ravelin shim 1\0";

/// The board's policy for devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings<'a> {
    /// Whether Linux loses every device that may be a bus master.
    pub withholds_bus_masters: bool,
    /// The kinds of device that cannot reach memory. Any other is taken to be a bus master.
    pub harmless: &'a [HarmlessDevice],
}

impl<'a> Settings<'a> {
    /// Reads the configuration part.
    pub fn parse(part: &'a [u8]) -> Option<Self> {
        let (&withholds, devices) = part.strip_prefix(MAGIC)?.split_first()?;
        Some(Self {
            withholds_bus_masters: withholds != 0,
            harmless: <[HarmlessDevice]>::ref_from_bytes(devices).ok()?,
        })
    }

    /// Writes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let withholds = [self.withholds_bus_masters.into()];
        [MAGIC, &withholds, self.harmless.as_bytes()].concat()
    }
}

/// A kind of device with which Linux cannot reach memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct HarmlessDevice {
    compatible: Text<40>,
    /// The start and the end of the offsets that Linux may write.
    writable: [U32; 2],
}

impl HarmlessDevice {
    const EVERY_REGISTER: Range<u32> = 0..u32::MAX;

    /// The devices with this `compatible` string.
    pub fn new(compatible: &str) -> Self {
        Self::if_writing_only(compatible, Self::EVERY_REGISTER)
    }

    /// Devices that are harmless as long as Linux writes only the registers at these offsets.
    pub fn if_writing_only(compatible: &str, offsets: Range<u32>) -> Self {
        Self {
            compatible: Text::new(compatible),
            writable: [offsets.start.into(), offsets.end.into()],
        }
    }

    pub(crate) fn compatible(&self) -> &str {
        self.compatible.as_str()
    }

    /// The offsets to which Linux's writes are confined, if they are.
    pub(crate) fn confined_to(&self) -> Option<Range<u64>> {
        let [start, end] = self.writable.map(U32::get);
        ((start..end) != Self::EVERY_REGISTER).then_some(start.into()..end.into())
    }
}
