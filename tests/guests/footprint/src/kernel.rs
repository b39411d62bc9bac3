//! The parts of a kernel.

use core::ops::Range;

use ravelin_cap_ipc::{Error, Ipc};
use ravelin_hal::{GuestAddress, Permissions};
use ravelin_page_ownership::{self as ownership, Held, Ledger, Mapping, OutOfTables, Vm};

use crate::hardware::Stub;
use crate::{any, keep, stub};

stub!(ravelin_cap_ipc::Host {
    fn block(&mut Self, partition: usize);
    fn donate(&mut Self, donor: usize, donee: usize) -> Result<(), Error>;
    fn wake(&mut Self, partition: usize);
});

pub fn cap_ipc() {
    let (ipc, host): (&mut Ipc<8, 8>, _) = (any(), &mut Stub);
    keep!(
        ipc.declare_port(any(), any(), any()),
        ipc.start(any()),
        ipc.stop(any(), host),
        ipc.install(any(), any(), any(), any()),
        ipc.look_up(any(), any()),
        ipc.grant(any(), any(), any(), any(), any(), host),
        ipc.revoke(any(), any(), any(), host),
        ipc.close(any(), any(), host),
        ipc.send(any(), any(), any(), host),
        ipc.receive(any(), any()),
        ipc.receive_blocking(any(), any(), host),
        ipc.send_receive(any(), any(), any(), any(), host),
        ipc.send_receive_donate(any(), any(), any(), any(), host),
        ipc.receive_donate(any(), any(), any(), host),
        ipc.reply_receive(any(), any(), any(), any(), host),
        ipc.collect(any()),
        ipc.notify(any(), any(), host),
        ipc.attach(any(), any(), any(), any(), host),
        ipc.take_event(any()),
        ipc.lock(any(), any(), host),
        ipc.unlock(any(), any(), host),
    );
}

stub!(ravelin_domain_sched::Timer {
    fn now(&mut Self) -> u32;
    fn set_alarm(&mut Self, ticks: u32);
});

pub fn domain_sched() {
    let scheduler: &mut ravelin_domain_sched::Scheduler<8> = any();
    keep!(
        scheduler.add(any(), any()),
        scheduler.start(any(), any()),
        scheduler.wake(any()),
        scheduler.block(any()),
        scheduler.donate(any(), any()),
        scheduler.promote(any(), &mut Stub),
        scheduler.demote(any()),
        scheduler.expire(&mut Stub),
        scheduler.schedule(&mut Stub),
        scheduler.switched(any(), &mut Stub),
    );
}

stub!(ownership::Machine {
    fn tees(&Self) -> usize;
    fn mirror(&Self) -> Option<usize>;
    fn private(&Self, tee: usize) -> Range<u64>;
    fn look_up(&Self, vm: Vm, address: GuestAddress) -> Option<Mapping>;
    fn map(&Self, vm: Vm, range: Range<u64>, to: Option<Permissions>) -> Result<(), OutOfTables>;
    fn wait_for_copies(&Self);
    fn device_may_access(&Self, range: Range<u64>) -> bool;
    fn has_call_under_way(&Self, tee: usize) -> bool;
    fn survives_reset(&Self, range: Range<u64>) -> bool;
    fn zero(&Self, range: Range<u64>);
});

pub fn page_ownership() {
    let ledger: &mut Ledger = any();
    let moved = |ledger: &mut Ledger| match any::<u8>() {
        0 => ledger.guest_pages(&Stub, any(), any(), any())?.lend(any()),
        1 => {
            let pages = ledger.guest_pages(&Stub, any(), any(), any())?;
            pages.withdraw()?.scrub().hand_over()
        }
        _ => match ledger.tee_pages(&Stub, any(), any(), any())? {
            Held::Lent(pages) => pages.take_back(),
            Held::Given(pages) => pages.withdraw()?.scrub().hand_over(),
        },
    };
    keep!(
        moved(ledger),
        ledger.protect(&Stub, any(), any(), any()),
        ownership::scrub_given(&Stub, any()),
    );
}

/// Its tables need 64-bit atomics.
#[cfg(target_has_atomic = "64")]
pub fn stage2() {
    struct Tlb;
    impl ravelin_stage2::Mmu for Tlb {
        fn invalidate(&self) {
            keep!(self);
        }
    }
    let space: &ravelin_stage2::AddressSpace<Tlb, 16> = any();
    keep!(
        space.edit().map(any(), any(), any(), any(), any()),
        space.edit().protect(any(), any(), any()),
        space.edit().unmap(any(), any()),
        space.look_up(any()),
    );
}

#[cfg(not(target_has_atomic = "64"))]
pub fn stage2() {}
