//! A frame buffer that the firmware has made, and its node in the guest's device tree.

use core::ops::{Range, RangeInclusive};

use dtoolkit::model::DeviceTreeNode;

use crate::nodes::{Widths, set};

const PAGE_SIZE: u64 = 4096;

/// A checked frame buffer of 16-bit pixels, with red in the high bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameBuffer {
    pages: Range<u64>,
    width: u32,
    height: u32,
    stride: u32,
}

impl FrameBuffer {
    /// The bits in a pixel.
    pub const DEPTH: u32 = 16;
    /// The widths and heights that are of use, in pixels.
    pub const SIDES: RangeInclusive<u32> = 200..=4096;

    /// How many rows to allocate beyond those shown, so that the picture's last page is all ours.
    pub fn spare_rows(width: u32) -> u32 {
        (8 * PAGE_SIZE as u32 / Self::DEPTH).div_ceil(width.max(1))
    }

    /// Checks the firmware's answer. The picture's pages must lie wholly within `allocation`, since
    /// the firmware may keep anything beside it, and that within the firmware's own `memory`.
    pub fn new(
        allocation: Range<u64>,
        [width, height]: [u32; 2],
        stride: u32,
        memory: Range<u64>,
    ) -> Option<Self> {
        let size = (u64::from(stride) * u64::from(height)).checked_next_multiple_of(PAGE_SIZE)?;
        let pages = allocation.start..allocation.start.checked_add(size)?;
        let is_usable = Self::SIDES.contains(&width)
            && Self::SIDES.contains(&height)
            && stride >= width * Self::DEPTH / 8
            && pages.start.is_multiple_of(PAGE_SIZE)
            && pages.start >= memory.start
            && pages.end <= allocation.end.min(memory.end);
        is_usable.then_some(Self {
            pages,
            width,
            height,
            stride,
        })
    }

    /// The whole pages that the picture takes.
    pub fn pages(&self) -> Range<u64> {
        self.pages.clone()
    }

    /// Adds the node that Linux's `simplefb` and `simpledrm` drive.
    pub(crate) fn add_to(&self, root: &mut DeviceTreeNode) {
        let Range { start, end } = self.pages;
        let mut node = Widths::of(root).node("framebuffer", start, end - start);
        set(&mut node, "compatible", "simple-framebuffer");
        set(&mut node, "width", self.width);
        set(&mut node, "height", self.height);
        set(&mut node, "stride", self.stride);
        set(&mut node, "format", "r5g6b5");
        root.add_child(node);
    }
}
