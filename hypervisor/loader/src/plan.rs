//! Checks that an image's parts fit where its manifest puts them.
//!
//! From the top down: the hypervisor, the TEEs, the initramfs, the boot data, the loader's heap. The
//! loader and the image lie below those, and so does the kernel, which the hypervisor moves last.

use core::ops::Range;

use ravelin_abi::display::Request;
use ravelin_abi::tee::{MAX_TEES, Placement};
use ravelin_abi::tree::Change;
use ravelin_signed_image::{Image, Kind, Part};
use zerocopy::{FromBytes, FromZeros};

use crate::{Error, FrameBuffer, tee_placement};

/// The name of a guest kernel part that is an arm64 Image.
pub const ARM64_KERNEL: &str = "arm64";
/// The name of one that is a 32-bit zImage.
pub const ARM_KERNEL: &str = "arm";

const BLOCK: u64 = 2 << 20;
/// What the boot data and the heap take, below the lowest 2 MiB block that a part touches.
pub const WORKING_SPACE: u64 = 5 * BLOCK;

/// Where everything goes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan<'a> {
    /// The hypervisor's first instruction.
    pub entry: u64,
    /// The memory of the hypervisor and the TEEs.
    pub reserved: Range<u64>,
    /// The parts to copy now, in order, with their addresses.
    pub copies: [Option<(u64, &'a [u8])>; 3 + MAX_TEES],
    /// Where the TEEs are.
    pub tees: [Placement; MAX_TEES],
    /// The kernel and its address.
    pub kernel: (u64, &'a [u8]),
    /// Whether the kernel is 64-bit.
    pub is_64_bit: bool,
    /// Where the device tree goes.
    pub tree_address: u64,
    /// Memory that the loader may use until it leaves.
    pub heap: Range<u64>,
    /// The image's request for a frame buffer, and the address of its scratch memory.
    pub display: Option<(Request, u64)>,
    /// The frame buffer to tell the guest of, once the board has made one.
    pub frame_buffer: Option<FrameBuffer>,
    pub(crate) initramfs: Option<Range<u64>>,
    pub(crate) command_line: &'a str,
    pub(crate) changes: &'a [Change],
}

impl<'a> Plan<'a> {
    /// Plans for `ram`, in which the loader and `image` end at `in_use_end`.
    pub fn new(image: &Image<'a>, ram: Range<u64>, in_use_end: u64) -> Result<Self, Error> {
        if let Some((part, _)) = image.parts().find(|(part, _)| part.is_encrypted()) {
            return Err(Error::Unusable(part.kind()));
        }
        let required = |kind| image.find(kind).ok_or(Error::Missing(kind));
        let bytes = |kind| image.find(kind).map_or(&[][..], |(_, bytes)| bytes);
        let fit = |part: Part<'_>, space: Range<u64>| {
            let range = part.load_address()..part.load_address() + part.memory_size();
            let (kind, address, ram_end) = (part.kind(), range.start, ram.end);
            (space.start <= range.start && range.end <= space.end)
                .then_some(range)
                .ok_or(Error::DoesNotFit {
                    kind,
                    address,
                    ram_end,
                })
        };
        let (hypervisor, kernel) = (required(Kind::HYPERVISOR)?, required(Kind::GUEST_KERNEL)?);
        let (configuration, initramfs) =
            (image.find(Kind::CONFIGURATION), image.find(Kind::INITRAMFS));

        let floor = in_use_end.next_multiple_of(BLOCK) + WORKING_SPACE;
        let mut reserved = fit(hypervisor.0, floor..ram.end)?;
        configuration
            .map(|(part, _)| fit(part, reserved.clone()))
            .transpose()?;
        // A guest can do without a display, so a request that is of no use is passed over.
        let display = image.find(Kind::DISPLAY).and_then(|(part, bytes)| {
            let scratch = fit(part, reserved.clone()).ok()?;
            let is_usable = scratch.start.is_multiple_of(Request::SCRATCH_SIZE)
                && part.memory_size() >= Request::SCRATCH_SIZE;
            let (request, _) = Request::read_from_prefix(bytes).ok()?;
            is_usable.then_some((request, scratch.start))
        });
        let placed = |(part, bytes): (Part<'_>, &'a [u8])| (part.load_address(), bytes);
        let mut copies = [None; _];
        copies[..3].copy_from_slice(
            &[Some(hypervisor), configuration, initramfs].map(|part| part.map(placed)),
        );
        let mut tees = <[Placement; MAX_TEES]>::new_zeroed();
        for (index, (part, bytes)) in image
            .parts()
            .filter(|(part, _)| part.kind() == Kind::TEE)
            .enumerate()
        {
            let memory = fit(part, floor..reserved.start)?;
            reserved.start = memory.start;
            *tees.get_mut(index).ok_or(Error::Unusable(Kind::TEE))? =
                tee_placement(part, bytes, memory);
            copies[3 + index] = Some(placed((part, bytes)));
        }
        let initramfs_range = initramfs
            .map(|(part, _)| fit(part, floor..reserved.start))
            .transpose()?;
        let lowest = initramfs_range.as_ref().unwrap_or(&reserved).start & !(BLOCK - 1);
        let tree_address = lowest - BLOCK;
        fit(kernel.0, ram.start..tree_address)?;

        Ok(Self {
            entry: hypervisor.0.load_address(),
            reserved,
            copies,
            tees,
            kernel: placed(kernel),
            is_64_bit: match kernel.0.name() {
                ARM64_KERNEL => true,
                ARM_KERNEL => false,
                _ => return Err(Error::Unusable(Kind::GUEST_KERNEL)),
            },
            tree_address,
            heap: lowest - WORKING_SPACE..tree_address,
            display,
            frame_buffer: None,
            initramfs: initramfs_range,
            command_line: str::from_utf8(bytes(Kind::COMMAND_LINE))
                .map_err(|_| Error::Unusable(Kind::COMMAND_LINE))?,
            changes: <[Change]>::ref_from_bytes(bytes(Kind::DEVICE_TREE_CHANGES))
                .map_err(|_| Error::Unusable(Kind::DEVICE_TREE_CHANGES))?,
        })
    }

    /// The image's command line with the firmware's words after its own, but before any for `init`.
    pub(crate) fn command_line_with(&self, firmware: &[u8]) -> alloc::vec::Vec<u8> {
        let ours = self.command_line;
        let (kernel, init) = ours.split_at(ours.find(" -- ").unwrap_or(ours.len()));
        let firmware = firmware.split(|&byte| byte == 0).next().unwrap_or_default();
        let space: &[u8] = if kernel.is_empty() || firmware.is_empty() {
            b""
        } else {
            b" "
        };
        [kernel.as_bytes(), space, firmware, init.as_bytes(), b"\0"].concat()
    }
}
