//! Events, interrupts, and the state that guests keep across switches.

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

use ravelin_tz_sdk::abi::Call;
use ravelin_tz_sdk::{Capability, Error, Handle, Rights, Sender, Trigger};

use crate::puppet::{ALPHA, BETA, ONE, Order, TWO};
use crate::{checks, is_zynq, named, sleep, ticks_in};

checks! {
    a_signal_interrupts_a_busy_task,
    events_reach_a_waiting_task_and_a_guest,
    each_partition_has_its_own_fpu,
    guests_preempted_in_nested_handlers_keep_their_state,
    a_task_gets_its_interrupt_as_a_message,
    waiting_interrupts_arrive_by_the_priorities_that_the_task_set,
    a_critical_interrupt_preempts_another_guest,
}

static TAG: AtomicU32 = AtomicU32::new(0);

extern "C" fn on_event(tag: u32, gate: Handle) -> ! {
    TAG.store(tag, SeqCst);
    // SAFETY: nothing on the handler's stack is needed again.
    unsafe { Capability(gate).finish_event() }
}

fn a_signal_interrupts_a_busy_task() {
    let (gate, side) = (named("events"), named("side"));
    // SAFETY: the handler touches only an atomic.
    unsafe { gate.configure_events(Some(on_event)) }.unwrap();
    gate.attach(side, 11).unwrap();
    ALPHA.begin(Call::Send as u32, &[ALPHA.handle("side"), 0]);
    let (mut count, mut sum) = (0u64, 0u64);
    while TAG.load(SeqCst) != 11 {
        count += 1;
        sum += core::hint::black_box(count);
    }
    assert!(count > 0 && sum == count * (count + 1) / 2);
    side.receive(&mut []).unwrap();
    gate.attach(side, 0).unwrap();
    assert_eq!(gate.take_event(), Err(Error::Empty));
}

fn events_reach_a_waiting_task_and_a_guest() {
    for (puppet, port) in [(ONE, "one-events"), (BETA, "beta-events")] {
        let (gate, watched) = (puppet.handle("events"), puppet.handle(port));
        puppet.call(Call::ConfigureEvents, &[gate]).unwrap();
        named(port).send(&[]).unwrap();
        assert_eq!(puppet.order(Order::EventTag, &[]), Ok(0));
        puppet.call(Call::Receive, &[watched]).unwrap();

        puppet.call(Call::Attach, &[gate, watched, 23]).unwrap();
        named(port).send(&9u32.to_le_bytes()).unwrap();
        assert_eq!(puppet.order(Order::EventTag, &[]), Ok(23));
        assert_eq!(puppet.call(Call::ReceiveBlocking, &[watched]), Ok(9));
    }
}

fn each_partition_has_its_own_fpu() {
    let all = [(ONE, 1), (ALPHA, 2), (TWO, 3), (BETA, 4)];
    for (puppet, value) in all {
        assert_eq!(puppet.order(Order::SwapFpu, &[value]), Ok(0));
    }
    // The handler of this event writes to the same register.
    let watched = ONE.handle("one-events");
    named("one-events").send(&[]).unwrap();
    ONE.call(Call::Receive, &[watched]).unwrap();
    for (puppet, value) in all {
        assert_eq!(puppet.order(Order::SwapFpu, &[value]), Ok(value));
        assert_eq!(puppet.order(Order::Divide, &[value, 8]), Ok(value * 125));
    }
    ONE.order(Order::SwapFpu, &[5]).unwrap();
    ONE.dies_of(Order::RunUndefined, &[]);
    assert_eq!(ONE.order(Order::SwapFpu, &[0]), Ok(0));
}

fn guests_preempted_in_nested_handlers_keep_their_state() {
    for (guest, pattern) in [(ALPHA, 0xa1a1_a1a1), (BETA, 0xb2b2_b2b2)] {
        guest.begin(Order::HoldState as u32, &[pattern, ticks_in(20_000)]);
    }
    sleep(6);
    assert_eq!(
        [ALPHA, BETA].map(|guest| guest.order(Order::LastResult, &[])),
        [Ok(0); 2]
    );
}

// An SPI controller always has room to send, so unmasking that interrupts.
const UNMASK: u32 = 0x08;
const MASK: u32 = 0x0c;
const ROOM_TO_SEND: u32 = 1 << 2;

