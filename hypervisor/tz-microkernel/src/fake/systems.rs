//! Small systems, laid out as the tool would.

use alloc::boxed::Box;
use alloc::vec;

use ravelin_cap_ipc::Rights;
use ravelin_tz_platform::Range;
use ravelin_tz_platform::config::{Boot, Capability, Config, Name, Port, TASK_BASE, kind};
use ravelin_tz_sdk::abi::PAGE_SIZE;
use zerocopy::FromZeros;

use super::board::LAYOUT;

const PAGE: u32 = PAGE_SIZE as u32;

/// What a partition is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A guest, with two pages.
    Guest,
    /// A task, with two pages of data and one of code.
    Task,
}

/// The interrupt that a partition owns.
pub fn interrupt_of(partition: usize) -> usize {
    40 + partition
}

/// The registers of the device behind a gate. Each partition owns the one with its own number.
pub fn device(gate: u32) -> Range {
    Range::new(0xe000_0000 + gate * PAGE, PAGE)
}

fn name(text: &str) -> Name {
    let mut name = Name::new_zeroed();
    name.0[..text.len()].copy_from_slice(text.as_bytes());
    name
}

/// Up to four partitions that take turns in domain 0, and are restarted once.
///
/// Each has two slices and the capabilities `self`, `memory`, `events`, `inbox`, `lock`, `log`,
/// `device` and `interrupt`. It knows each other partition's port by that one's number.
pub fn configure(roles: &[Role]) -> Config {
    const NUMBERS: [&str; 4] = ["0", "1", "2", "3"];
    let mut config = Config::new_zeroed();
    (config.budget, config.slice) = (4000, 1000);
    config.partition_count = roles.len() as u32;
    for (index, &role) in roles.iter().enumerate() {
        let (number, own) = (index as u32, &mut config.partitions[index]);
        config.ports[index] = Port {
            owner: index as u8,
            privileged: (role == Role::Task).into(),
        };
        (own.name, own.is_guest) = (name(NUMBERS[index]), (role == Role::Guest).into());
        (own.first_slice, own.slice_count) = (2 * index as u8, 2);
        (own.restarts, own.max_calls, own.writable_size) = (1, u32::MAX, 2 * PAGE);
        (own.memory, own.physical_start) = match role {
            Role::Guest => {
                let start = LAYOUT.secure.end() + number * LAYOUT.secure.size;
                (Range::new(start, 2 * PAGE), start)
            }
            Role::Task => (
                Range::new(TASK_BASE - 2 * PAGE, 3 * PAGE),
                LAYOUT.secure.start + number * 3 * PAGE,
            ),
        };
        own.cleared = own.memory;
        own.load_address = own.memory.end() - PAGE;
        own.entry = own.load_address;

        let pass_on = Rights::GRANT | Rights::REVOKE;
        let (inbox, registers) = (Rights::SEND | Rights::RECEIVE, Rights::READ | Rights::WRITE);
        let interrupt = match role {
            Role::Guest => Rights::USE | Rights::CRITICAL,
            Role::Task => Rights::USE,
        };
        let mut list = vec![
            ("self", kind::PARTITION, 0, Rights::USE),
            ("memory", kind::MEMORY, 0, Rights::USE),
            ("events", kind::EVENTS, 0, Rights::USE),
            ("inbox", kind::PORT, number, inbox | pass_on),
            ("lock", kind::LOCK, 0, Rights::USE | pass_on),
            ("log", kind::LOG, 0, Rights::USE | pass_on),
            (
                "device",
                kind::DEVICE,
                device(number).start,
                registers | pass_on,
            ),
            (
                "interrupt",
                kind::INTERRUPT,
                interrupt_of(index) as u32,
                interrupt,
            ),
        ];
        let others = (0..roles.len()).filter(|&other| other != index);
        list.extend(others.map(|other| (NUMBERS[other], kind::PORT, other as u32, Rights::SEND)));
        own.capability_count = list.len() as u32;
        for (slot, (text, kind, start, rights)) in own.capabilities.iter_mut().zip(list) {
            *slot = Capability {
                name: name(text),
                kind,
                gate: index as u8,
                count: 1,
                start,
                rights: rights.0,
            };
        }
    }
    config
}

/// What the loader would hand over, with a tick of one microsecond. It is never freed.
pub fn boot(config: Config) -> &'static Boot {
    Box::leak(Box::new(Boot {
        timer_frequency: 1_000_000,
        config: Box::leak(Box::new(config)),
        programs: [Range::new(LAYOUT.secure.end() - PAGE, 100); _],
        image_secrets: Default::default(),
        secrets: Default::default(),
        has_secrets: true,
        console: 0,
        emulation: 0,
    }))
}
