//! Having the firmware make the guest's frame buffer.

use core::time::Duration;

use ravelin_abi::display::Request;
use ravelin_arch::cache;
use ravelin_hal::PAGE_SIZE;
use ravelin_loader::FrameBuffer;
use ravelin_rpi3_common::map;

use crate::machine::log;
use crate::mailbox::{self, Buffer, Error, UNCACHED_ALIAS};

const ALLOCATE: u32 = 0x4_0001;
const GET_SIZE: u32 = 0x4_0003;
const GET_STRIDE: u32 = 0x4_0008;
const SET_SIZE: u32 = 0x4_8003;
const SET_VIRTUAL_SIZE: u32 = 0x4_8004;
const SET_DEPTH: u32 = 0x4_8005;
const SET_VIRTUAL_OFFSET: u32 = 0x4_8009;

const ANSWER_TIME: Duration = Duration::from_secs(1);

/// Makes a black frame buffer above `ram_end`, or logs why there is none.
///
/// A firmware that answers late reads and writes `scratch` while the guest runs, which is why that
/// is not in the loader's own memory.
///
/// # Safety
/// `scratch` is the address of a [`ravelin_loader::Plan`]'s request, and the cores' RAM ends at
/// `ram_end`.
pub unsafe fn make(request: Request, scratch: u64, ram_end: u64) -> Option<FrameBuffer> {
    const { assert!(size_of::<Buffer>() as u64 == Request::SCRATCH_SIZE) };
    // SAFETY: the plan has checked that these bytes are aligned, and in the hypervisor's memory,
    // which is mapped and which nothing else refers to.
    let buffer = unsafe { &mut *(scratch as *mut Buffer) };
    let frame_buffer = allocate(buffer, request, ram_end)
        .inspect_err(|error| log(format_args!("no display: {error}")))
        .ok()?;
    // SAFETY: the pages lie between the cores' RAM and the devices, which is mapped as RAM, and the
    // firmware has set them aside. They may hold whatever it kept there before.
    unsafe { cache::zero(frame_buffer.pages()) };
    Some(frame_buffer)
}

/// It sets no pixel order. With 16 bits, red is in the high ones both on a board and in QEMU.
fn allocate(buffer: &mut Buffer, request: Request, ram_end: u64) -> Result<FrameBuffer, Failure> {
    let mut size = [request.width.get(), request.height.get()];
    if size.contains(&0) {
        mailbox::call(buffer, &mut [(GET_SIZE, &mut size)], ANSWER_TIME)?;
    }
    if !size.iter().all(|side| FrameBuffer::SIDES.contains(side)) {
        return Err(Failure::NoMonitor);
    }
    let mut virtual_size = [size[0], size[1] + FrameBuffer::spare_rows(size[0])];
    let (mut depth, mut stride) = ([FrameBuffer::DEPTH], [0]);
    // It takes an alignment, and gives a bus address and a size.
    let mut allocation = [PAGE_SIZE as u32, 0];
    let tags: &mut [(u32, &mut [u32])] = &mut [
        (SET_SIZE, &mut size),
        (SET_VIRTUAL_SIZE, &mut virtual_size),
        (SET_VIRTUAL_OFFSET, &mut [0, 0]),
        (SET_DEPTH, &mut depth),
        (ALLOCATE, &mut allocation),
        (GET_STRIDE, &mut stride),
    ];
    mailbox::call(buffer, tags, ANSWER_TIME)?;
    let start = u64::from(allocation[0] & !UNCACHED_ALIAS);
    let allocation = start..start + u64::from(allocation[1]);
    FrameBuffer::new(allocation, size, stride[0], ram_end..map::DEVICES.start)
        .filter(|_| depth == [FrameBuffer::DEPTH])
        .ok_or(Failure::Unusable)
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Mailbox(#[from] Error),
    #[error("the firmware has found no monitor")]
    NoMonitor,
    #[error("the firmware gave no usable frame buffer: lower display.size, or raise gpu_mem")]
    Unusable,
}
