//! Address spaces and shared memory.

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

use ravelin_tz_sdk::abi::Call;
use ravelin_tz_sdk::{Capability, Error, GrantId, Rights};

use crate::puppet::{ALPHA, BETA, ONE, Order, TWO};
use crate::{checks, is_zynq, named};

checks! {
    tasks_have_separate_address_spaces,
    a_task_reaches_nothing_of_the_kernels,
    code_is_not_writable_nor_data_executable,
    pages_are_shared_with_the_rights_granted,
    revoking_pages_unmaps_them_from_everyone,
    a_guests_pages_stay_shared_while_another_guest_runs,
    guests_share_slices,
    secure_memory_aborts_a_guest_where_the_machine_enforces_it,
}

const KERNEL: u32 = 0x0e00_0000;
const LOADER: u32 = 0x0e20_0000;
const FIRST_TASK: u32 = 0x0e30_0000;
const READ_WRITE: Rights = Rights(Rights::READ.0 | Rights::WRITE.0);

#[repr(align(4096))]
struct Page(AtomicU32);

static PAGE: Page = Page(AtomicU32::new(0));

fn share_page() -> Capability {
    // SAFETY: the page holds only an atomic.
    unsafe { named("memory").create_pages(PAGE.0.as_ptr().cast(), 1) }.unwrap()
}

fn tasks_have_separate_address_spaces() {
    let page = ONE.order(Order::Page, &[]).unwrap();
    assert_eq!(TWO.order(Order::Page, &[]), Ok(page));
    ONE.order(Order::Poke, &[page, 1]).unwrap();
    assert_eq!(TWO.order(Order::Peek, &[page]), Ok(0));
    assert_eq!(ONE.order(Order::Peek, &[page]), Ok(1));
}

fn a_task_reaches_nothing_of_the_kernels() {
    let (guest_memory, controller) = (
        0x4400_0000,
        if is_zynq() { 0xf8f0_1000 } else { 0x0800_0000 },
    );
    for address in [0, KERNEL, LOADER, FIRST_TASK, guest_memory, controller] {
        ONE.dies_of(Order::Peek, &[address]);
    }
    // The scenario looks for the kernel's advice about these: a UART's register, and the SLCR's.
    for address in [0xe000_002c, 0xf800_0008] {
        ONE.dies_of(Order::Poke, &[address, 0]);
    }
}

fn code_is_not_writable_nor_data_executable() {
    let page = ONE.order(Order::Page, &[]).unwrap();
    let (code, return_instruction) = (page + 0x1000, 0xe12f_ff1e);
    ONE.order(Order::Peek, &[code]).unwrap();
    ONE.dies_of(Order::Poke, &[code, 0]);
    ONE.order(Order::Poke, &[page, return_instruction]).unwrap();
    ONE.dies_of(Order::Jump, &[page]);
    assert_eq!(ONE.order(Order::Peek, &[page]), Ok(0));
    ONE.dies_of(Order::OverflowStack, &[]);
}

fn pages_are_shared_with_the_rights_granted() {
    let pages = share_page();
    let writer = ONE
        .call(Call::Map, &[ONE.give(pages, READ_WRITE).0])
        .unwrap();
    let reader = TWO
        .call(Call::Map, &[TWO.give(pages, Rights::READ).0])
        .unwrap();
    ONE.order(Order::Poke, &[writer, 77]).unwrap();
    assert_eq!(
        (PAGE.0.load(SeqCst), TWO.order(Order::Peek, &[reader])),
        (77, Ok(77))
    );
    TWO.dies_of(Order::Poke, &[reader, 0]);
    ONE.dies_of(Order::Peek, &[writer + 0x1000]);
    assert_eq!(
        ALPHA.call(Call::Map, &[ALPHA.give(pages, READ_WRITE).0]),
        Err(Error::Denied)
    );
    pages.close().unwrap();
}

fn revoking_pages_unmaps_them_from_everyone() {
    let pages = share_page();
    let (first, _) = ONE.give(pages, Rights::READ | Rights::GRANT);
    let second = ONE.pass(first, Rights::READ, TWO);
    let mapped = [(ONE, first), (TWO, second)].map(|(task, handle)| {
        task.call(Call::Map, &[handle]).unwrap();
        task.call(Call::Unmap, &[handle]).unwrap();
        assert_eq!(task.call(Call::Unmap, &[handle]), Err(Error::NotFound));
        let address = task.call(Call::Map, &[handle]).unwrap();
        task.order(Order::Peek, &[address]).unwrap();
        (task, address)
    });
    pages.revoke(GrantId::ALL).unwrap();
    for (task, address) in mapped.into_iter().rev() {
        task.dies_of(Order::Peek, &[address]);
    }
    pages.close().unwrap();
}

fn a_guests_pages_stay_shared_while_another_guest_runs() {
    let page = ALPHA.order(Order::Page, &[]).unwrap();
    let pages = ALPHA
        .call(Call::CreatePages, &[ALPHA.handle("memory"), page, 1])
        .unwrap();
    let window = ONE
        .call(Call::Map, &[ALPHA.pass(pages, READ_WRITE, ONE)])
        .unwrap();
    ALPHA.order(Order::Poke, &[page, 5]).unwrap();
    assert_eq!(ONE.order(Order::Peek, &[window]), Ok(5));
    let foreign = [BETA.handle("memory"), page, 1];
    assert_eq!(
        BETA.call(Call::CreatePages, &foreign),
        Err(Error::BadAddress)
    );
    ONE.order(Order::Poke, &[window, 6]).unwrap();
    assert_eq!(ALPHA.order(Order::Peek, &[page]), Ok(6));
    ALPHA.call(Call::Close, &[pages]).unwrap();
    ONE.dies_of(Order::Peek, &[window]);
}

fn guests_share_slices() {
    let memory = ALPHA.handle("memory");
    assert_eq!(
        ALPHA.call(Call::CreateSlices, &[memory, 1, 2]),
        Err(Error::BadArgument)
    );
    let slice = ALPHA.call(Call::CreateSlices, &[memory, 1, 1]).unwrap();
    let address = ALPHA.call(Call::Map, &[slice]).unwrap();
    let read_only = ALPHA.pass(slice, Rights::READ, BETA);
    assert_eq!(BETA.call(Call::Map, &[read_only]), Err(Error::Denied));
    assert_eq!(
        BETA.call(Call::Map, &[ALPHA.pass(slice, READ_WRITE, BETA)]),
        Ok(address)
    );
    let window = ONE
        .call(Call::Map, &[ALPHA.pass(slice, Rights::READ, ONE)])
        .unwrap();
    BETA.order(Order::Poke, &[address, 42]).unwrap();
    assert_eq!(ALPHA.order(Order::Peek, &[address]), Ok(42));
    assert_eq!(ONE.order(Order::Peek, &[window]), Ok(42));
    ALPHA.call(Call::Revoke, &[slice, GrantId::ALL.0]).unwrap();
    ALPHA.call(Call::Unmap, &[slice]).unwrap();
}

/// QEMU's Zynq enforces nothing, which makes it the control.
fn secure_memory_aborts_a_guest_where_the_machine_enforces_it() {
    let (image, console) = if is_zynq() {
        (0x0c00_0000, 0xe000_1000)
    } else {
        (0x0e80_0000, 0x0904_0000)
    };
    for address in [KERNEL, LOADER, FIRST_TASK, image, console] {
        if is_zynq() {
            BETA.order(Order::Peek, &[address]).unwrap();
        } else {
            BETA.dies_of(Order::Peek, &[address]);
            BETA.dies_of(Order::Poke, &[address, 0]);
        }
    }
}