fn a_task_gets_its_interrupt_as_a_message() {
    if !is_zynq() {
        return;
    }
    let (device, interrupt, side) = (named("spi0"), named("spi0-interrupt"), named("side"));
    assert_eq!(interrupt.complete(), Err(Error::NotFound));
    assert_eq!(
        ONE.port().grant(interrupt, Rights::USE, &[]),
        Err(Error::Denied)
    );
    let number = interrupt.bind(side, Trigger::Level).unwrap();
    let registers = ONE
        .call(
            Call::Map,
            &[ONE.give(device, Rights::READ | Rights::WRITE).0],
        )
        .unwrap();
    assert_eq!(side.receive(&mut []), Err(Error::Empty));

    ONE.begin(Order::Poke as u32, &[registers + UNMASK, ROOM_TO_SEND]);
    for _ in 0..2 {
        let mut payload = [0; 4];
        assert_eq!(
            side.receive_blocking(&mut payload).unwrap().sender,
            Sender::KERNEL
        );
        assert_eq!((number, u32::from_le_bytes(payload)), (58, 58));
        sleep(1);
        assert_eq!(side.receive(&mut []), Err(Error::Empty));
        interrupt.complete().unwrap();
    }
    interrupt.disable().unwrap();
    ONE.order(Order::Poke, &[registers + MASK, ROOM_TO_SEND])
        .unwrap();
    side.receive(&mut []).unwrap();
}

fn waiting_interrupts_arrive_by_the_priorities_that_the_task_set() {
    if !is_zynq() {
        return;
    }
    let (side, interrupts) = (
        named("side"),
        ["spi0-interrupt", "spi1-interrupt"].map(named),
    );
    let devices = ["spi0", "spi1"].map(|name| named(name).map().unwrap().cast::<u32>());
    let write_to_both = |offset: u32| {
        for registers in devices {
            // SAFETY: it is a register of a device that this task has mapped.
            unsafe {
                registers
                    .byte_add(offset as usize)
                    .write_volatile(ROOM_TO_SEND)
            };
        }
    };
    let arrivals = || {
        sleep(1);
        [(); 2].map(|()| {
            let mut payload = [0; 4];
            side.receive(&mut payload).unwrap();
            u32::from_le_bytes(payload)
        })
    };
    let bind_both = || interrupts.map(|interrupt| interrupt.bind(side, Trigger::Level).unwrap());
    assert_eq!(interrupts[1].set_priority(1), Err(Error::NotFound));
    write_to_both(UNMASK);
    let [first, second] = bind_both();
    assert_eq!(arrivals(), [first, second]);

    interrupts[0].set_priority(254).unwrap();
    interrupts
        .into_iter()
        .try_for_each(Capability::complete)
        .unwrap();
    assert_eq!(arrivals(), [second, first]);

    bind_both();
    assert_eq!(arrivals(), [first, second]);
    write_to_both(MASK);
    for name in ["spi0", "spi1"] {
        named(name).unmap().unwrap();
    }
}

fn a_critical_interrupt_preempts_another_guest() {
    if !is_zynq() {
        return;
    }
    let interrupt = BETA.handle("uart0-interrupt");
    let latency = |critical: bool| {
        BETA.call(Call::SetCritical, &[interrupt, critical.into()])
            .unwrap();
        BETA.order(Order::AwaitDevice, &[]).unwrap();
        ALPHA.begin(Order::RaiseDevice as u32, &[1]);
        sleep(3);
        let raised = ALPHA.order(Order::LastResult, &[]).unwrap();
        let handled = BETA.order(Order::DeviceTime, &[]).unwrap();
        ALPHA.order(Order::RaiseDevice, &[0]).unwrap();
        handled.checked_sub(raised).unwrap()
    };
    assert!(latency(true) < ticks_in(20));
    assert!(latency(false) > ticks_in(1000));
    assert_eq!(
        BETA.call(Call::Bind, &[interrupt, BETA.handle("inbox")]),
        Err(Error::WrongObject)
    );
    assert_eq!(
        BETA.call(Call::Disable, &[interrupt]),
        Err(Error::WrongObject)
    );
    BETA.call(Call::Complete, &[interrupt]).unwrap();
}
